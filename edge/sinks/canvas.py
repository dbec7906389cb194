"""Annotated frames at the one size that a video has."""

from typing import NamedTuple

import av
import numpy as np
from av.video.reformatter import ColorRange, VideoReformatter

from edge.detections import Detections
from edge.pipeline.geometry import Fit, Size, padded_to, scaled_to
from edge.pipeline.result import Result
from edge.sinks.overlay import draw_bgr, draw_yuv420
from edge.sources.base import BT709, Picture
from edge.sources.yuv import Yuv420, yuv_planes


class Shot(NamedTuple):
    picture: Picture
    time_s: float
    source_wh: Size
    detections: Detections | None = None

    @classmethod
    def of(cls, result: Result, time_s: float) -> "Shot":
        return cls(result.picture, time_s, result.size_wh, result.detections)


class Canvas:
    """The first picture sets the size. Others are fitted into it, with grey bars if need be."""

    def __init__(self, first: Picture, longest_px: int | None = None) -> None:
        long_side_px = max(first.size_wh)
        self._first_wh = scaled_to(first.size_wh, min(longest_px or long_side_px, long_side_px))
        # 4:2:0, the only kind that every browser plays, needs even sides.
        self.size_wh = padded_to(self._first_wh, 2)
        # The source's matrix is kept, so that its pixels pass unconverted. 0 stands for RGB.
        self.colorspace = first.colorspace or BT709
        self._converter = VideoReformatter()
        width, height = self.size_wh
        # One for all frames, since fresh memory of this size costs more than the drawing.
        self._i420 = np.empty((height * 3 // 2, width), np.uint8)
        self._planes = self._i420[:height], *self._i420[height:].reshape(2, height // 2, -1)

    def bgr(self, shot: Shot) -> np.ndarray:
        fit = Fit.to_long_side(shot.picture.size_wh, max(self._first_wh), 1).within(self.size_wh)
        content = shot.picture.bgr(fit.content_wh).copy()
        if shot.detections:
            draw_bgr(content, shot.detections, shot.source_wh)
        return fit.pad(content)

    def i420(self, shot: Shot) -> np.ndarray:
        """In the canvas's own array, which the next call fills again."""
        if shot.picture.size_wh != self.size_wh:
            self._fill(self.bgr(shot))
        else:
            self._fill(shot.picture.as_decoded() or shot.picture.bgr())
            if shot.detections:
                draw_yuv420(self._planes, shot.detections, shot.source_wh)
        return self._i420

    def _fill(self, picture: av.VideoFrame | np.ndarray) -> None:
        if isinstance(picture, np.ndarray):
            picture = av.VideoFrame.from_numpy_buffer(np.ascontiguousarray(picture), "bgr24")
        yuv = Yuv420.of(picture)
        if not yuv or yuv.full_range or picture.colorspace != self.colorspace:
            picture = self._converter.reformat(
                picture,
                format="yuv420p",
                dst_colorspace=self.colorspace,
                dst_color_range=ColorRange.MPEG,
                threads=1,
            )
        # Copied, since the decoder still predicts other frames from this one.
        for ours, theirs in zip(self._planes, yuv_planes(picture), strict=True):
            ours[:] = theirs
