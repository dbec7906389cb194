"""The models and inputs of the comparisons. Each is made on first use, and kept in one folder."""

import itertools
import sys
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import cv2
import numpy as np
from contender import Contender
from planar import write_planar

from calibration.calibrate import calibrate
from edge.cli.display import say
from edge.measure import degrade
from edge.model.file import load_model
from edge.pipeline.geometry import Size, resize, size_of
from edge.sources.opening import open_source

WIDE_HW, SQUARE_HW = (384, 640), (640, 640)
CALIBRATION_FRAMES = 64
PHOTOGRAPHS_WH = ((4000, 3000), (4608, 3456), (5472, 3648)) * 8


@dataclass
class Materials:
    video: Path
    scenes: Path
    """What OpenVINO is calibrated on, and large pictures are pieced together from."""
    imported: tuple[Path, Path] | None
    peer_python: str
    folder: Path
    on_gpu: bool

    def ours(self, function: str, **arguments: Any) -> Contender:
        return Contender(sys.executable, f"ours.{function}", arguments, self.folder)

    def peer(self, function: str, **arguments: Any) -> Contender:
        return Contender(self.peer_python, f"peers.{function}", arguments, self.folder)

    def plain(self, shape_hw: tuple[int, int], batch: int = 1) -> Path:
        name = f"plain-{batch}x{shape_hw[0]}.onnx"
        return self._kept(name, lambda path: write_planar(path, (batch, 3, *shape_hw)))

    def engine(self, shape_hw: tuple[int, int]) -> Path:
        model = {"plain": self.plain(shape_hw), "shape_hw": shape_hw}
        name = f"plain-{shape_hw[0]}.engine"
        return self._kept(name, lambda out: self.peer("to_engine", out=out, **model).run())

    def openvino(self, int8: bool, batch: int = 1) -> Path:
        def make(out: Path) -> None:
            frames = self._array("calibration", self._calibration) if int8 else None
            self.peer("to_openvino", plain=self.plain(WIDE_HW, batch), out=out, frames=frames).run()

        return self._kept(f"{'int8' if int8 else 'float'}-{batch}_openvino_model", make)

    @cached_property
    def frames(self) -> Path:
        return self._array("frames", lambda: list(itertools.islice(_images(self.video), 0, 100, 5)))

    @cached_property
    def frames_4k(self) -> Path:
        return self._array("4k", lambda: list(self._mosaics([(3840, 2160)] * 2)))

    @cached_property
    def photographs(self) -> Path:
        def make(folder: Path) -> None:
            folder.mkdir()
            for index, image in enumerate(self._mosaics(PHOTOGRAPHS_WH)):
                cv2.imwrite(str(folder / f"{index}.jpg"), image, (cv2.IMWRITE_JPEG_QUALITY, 95))

        return self._kept("photographs", make)

    def calibrated(self, model: Path) -> Path:
        """Which `calibrate` writes only if it loses at most 1.0 mAP50."""
        name = f"{model.stem}-int8.onnx"
        return self._kept(name, lambda out: calibrate(model, [self.scenes], out))

    def pairs(self, enhancer: str, size_wh: Size, count: int) -> dict[str, Path]:
        """Spoilt pictures of this size, and the clear ones that `enhancer` should make of them."""
        description, rng = load_model(enhancer).description, np.random.default_rng(0)
        clear_wh = size_wh[0] * description.scale, size_wh[1] * description.scale
        spoil = {
            "dehaze": lambda image: degrade.random_haze(image, rng, 0.4),
            "deblur": lambda image: degrade.gaussian_blur(image, 1.5),
            "upscale": lambda image: degrade.bicubic(image, size_wh),
        }[description.task]
        images = (resize(image, clear_wh) for image in _images(self.scenes))
        clear = self._array(f"{enhancer}-clear", lambda: list(itertools.islice(images, count)))
        spoilt = self._array(f"{enhancer}-spoilt", lambda: list(map(spoil, np.load(clear))))
        return {"spoilt": spoilt, "clear": clear}

    def _calibration(self) -> list[np.ndarray]:
        images = itertools.islice(itertools.cycle(_images(self.scenes)), CALIBRATION_FRAMES)
        return [resize(image, (640, 360)) for image in images]

    def _mosaics(self, sizes_wh: Sequence[Size]) -> Iterator[np.ndarray]:
        """Of scenes at their own size, so that they hold as much detail as a camera's pictures."""
        scenes = itertools.cycle(itertools.islice(_images(self.scenes), 40))
        for width, height in sizes_wh:
            mosaic, (across, down) = np.empty((height, width, 3), np.uint8), size_of(next(scenes))
            for top, left in itertools.product(range(0, height, down), range(0, width, across)):
                part = mosaic[top : top + down, left : left + across]
                part[:] = resize(next(scenes), (across, down))[: len(part), : part.shape[1]]
            yield mosaic

    def _array(self, name: str, make: Callable[[], list[np.ndarray]]) -> Path:
        return self._kept(f"{name}.npy", lambda path: np.save(path, make()))

    def _kept(self, name: str, make: Callable[[Path], object]) -> Path:
        if not (path := self.folder / name).exists():
            say(f"Making {name}")
            make(path)
        return path


def _images(source: Path) -> Iterator[np.ndarray]:
    """Spread over a folder, or from the start of a video."""
    opened = open_source(source)
    step = max(len(opened.paths) // CALIBRATION_FRAMES, 1)
    return (frame.picture.bgr() for frame in itertools.islice(opened.frames(), 0, None, step))
