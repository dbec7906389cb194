"""What each stage does to a picture on the CPU, said again as glue for the GPU.

The geometry is the stages' own. A stage's buffers are named by a prefix and its model's tensors.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from functools import partial, reduce

import numpy as np

from edge.graph.glue import BATCH, CHANNELS, COLUMNS, ROWS, Glue, Planes
from edge.graph.static import fold_shapes
from edge.model.description import CORRECTION, ENHANCER_OUTPUT, INPUT
from edge.pipeline.breakdown import unless_broken_in_glue
from edge.pipeline.correction import CorrectedPicture, Corrector, corrected_wh
from edge.pipeline.geometry import PAD_LEVEL, Size, resize_steps
from edge.pipeline.restorer import Restorer, RetouchedPicture, fade_shares, working_wh
from edge.pipeline.stage import Flow
from edge.pipeline.views import Views
from edge.sources.base import ArrayPicture, Picture
from edge.sources.yuv import Yuv420, yuv_planes

FRAME = "frame"
YUV = ("frame/y", "frame/u", "frame/v")
SWITCHES = "switches"
Buffers = Mapping[str, np.ndarray]


class DevicePicture(ABC):
    """Like a `Picture`, it is computed only at the sizes that are asked for."""

    size_wh: Size

    @abstractmethod
    def planes(self, glue: Glue, size_wh: Size) -> Planes: ...


class UploadedBgr(DevicePicture):
    def __init__(self, size_wh: Size) -> None:
        self.size_wh = size_wh

    def planes(self, glue: Glue, size_wh: Size) -> Planes:
        return _resize(glue, glue.pixels(FRAME, 1, self.size_wh), size_wh)

    def inputs(self, picture: Picture) -> Buffers | None:
        """None for a picture other than those that it was made for."""
        return {FRAME: picture.bgr()[None]} if picture.size_wh == self.size_wh else None


class UploadedYuv(DevicePicture):
    """Half the bytes, and no conversion on the CPU. Only the pixels that are kept get converted."""

    def __init__(self, size_wh: Size, yuv: Yuv420) -> None:
        self.size_wh, self._yuv = size_wh, yuv

    def planes(self, glue: Glue, size_wh: Size) -> Planes:
        half_wh = (self.size_wh[0] + 1) // 2, (self.size_wh[1] + 1) // 2
        parts = []
        for name, stored_wh, (zero, to_bgr) in zip(
            YUV, (self.size_wh, half_wh, half_wh), self._yuv.to_bgr(), strict=True
        ):
            plane = _resize(glue, glue.pixels(name, 1, stored_wh, channels=1), size_wh)
            centred = glue.apply("Sub", plane, zero)
            parts.append(glue.apply("Mul", centred, to_bgr.reshape(1, 3, 1, 1)))
        return glue.saturate(reduce(partial(glue.apply, "Add"), parts))

    def inputs(self, picture: Picture) -> Buffers | None:
        frame = picture.as_decoded()
        if not frame or (picture.size_wh, Yuv420.of(frame)) != (self.size_wh, self._yuv):
            return None
        planes = (plane[None, :, :, None] for plane in yuv_planes(frame))
        return dict(zip(YUV, planes, strict=True))


class Link(DevicePicture):
    """An enhancer's picture."""

    outputs: tuple[str, ...]
    """The buffers that `on_host` needs."""

    @abstractmethod
    def canvases(self, glue: Glue) -> list[Planes]:
        """What its network is fed, one after another."""

    @abstractmethod
    def on_host(self, picture: Picture, buffers: Buffers) -> Picture:
        """The same picture on the CPU, where it costs nothing until somebody looks."""


class Corrected(Link):
    def __init__(self, stage: Corrector, flow: Flow, prefix: str, source: DevicePicture) -> None:
        self._source, self.size_wh = source, source.size_wh
        self._canvas_wh, self.outputs = stage.canvas_wh(flow), (prefix + CORRECTION,)
        self._shape = fold_shapes(stage.job_for(flow).graph(half=False))[CORRECTION]

    def canvases(self, glue: Glue) -> list[Planes]:
        return [self._source.planes(glue, self._canvas_wh)]

    def planes(self, glue: Glue, size_wh: Size) -> Planes:
        maps = glue.floats(self.outputs[0], self._shape)
        gain = glue.pick(maps, CHANNELS, (2, 1, 0))
        offset = glue.apply("Mul", glue.pick(maps, CHANNELS, (5, 4, 3)), 255)
        at_wh = corrected_wh(self.size_wh, size_wh)
        scaled = glue.apply("Mul", self._source.planes(glue, at_wh), glue.resize(gain, at_wh))
        corrected = glue.saturate(glue.apply("Add", scaled, glue.resize(offset, at_wh)))
        return _resize(glue, corrected, size_wh)

    def on_host(self, picture: Picture, buffers: Buffers) -> Picture:
        return _Deferred(
            picture, self.size_wh, lambda: CorrectedPicture(picture, buffers[self.outputs[0]][0])
        )


class Restored(Link):
    def __init__(self, stage: Restorer, flow: Flow, prefix: str, source: DevicePicture) -> None:
        self._source, self._working_wh = source, working_wh(source.size_wh, stage.description)
        self._patchwork = stage.patchwork(self._working_wh, flow)
        self._before, self._after = prefix + INPUT, prefix + ENHANCER_OUTPUT
        self._retouches = self._working_wh != source.size_wh
        self.size_wh = source.size_wh if self._retouches else self._scaled(source.size_wh)
        self.outputs = self._before, self._after

    def canvases(self, glue: Glue) -> list[Planes]:
        image, work = self._source.planes(glue, self._working_wh), self._patchwork
        tiles = (glue.crop(image, corner_xy, work.tile_wh) for corner_xy in work.corners_xy)
        return [glue.mirror(tile, work.canvas_wh) for tile in tiles]

    def planes(self, glue: Glue, size_wh: Size) -> Planes:
        after = self._joined(glue)
        if not self._retouches or size_wh[0] <= after.size_wh[0]:
            return _resize(glue, after, size_wh)
        before = glue.pixels(self._before, 1, self._patchwork.canvas_wh)
        change = glue.apply("Sub", after, glue.crop(before, (0, 0), self._working_wh))
        enlarged = glue.resize(change, size_wh, "cubic")
        return glue.saturate(glue.apply("Add", self._source.planes(glue, size_wh), enlarged))

    def on_host(self, picture: Picture, buffers: Buffers) -> Picture:
        def make() -> Picture:
            after = self._patchwork.join(buffers[self._before], buffers[self._after])
            width, height = self._working_wh
            if self._retouches:
                return RetouchedPicture(picture, buffers[self._before][0, :height, :width], after)
            return ArrayPicture(after)

        return _Deferred(picture, self.size_wh, make)

    def _joined(self, glue: Glue) -> Planes:
        work, across = self._patchwork, len(self._patchwork.lefts)
        fed = glue.pixels(self._before, len(work.corners_xy), work.canvas_wh)
        made = glue.pixels(self._after, len(work.corners_xy), self._scaled(work.canvas_wh))
        batch = unless_broken_in_glue(glue, fed, made)
        tiles = [
            glue.crop(glue.cut(batch, BATCH, index, 1), (0, 0), self._scaled(work.tile_wh))
            for index in range(len(work.corners_xy))
        ]
        bands = [
            self._faded(glue, tiles[first : first + across], work.lefts, COLUMNS)
            for first in range(0, len(tiles), across)
        ]
        return self._faded(glue, bands, work.tops, ROWS)

    def _faded(self, glue: Glue, parts: list[Planes], starts: Sequence[int], axis: int) -> Planes:
        whole, scale = parts[0], self._patchwork.scale
        share = fade_shares(scale).reshape((1, 1, -1, 1) if axis == ROWS else (1, 1, 1, -1))
        for part, start in zip(parts[1:], starts[1:], strict=True):
            under = glue.apply("Mul", glue.cut(whole, axis, start * scale, share.size), 1 - share)
            over = glue.apply("Mul", glue.cut(part, axis, 0, share.size), share)
            rest = glue.cut(part, axis, share.size, part.shape[axis] - share.size)
            kept = glue.cut(whole, axis, 0, start * scale)
            whole = glue.join([kept, glue.apply("Add", under, over), rest], axis)
        return whole

    def _scaled(self, size_wh: Size) -> Size:
        return size_wh[0] * self._patchwork.scale, size_wh[1] * self._patchwork.scale


class Switched(DevicePicture):
    """One of two pictures, by a switch that comes with each frame, so that one glue serves both."""

    def __init__(self, on: DevicePicture, off: DevicePicture, index: int, count: int) -> None:
        self._on, self._off, self._index, self._count = on, off, index, count
        self.size_wh = off.size_wh

    def planes(self, glue: Glue, size_wh: Size) -> Planes:
        switches = glue.floats(SWITCHES, (1, self._count, 1, 1))
        is_on = glue.apply("Greater", glue.cut(switches, CHANNELS, self._index, 1), 0)
        on, off = self._on.planes(glue, size_wh), self._off.planes(glue, size_wh)
        return glue.apply("Where", is_on, on, off)


def view_canvases(glue: Glue, views: Views, picture: DevicePicture) -> list[Planes]:
    """As `Views.canvases`."""
    contents = [picture.planes(glue, views.whole.content_wh)]
    if tiling := views.tiling:
        image = picture.planes(glue, tiling.image_wh)
        contents += [glue.crop(image, corner, tiling.tile_wh) for corner in tiling.corners_xy]
    return [glue.pad(content, views.whole.canvas_wh, PAD_LEVEL) for content in contents]


def _resize(glue: Glue, planes: Planes, size_wh: Size) -> Planes:
    for step_wh in resize_steps(planes.size_wh, size_wh):
        planes = glue.resize(planes, step_wh)
    return planes


class _Deferred(Picture):
    def __init__(self, source: Picture, size_wh: Size, make: Callable[[], Picture]) -> None:
        self._size_wh, self._make, self.colorspace = size_wh, make, source.colorspace
        self._made: Picture | None = None

    @property
    def size_wh(self) -> Size:
        return self._size_wh

    def bgr(self, size_wh: Size | None = None) -> np.ndarray:
        self._made = self._made or self._make()
        return self._made.bgr(size_wh)
