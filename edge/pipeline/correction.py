"""Enhancers that look at a small image, and correct the frame at whatever size is wanted."""

import cv2
import numpy as np

from edge.pipeline.geometry import Size, resize, resize_steps
from edge.pipeline.stage import Flow, Stage
from edge.sources.base import Picture

STRIP_PIXELS = 1 << 15
"""Float maps of a whole frame would be slow and large; those of a strip stay in the cache."""


def corrector_input(picture: Picture, side_px: int) -> np.ndarray:
    return picture.bgr((side_px, side_px))[None]


def corrected_wh(frame_wh: Size, wanted_wh: Size) -> Size:
    """The size at which to correct: before a reduction's last step.

    That step rounds to whole levels, which a gain after it would amplify into noise.
    """
    sizes = [frame_wh, *resize_steps(frame_wh, wanted_wh)]
    return sizes[-2] if wanted_wh[0] < frame_wh[0] else wanted_wh


class Corrector(Stage):
    def canvas_wh(self, flow: Flow) -> Size:
        side_px = self.description.working_size_px or 0
        return side_px, side_px

    def __call__(self, picture: Picture, flow: Flow) -> Picture:
        (correction,) = self.runner(flow)(corrector_input(picture, self.canvas_wh(flow)[0]))
        return CorrectedPicture(picture, correction[0])


class CorrectedPicture(Picture):
    """A picture under smooth maps of gain and offset. Only the sizes asked for are computed."""

    def __init__(self, picture: Picture, correction: np.ndarray) -> None:
        self._picture, self.colorspace = picture, picture.colorspace
        maps = correction.transpose(1, 2, 0)
        self._maps_bgr = np.ascontiguousarray(maps[..., 2::-1]), 255 * maps[..., :2:-1].copy()

    @property
    def size_wh(self) -> Size:
        return self._picture.size_wh

    def bgr(self, size_wh: Size | None = None) -> np.ndarray:
        size_wh = size_wh or self.size_wh
        image = self._picture.bgr(corrected_wh(self.size_wh, size_wh))
        return resize(self._corrected(image), size_wh)

    def _corrected(self, image: np.ndarray) -> np.ndarray:
        (height, width), rows = image.shape[:2], len(self._maps_bgr[0])
        gain, offset = (
            cv2.resize(part, (width, rows)).reshape(rows, -1) for part in self._maps_bgr
        )
        places = np.clip((np.arange(height) + 0.5) * rows / height - 0.5, 0, rows - 1)
        above = np.minimum(places.astype(int), rows - 2)
        share = places - above
        blends = np.column_stack([1 - share, share]).astype(np.float32)
        lines = image.reshape(height, -1)
        corrected = np.empty_like(lines)
        # Each strip lies between two rows of the maps, and blends them by one small product.
        step = max(1, STRIP_PIXELS // width)
        tops = np.union1d(np.flatnonzero(np.diff(above)) + 1, np.arange(0, height, step)).tolist()
        for top, bottom in zip(tops, [*tops[1:], height], strict=True):
            pair, blend = slice(above[top], above[top] + 2), blends[top:bottom]
            scaled = blend @ gain[pair]
            scaled *= lines[top:bottom]
            cv2.add(scaled, blend @ offset[pair], corrected[top:bottom], dtype=cv2.CV_8U)
        return corrected.reshape(image.shape)
