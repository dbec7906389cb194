"""Sources of separate pictures: image files, and arrays from a program."""

import threading
from collections.abc import Iterable, Iterator, Sequence, Sized
from pathlib import Path

import numpy as np

from edge.pipeline.geometry import Size, scaled_to
from edge.sources.base import ArrayPicture, Frame, Picture, Source
from edge.sources.encoded import Decoded, EncodedImage
from edge.sources.thermal import IntensityWindow


class FilePicture(Picture):
    """Read on first use, and so by the pipeline's workers, and decoded only as large as needed."""

    def __init__(self, path: Path, wanted_whole: threading.Event) -> None:
        """The pictures of a folder share `wanted_whole`."""
        self._path, self._wanted_whole = path, wanted_whole
        self._lock = threading.RLock()  # Sinks ask at the same time.
        self._encoded: EncodedImage | None = None
        self._decoded: dict[int, Decoded] = {}
        self._ahead: Decoded | None = None

    @property
    def size_wh(self) -> Size:
        return self._read().size_wh

    def decode(self, long_side_px: int | None) -> None:
        self._enough_for(scaled_to(self.size_wh, long_side_px or max(self.size_wh)))
        # A sink that wanted one picture whole will want them all, and it has only one thread.
        # This is kept apart, so that what is detected does not depend on the sinks.
        if self._wanted_whole.is_set() and 1 not in self._decoded:
            self._ahead = self._read().decode()

    def bgr(self, size_wh: Size | None = None) -> np.ndarray:
        size_wh = size_wh or self.size_wh
        if self._decoded and size_wh == self.size_wh:
            self._wanted_whole.set()
        return self._enough_for(size_wh).bgr(size_wh)

    def _read(self) -> EncodedImage:
        with self._lock:
            self._encoded = self._encoded or EncodedImage(self._path)
            return self._encoded

    def _enough_for(self, size_wh: Size) -> Decoded:
        most = self._read().reduction_for(size_wh)
        with self._lock:
            reduction = max((each for each in self._decoded if each <= most), default=most)
            if reduction not in self._decoded:
                ahead = self._ahead if reduction == 1 else None
                self._decoded[reduction] = ahead or self._read().decode(reduction)
            return self._decoded[reduction]


class ImageFiles(Source):
    def __init__(self, paths: Sequence[Path]) -> None:
        self.paths, self.count = tuple(paths), len(paths)

    def frames(self) -> Iterator[Frame]:
        wanted_whole = threading.Event()
        for index, path in enumerate(self.paths):
            yield Frame(index, path.name, FilePicture(path, wanted_whole))


class Arrays(Source):
    def __init__(self, images: Iterable[np.ndarray]) -> None:
        self._images = images
        self.count = len(images) if isinstance(images, Sized) else None
        if isinstance(images, list | tuple | np.ndarray):
            sizes = {np.shape(image)[1::-1] for image in images}
            if len(sizes) == 1 and len(size_wh := sizes.pop()) == 2 and all(size_wh):
                self.size_wh = size_wh

    def frames(self) -> Iterator[Frame]:
        window = IntensityWindow()
        for index, image in enumerate(self._images):
            # Copied, because we read ahead, and a camera loop may refill one buffer.
            yield Frame(index, "array", ArrayPicture(np.array(image), window=window))
