"""Training images: held in memory, split by scene, and handed to torch."""

import zlib
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

import cv2
import numpy as np
import psutil
import torch
from torch import Tensor, nn

from edge.device.machine import usable_cores
from edge.errors import InputError
from edge.pipeline.geometry import scaled_to, size_of
from edge.pipeline.overlap import overlapped
from edge.sources.images import read_image
from edge.sources.unreadable import OnUnreadable, skipping

HELD_OUT_SHARE = 0.05


class ImageStore:
    """Decoded images, as many as fit in half the free memory: decoding rivals a training step."""

    def __init__(
        self, paths: Sequence[Path], on_unreadable: OnUnreadable, max_side_px: int | None = None
    ) -> None:
        """All are read now, even those that do not fit, so that none can end a run hours later."""
        self._max_side_px = max_side_px
        self._images: dict[Path, np.ndarray] = {}
        self.readable: set[Path] = set()
        room_bytes = psutil.virtual_memory().available // 2

        def attempt(path: Path) -> tuple[Path, np.ndarray] | None:
            with skipping(on_unreadable):
                return path, self._read(path)
            return None

        for path, image in filter(None, overlapped(iter(paths), attempt, usable_cores())):
            self.readable.add(path)
            if (room_bytes := room_bytes - image.nbytes) >= 0:
                self._images[path] = image

    def __getitem__(self, path: Path) -> np.ndarray:
        return self._images[path] if path in self._images else self._read(path)

    def _read(self, path: Path) -> np.ndarray:
        image = read_image(path)
        if self._max_side_px and max(size_of(image)) > self._max_side_px:
            size_wh = scaled_to(size_of(image), self._max_side_px)
            return cv2.resize(image, size_wh, interpolation=cv2.INTER_AREA)
        return image


def hold_out(paths: Sequence[Path]) -> set[Path]:
    """About a twentieth of the images, as whole scenes, so that no near twin is trained on.

    A scene is the part of a name before its first underscore, as in VisDrone.
    """
    if len(paths) < 2:
        raise InputError(f"{paths[0].parent} holds one image. Training needs at least two.")
    wanted = max(1, round(HELD_OUT_SHARE * len(paths)))
    scenes = defaultdict(list)
    for path in paths:
        scenes[path.stem.partition("_")[0]].append(path)
    held: set[Path] = set()
    for name in sorted(scenes, key=lambda name: zlib.crc32(name.encode())):
        # Small scenes only, for variety.
        if len(held) < wanted and len(scenes[name]) <= max(1, wanted // 4):
            held.update(scenes[name])
    return held or set(paths[-wanted:])  # Names such as DJI_0042 are all one scene: take its end.


def stack(images_bgr: Sequence[np.ndarray]) -> Tensor:
    return torch.from_numpy(np.stack(images_bgr))


def to_network(images_bgr: Tensor) -> Tensor:
    """uint8 BGR NHWC to what every network here takes: float RGB NCHW in 0..1."""
    return (images_bgr.flip(3).float() / 255).permute(0, 3, 1, 2)


def to_image(planes: Tensor) -> np.ndarray:
    """The way back, for one image."""
    return (255 * planes.clamp(0, 1)).round().byte().flip(0).permute(1, 2, 0).cpu().numpy()


def input_for(network: nn.Module, image_bgr: np.ndarray) -> Tensor:
    return to_network(stack([image_bgr]).to(next(network.parameters()).device))
