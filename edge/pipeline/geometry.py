"""Where a frame sits in a network's input, and the way back for its boxes."""

from collections.abc import Iterator
from dataclasses import dataclass

import cv2
import numpy as np

from edge.model.description import Description

Size = tuple[int, int]
PAD_LEVEL = 114
SLIGHT_RATIO = 1.2
"""Of a reduction. Beyond it, sharpness is not worth sampling at twice the size."""


def scaled_to(size_wh: Size, long_side_px: int) -> Size:
    scale = long_side_px / max(size_wh)
    return max(1, round(size_wh[0] * scale)), max(1, round(size_wh[1] * scale))


def padded_to(size_wh: Size, stride_px: int) -> Size:
    return -(-size_wh[0] // stride_px) * stride_px, -(-size_wh[1] // stride_px) * stride_px


def size_of(image: np.ndarray) -> Size:
    return image.shape[1], image.shape[0]


def resize_steps(from_wh: Size, to_wh: Size) -> Iterator[Size]:
    """The sizes to pass through, by bilinear sampling, so that nothing aliases."""
    # Bilinear sampling skips pixels beyond a halving, and with them small objects. Halving is
    # OpenCV's fast case of averaging: several times quicker than INTER_AREA at any other ratio.
    while from_wh[0] > 2 * to_wh[0] and from_wh[1] > 2 * to_wh[1]:
        # A slight reduction blurs by about a pixel, so it goes before the halving, not after.
        slight = all(now < 2 * SLIGHT_RATIO * end for now, end in zip(from_wh, to_wh, strict=True))
        from_wh = (2 * to_wh[0], 2 * to_wh[1]) if slight else (from_wh[0] // 2, from_wh[1] // 2)
        yield from_wh
    if from_wh != to_wh:
        yield to_wh


def resize(image: np.ndarray, size_wh: Size) -> np.ndarray:
    """Resize without aliasing. May return `image` itself."""
    for step_wh in resize_steps(size_of(image), size_wh):
        image = cv2.resize(image, step_wh)
    return image


@dataclass(frozen=True)
class Fit:
    """A frame scaled into the top left corner of a canvas."""

    frame_wh: Size
    content_wh: Size
    canvas_wh: Size

    @classmethod
    def to_long_side(cls, frame_wh: Size, long_side_px: int, stride_px: int) -> "Fit":
        content_wh = scaled_to(frame_wh, long_side_px)
        return cls(frame_wh, content_wh, padded_to(content_wh, stride_px))

    @classmethod
    def for_detector(cls, frame_wh: Size, long_side_px: int, detector: Description) -> "Fit":
        """As its network was trained to see frames, on the one canvas that it takes, if so."""
        if detector.stretches:
            canvas_wh = detector.input_wh or padded_to((long_side_px,) * 2, detector.stride)
            return cls(frame_wh, canvas_wh, canvas_wh)
        fit = cls.to_long_side(frame_wh, long_side_px, detector.stride)
        return fit.within(detector.input_wh) if detector.input_wh else fit

    def within(self, canvas_wh: Size) -> "Fit":
        """The same frame on a prepared canvas, made smaller if it has to be."""
        scale = min(1, canvas_wh[0] / self.content_wh[0], canvas_wh[1] / self.content_wh[1])
        width, height = (max(1, round(side * scale)) for side in self.content_wh)
        return Fit(self.frame_wh, (width, height), canvas_wh)

    def pad(self, content: np.ndarray) -> np.ndarray:
        """The canvas, from a frame that is already at `content_wh`."""
        right, below = np.subtract(self.canvas_wh, self.content_wh).tolist()
        grey = (PAD_LEVEL,) * 3
        return cv2.copyMakeBorder(content, 0, below, 0, right, cv2.BORDER_CONSTANT, value=grey)

    def to_frame(self, xyxy: np.ndarray) -> np.ndarray:
        """Canvas pixels to frame pixels, clipped to the frame."""
        limits = np.array(self.frame_wh * 2, np.float32)
        return np.clip(xyxy * (limits / np.array(self.content_wh * 2, np.float32)), 0, limits)
