"""Data sets for enhancers: spoilt images beside their clear originals."""

from collections.abc import Iterator, Mapping
from pathlib import Path

import numpy as np

from edge.errors import InputError
from edge.measure import degrade
from edge.sources.images import list_images, read_image
from edge.sources.unreadable import OnUnreadable, skipping

CLEAR_FOLDERS = ("clear", "HR", "images")
SPOILT_FOLDERS = ("hazy", "blurred", "degraded")
MIN_SIDE_PX = 32


def find_pairs(root: Path) -> dict[Path, Path | None]:
    """Each clear image, and its spoilt twin of the same name if the set has such twins."""
    clear = list_images(_first_folder(root, CLEAR_FOLDERS) or root)
    if not (folder := _first_folder(root, SPOILT_FOLDERS)):
        return dict.fromkeys(clear)
    spoilt = {path.stem: path for path in list_images(folder)}
    for path in clear:
        if path.stem not in spoilt:
            raise InputError(f"{path} has no twin in {folder}. Add one of that name.")
    return {path: spoilt[path.stem] for path in clear}


def _first_folder(root: Path, names: tuple[str, ...]) -> Path | None:
    return next((root / name for name in names if (root / name).is_dir()), None)


def check_pair(spoilt: np.ndarray, clear: np.ndarray, path: Path, scale: int = 1) -> None:
    height, width = clear.shape[:2]
    if min(height, width) < MIN_SIDE_PX:
        raise InputError(
            f"{path} is too small. Give images of {MIN_SIDE_PX} pixels a side or more."
        )
    if (spoilt.shape[0] * scale, spoilt.shape[1] * scale) != (height, width):
        raise InputError(
            f"{path} is {width}x{height} and its twin {spoilt.shape[1]}x{spoilt.shape[0]}. "
            f"Make the twin {width // scale}x{height // scale}."
        )


def read_pair(path: Path, twin: Path | None, scale: int = 1) -> tuple[np.ndarray, np.ndarray]:
    """Spoilt, then clear. Without a twin, the spoilt image is made as the papers make it."""
    clear = read_image(path)
    clear = clear[: len(clear) // scale * scale, : clear.shape[1] // scale * scale]
    check_pair(clear, clear, path)
    spoilt = read_image(twin) if twin else spoil_as_in_papers(clear, scale)
    check_pair(spoilt, clear, path, scale)
    return spoilt, clear


def read_pairs(
    twins: Mapping[Path, Path | None], on_unreadable: OnUnreadable, scale: int = 1
) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    pair = None
    for path, twin in twins.items():
        with skipping(on_unreadable):
            yield (pair := read_pair(path, twin, scale))
    if pair is None:
        raise InputError("None of the images can be used. Mend those that were named.")


def spoil_as_in_papers(clear: np.ndarray, scale: int) -> np.ndarray:
    """Bicubic reduction or, at scale 1, a 9x9 Gaussian blur of variance 1."""
    if scale == 1:
        return degrade.gaussian_blur(clear, 1.0, 9)
    return degrade.bicubic(clear, (clear.shape[1] // scale, clear.shape[0] // scale))
