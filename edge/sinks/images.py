"""Annotated pictures as image files."""

from pathlib import Path

import cv2
import numpy as np

from edge.errors import OutputError
from edge.files import write_atomically
from edge.pipeline.result import Result
from edge.sinks.base import Sink


class ImageFile(Sink):
    def __init__(self, path: Path) -> None:
        self.target, self._path = str(path), path

    def write(self, result: Result) -> None:
        write_image(self._path, result.annotated())


class ImageFolder(Sink):
    """A still keeps its name. A video's frames are numbered JPEGs."""

    def __init__(self, folder: Path) -> None:
        self.target, self._folder = str(folder), folder

    def write(self, result: Result) -> None:
        name = result.source
        if result.time_s is not None:
            stem = "camera" if result.captured_s else Path(name).stem
            name = f"{stem}_{result.frame:06d}.jpg"
        self._folder.mkdir(parents=True, exist_ok=True)
        write_image(self._folder / name, result.annotated())


def write_image(path: Path, image_bgr: np.ndarray) -> np.ndarray:
    """Gives the file's bytes."""
    encoded, content = cv2.imencode(path.suffix, image_bgr)
    if not encoded:
        raise OutputError(f"{path}: the picture is too large for this format. Use .png.")
    write_atomically(path, content.tobytes())
    return content
