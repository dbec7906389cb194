"""Enhancers that turn an image into an image, run in tiles so that memory stays bounded."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import cv2
import numpy as np

from edge.model.description import Description
from edge.pipeline.breakdown import unless_broken
from edge.pipeline.geometry import Size, padded_to, resize, scaled_to, size_of
from edge.pipeline.stage import Flow, Stage
from edge.pipeline.tiles import starts
from edge.sources.base import ArrayPicture, Picture

MAX_TILE_PX = 384
OVERLAP_PX = 32


def spans(length_px: int, limit_px: int, overlap_px: int) -> tuple[list[int], int]:
    """The starts and the length of the fewest equal tiles that cover a side and overlap."""
    count = len(starts(length_px, limit_px, overlap_px))
    tile_px = -(-(length_px + (count - 1) * overlap_px) // count)
    return starts(length_px, tile_px, overlap_px) if count > 1 else [0], tile_px


def max_tile_px(description: Description) -> int:
    return description.max_side_px or MAX_TILE_PX


def working_wh(size_wh: Size, description: Description) -> Size:
    return scaled_to(size_wh, min(max(size_wh), description.max_side_px or max(size_wh)))


def restorer_input(image: np.ndarray, canvas_wh: Size) -> np.ndarray:
    # Mirrored, since flat padding would skew the statistics that attention takes of a tile.
    right, below = np.subtract(canvas_wh, size_of(image)).tolist()
    return cv2.copyMakeBorder(image, 0, below, 0, right, cv2.BORDER_REFLECT)[None]


@dataclass(frozen=True)
class Patchwork:
    """An image as equal tiles, row by row, each in the corner of a canvas."""

    image_wh: Size
    lefts: list[int]
    tops: list[int]
    tile_wh: Size
    canvas_wh: Size
    scale: int

    @property
    def corners_xy(self) -> list[tuple[int, int]]:
        return [(left, top) for top in self.tops for left in self.lefts]

    def cut(self, image: np.ndarray) -> Iterator[np.ndarray]:
        width, height = self.tile_wh
        for left, top in self.corners_xy:
            yield restorer_input(image[top : top + height, left : left + width], self.canvas_wh)

    def join(self, fed: Iterable[np.ndarray], canvases: Iterable[np.ndarray]) -> np.ndarray:
        """The image, from what the network made of each canvas."""
        (width, height), scale, made = self.tile_wh, self.scale, map(unless_broken, fed, canvases)
        restored = np.empty((self.image_wh[1] * scale, self.image_wh[0] * scale, 3), np.uint8)
        band = np.empty((height * scale, *restored.shape[1:]), np.uint8)
        for top in self.tops:
            for left in self.lefts:
                tile = next(made)[: height * scale, : width * scale]
                _fade_in(band.swapaxes(0, 1), tile.swapaxes(0, 1), left * scale, scale)
            _fade_in(restored, band, top * scale, scale)
        return restored


class Restorer(Stage):
    def canvas_wh(self, flow: Flow) -> Size:
        if self.description.input_wh:
            return self.description.input_wh
        limit_px = max_tile_px(self.description)
        sides = working_wh(flow.size_wh or (limit_px, limit_px), self.description)
        width, height = (spans(side, limit_px, OVERLAP_PX)[1] for side in sides)
        least = 2 * OVERLAP_PX
        return padded_to((max(width, least), max(height, least)), self.description.stride)

    def __call__(self, picture: Picture, flow: Flow) -> Picture:
        image = picture.bgr(working_wh(picture.size_wh, self.description))
        patchwork = self.patchwork(size_of(image), flow)
        outputs = self.run_all(patchwork.cut(image), len(patchwork.corners_xy), flow)
        fed = (canvas[0] for canvas in patchwork.cut(image))  # Again, so that none is kept.
        restored = patchwork.join(fed, (made[0][0] for made in outputs))
        if size_of(image) == picture.size_wh:
            return ArrayPicture(restored, picture.colorspace)
        return RetouchedPicture(picture, image, restored)

    def patchwork(self, image_wh: Size, flow: Flow) -> Patchwork:
        fixed = self.backend.fixed_shapes or self.description.input_wh is not None
        limit_wh = self.canvas_wh(flow) if fixed else (max_tile_px(self.description),) * 2
        lefts, width = spans(image_wh[0], limit_wh[0], OVERLAP_PX)
        tops, height = spans(image_wh[1], limit_wh[1], OVERLAP_PX)
        canvas_wh = limit_wh if fixed else padded_to((width, height), self.description.stride)
        return Patchwork(image_wh, lefts, tops, (width, height), canvas_wh, self.description.scale)


class RetouchedPicture(Picture):
    """A picture with the change that was made to a reduced copy of it."""

    def __init__(self, picture: Picture, before: np.ndarray, after: np.ndarray) -> None:
        self._picture, self.colorspace = picture, picture.colorspace
        self._before, self._after = before, after

    @property
    def size_wh(self) -> Size:
        return self._picture.size_wh

    def bgr(self, size_wh: Size | None = None) -> np.ndarray:
        size_wh = size_wh or self.size_wh
        if size_wh[0] <= self._after.shape[1]:
            return resize(self._after, size_wh)
        change = cv2.subtract(self._after, self._before, dtype=cv2.CV_16S)
        enlarged = cv2.resize(change, size_wh, interpolation=cv2.INTER_CUBIC)
        return cv2.add(self._picture.bgr(size_wh), enlarged, dtype=cv2.CV_8U)


def fade_shares(scale: int) -> np.ndarray:
    """How much of a tile shows along its overlap with the one before."""
    fade_px = (OVERLAP_PX - 1) * scale  # Rounded starts can cost a pixel.
    # The outer quarters come from one tile alone, since the other saw its border there.
    return np.clip(np.linspace(-0.5, 1.5, fade_px, dtype=np.float32), 0, 1)


def _fade_in(whole: np.ndarray, part: np.ndarray, start_px: int, scale: int) -> None:
    """Lay `part` over `whole`. Tiles differ a little, so a cut between them would show."""
    share = fade_shares(scale)[: None if start_px else 0, None, None]
    fade_px = len(share)
    seam = whole[start_px : start_px + fade_px]
    seam[:] = np.rint(seam * (1 - share) + part[:fade_px] * share)
    whole[start_px + fade_px : start_px + len(part)] = part[fade_px:]
