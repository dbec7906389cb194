"""Each find's best picture as a file, and a super-resolved copy beside it."""

import os
import re
import tempfile
from collections.abc import Iterable
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import IO

import cv2
import numpy as np

from edge.errors import ModelError, OutputError
from edge.files import refuse_inputs
from edge.geo.find import Find
from edge.pipeline.pipeline import Pipeline
from edge.sinks.images import write_image
from edge.sinks.later import Later
from edge.sources.base import LazyPicture, Picture

OURS = re.compile(r"\d{5,}(_upscaled)?\.jpg")


class CropFolder:
    def __init__(
        self, folder: Path, overwrite: bool, upscaler: str | None, inputs: Iterable[Path] = ()
    ) -> None:
        if folder.exists() and not folder.is_dir():
            raise OutputError(f"{folder} is a file, where the crops would go. Move it.")
        self.folder, self._started = folder, False
        refuse_inputs(self._earlier(), inputs)
        if not overwrite and self._earlier():
            raise OutputError(f"{folder} already holds crops. Move it, or pass --overwrite.")
        # On the CPU: crops come in all sizes, and each size would need an engine of its own.
        self._upscaler = Pipeline(upscaler, backend="onnxruntime") if upscaler else None
        if self._upscaler and self._upscaler.stages[0].description.scale < 2:
            raise ModelError(f"{upscaler} does not enlarge. Give an upscaler to --crop-upscaler.")
        self._saving, self._upscaling = Later("crops"), Later("upscale")
        self._shelf: IO[bytes] | None = None

    def save(self, find: Find) -> None:
        if not self._started:
            self.folder.mkdir(exist_ok=True)
            for path in self._earlier():  # Or they would pass for this run's.
                path.unlink()
            self._started = True
        assert find.crop
        paths = self._paths(find)
        self._saving.do(find.id, self._write, paths["crop"], find.crop)
        if self._upscaler:
            self._upscaling.do(find.id, self._upscale, paths["upscaled_crop"], find.crop)

    def links(self, find: Find, start: Path) -> dict[str, str]:
        """The names of its files, as seen from the folder `start`."""
        paths = self._paths(find).items()
        return {name: Path(os.path.relpath(path, start)).as_posix() for name, path in paths}

    def close(self) -> None:
        try:
            self._saving.finish()
        finally:
            if self._shelf:
                with suppress(OSError):  # On a full disk. Nothing on it is needed any more.
                    self._shelf.close()
            self._upscaling.finish()
            if self._upscaler:
                self._upscaler.close()

    def _paths(self, find: Find) -> dict[str, Path]:
        upscaled = {"upscaled_crop": self.folder / f"{find.id:05d}_upscaled.jpg"}
        return {"crop": self.folder / f"{find.id:05d}.jpg"} | (upscaled if self._upscaler else {})

    def _earlier(self) -> list[Path]:
        return [path for path in self.folder.glob("*.jpg") if OURS.fullmatch(path.name)]

    def _write(self, path: Path, crop: Picture) -> None:
        jpeg = write_image(path, crop.bgr())
        if isinstance(crop, LazyPicture) and not self._upscaler:  # Which needs the pixels.
            # Off the heap, or memory would grow with each find. Its own file will not do, since
            # a better crop may replace that, and this one may yet pass to another find.
            self._shelf = self._shelf or tempfile.TemporaryFile(dir=self.folder)  # noqa: SIM115
            start = self._shelf.seek(0, os.SEEK_END)
            self._shelf.write(jpeg.data)
            self._shelf.flush()
            crop.let_go(partial(_from_shelf, self._shelf, start, jpeg.size))

    def _upscale(self, path: Path, crop: Picture) -> None:
        assert self._upscaler
        write_image(path, self._upscaler(crop.bgr()).image())


def _from_shelf(shelf: IO[bytes], start: int, length: int) -> np.ndarray:
    shelf.seek(start)
    image = cv2.imdecode(np.frombuffer(shelf.read(length), np.uint8), cv2.IMREAD_COLOR)
    assert image is not None
    return image
