"""What every source gives: frames, whose pixels are converted only when asked for."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from fractions import Fraction
from pathlib import Path
from typing import TYPE_CHECKING

import cv2
import numpy as np

from edge.errors import InputError
from edge.pipeline.geometry import Size, resize, size_of
from edge.sources.thermal import IntensityWindow
from edge.sources.yuv import Yuv420

if TYPE_CHECKING:
    import av

BT709 = 1
USUAL_RATE_HZ = Fraction(30)


class Picture(ABC):
    """The pixels of one upright frame."""

    colorspace = BT709
    """FFmpeg's number for the YUV matrix with which to encode it."""
    counts: np.ndarray | None = None
    """A thermal frame's own uint16 values."""

    @property
    @abstractmethod
    def size_wh(self) -> Size: ...

    @abstractmethod
    def bgr(self, size_wh: Size | None = None) -> np.ndarray:
        """uint8 (height, width, 3), at full size by default. Copy it before changing it."""

    def decode(self, long_side_px: int | None) -> None:  # noqa: B027
        """Do now any decoding that sizes up to this one need. None stands for the full size."""

    def as_decoded(self) -> "av.VideoFrame | None":
        """The same pixels in YUV, if that is how they came, to spare an encoder the conversion."""
        return None


class ArrayPicture(Picture):
    def __init__(
        self, image: np.ndarray, colorspace: int = BT709, window: IntensityWindow | None = None
    ) -> None:
        """Takes grey, BGR or BGRA. The frames of a 16-bit grey stream should share a `window`."""
        channels = image.shape[2] if image.ndim == 3 else 1
        known = image.dtype in (np.uint8, np.uint16)
        if not known or image.ndim not in (2, 3) or channels not in (1, 3, 4):
            raise InputError(
                f"A frame of {image.dtype} {image.shape} cannot be used. "
                "Give uint8 or uint16 of shape (height, width, 3) in BGR order, or grey, or BGRA."
            )
        if not image.size:
            raise InputError(f"A frame of shape {image.shape} has no pixels. Check its source.")
        if image.dtype == np.uint16 and channels == 1:
            self.counts = image.reshape(image.shape[:2])
            image = (window or IntensityWindow())(self.counts)
        elif image.dtype == np.uint16:
            image = (image >> 8).astype(np.uint8)
        conversion = {1: cv2.COLOR_GRAY2BGR, 4: cv2.COLOR_BGRA2BGR}.get(channels)
        self._image = image if conversion is None else cv2.cvtColor(image, conversion)
        self.colorspace = colorspace

    @property
    def size_wh(self) -> Size:
        return size_of(self._image)

    def bgr(self, size_wh: Size | None = None) -> np.ndarray:
        return resize(self._image, size_wh or self.size_wh)


class LazyPicture(Picture):
    """Made on first use, and so by the pipeline's workers, side by side."""

    def __init__(self, make_bgr: Callable[[], np.ndarray]) -> None:
        self._make_bgr = make_bgr
        self._decoded: np.ndarray | None = None

    @property
    def size_wh(self) -> Size:
        return size_of(self.bgr())

    def bgr(self, size_wh: Size | None = None) -> np.ndarray:
        if (decoded := self._decoded) is None:
            decoded = self._decoded = self._make_bgr()
        return resize(decoded, size_wh) if size_wh else decoded

    def let_go(self, make_bgr: Callable[[], np.ndarray]) -> None:
        """Of its pixels, which `make_bgr` gives again from something smaller."""
        self._make_bgr, self._decoded = make_bgr, None


@dataclass(frozen=True)
class Frame:
    index: int
    source: str
    """The name of the file without its folder, or of the camera without its password."""
    picture: Picture
    time_s: float | None = None
    """Since the start of a video. A still has none."""
    captured_s: float | None = None
    """When a live frame arrived, on the clock of `time.monotonic`."""
    utc_s: float | None = None
    """The same moment, in seconds since 1970."""


class Source(ABC):
    """Frames in order. It can be read again from its start."""

    live = False
    """A live source gives its newest frame, drops the others, and may never end."""
    count: int | None = None
    size_wh: Size | None = None
    """If all its frames are expected to have one size."""
    yuv: Yuv420 | None = None
    """If they are expected to come like that from a decoder."""
    rate_hz: Fraction | None = None
    paths: tuple[Path, ...] = ()
    """What it reads, and an output must therefore never replace."""

    @abstractmethod
    def frames(self) -> Iterator[Frame]: ...

    def close(self) -> None:  # noqa: B027
        """End a reading that waits for a camera. Any thread may call it."""
