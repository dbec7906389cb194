"""Image files: which they are, and in what order."""

import re
from pathlib import Path

import numpy as np

from edge.errors import InputError
from edge.files import IMAGE_SUFFIXES
from edge.sources.encoded import EncodedImage


def is_image(path: Path) -> bool:
    return path.suffix.lower() in IMAGE_SUFFIXES


def read_image(path: Path) -> np.ndarray:
    """Decode a file to 8-bit BGR, turned upright by its EXIF tag."""
    return EncodedImage(path).decode().image


def list_images(folder: Path) -> list[Path]:
    """A folder's images in natural order (2 before 10), without hidden and side files."""
    if not folder.is_dir():
        raise InputError(f"{folder} is not a folder. Check the path.")
    paths = [
        path
        for path in folder.iterdir()
        if is_image(path) and not path.name.startswith(".") and not path.is_dir()
    ]
    if not paths:
        raise InputError(f"{folder} holds no images. Give a folder of {', '.join(IMAGE_SUFFIXES)}.")
    return sorted(paths, key=_natural_order)


def _natural_order(path: Path) -> tuple[list[str | int], str]:
    parts = re.split(r"(\d+)", path.name.casefold())
    return [int(part) if index % 2 else part for index, part in enumerate(parts)], path.name
