"""Calibration frames: a varied choice, kept on disk and prepared by the runtime's own code."""

import math
from collections.abc import Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

import numpy as np

from calibration.variety import Variety
from edge.errors import InputError
from edge.pipeline.correction import Corrector, corrector_input
from edge.pipeline.detector import Detector
from edge.pipeline.geometry import size_of
from edge.pipeline.overlap import overlapped
from edge.pipeline.restorer import Restorer, max_tile_px, working_wh
from edge.pipeline.stage import Flow, Stage
from edge.sources.base import ArrayPicture, Frame, Picture
from edge.sources.opening import open_source
from edge.sources.sampling import spread_frames
from edge.sources.unreadable import OnUnreadable, skipping

LOOKED_AT = 4
"""Frames, for each that is kept."""
CHECK_EVERY, MOST_CHECKS = 4, 64
"""One frame in so many is kept from the ranges, to judge them by."""
WHOLE_EVERY = 16
"""An upscaler gets a whole tile only so often, since its cost grows with its output."""

Item = TypeVar("Item")


@dataclass(frozen=True)
class Sample:
    file: Path
    name: str
    source_px2: int
    """The area of the frame that it was reduced from."""


def evenly(items: Sequence[Item], most: int) -> list[Item]:
    count = min(most, len(items))
    return [items[(2 * index + 1) * len(items) // (2 * count)] for index in range(count)]


class CalibrationFrames:
    """Decoded once and kept in `folder`, so that memory does not grow with their number."""

    def __init__(
        self,
        data: Sequence[str | Path],
        most: int,
        stage: Stage,
        size_px: int,
        folder: Path,
        on_unreadable: OnUnreadable = None,
    ) -> None:
        self._stage, self._flow = stage, Flow(1, None, size_px)
        self._on_unreadable = on_unreadable
        kept: dict[int, tuple[int, Sample]] = {}
        variety, frames = Variety(most), _candidates(data, LOOKED_AT * most)
        with closing(overlapped(frames, self._reduced, stage.backend.lanes)) as reduced:
            for order, (name, area_px2, image) in enumerate(filter(None, reduced)):
                if (place := variety.place_for(image)) is not None:
                    kept[place] = order, Sample(folder / f"{place}.npy", name, area_px2)
                    np.save(kept[place][1].file, image)
        if len(kept) < CHECK_EVERY:
            raise InputError(
                f"--data gave {len(kept)} frames. "
                f"Calibration needs at least {CHECK_EVERY}, and does best with a hundred."
            )
        self.samples = [sample for _, sample in sorted(kept.values())]
        self.checks = evenly(self.samples, min(MOST_CHECKS, len(kept) // CHECK_EVERY))
        self.for_ranges = [sample for sample in self.samples if sample not in self.checks]

    def image(self, sample: Sample, whole: bool = False) -> np.ndarray:
        image, description = np.load(sample.file), self._stage.description
        if whole or description.scale == 1:
            return image
        return _middle(image, max_tile_px(description) // description.scale)

    def network_inputs(self, samples: Sequence[Sample]) -> Iterator[np.ndarray]:
        for index, sample in enumerate(samples):
            image, stage = self.image(sample, whole=not index % WHOLE_EVERY), self._stage
            if isinstance(stage, Detector):
                views = stage.views(size_of(image), self._flow)
                yield next(views.canvases(ArrayPicture(image)))[None]
            elif isinstance(stage, Restorer):
                yield next(stage.patchwork(size_of(image), self._flow).cut(image))
            else:
                yield image[None]

    def _reduced(self, frame: Frame) -> tuple[str, int, np.ndarray] | None:
        when = "" if frame.time_s is None else f" at {frame.time_s:.2f} s"
        with skipping(self._on_unreadable):
            return frame.source + when, math.prod(frame.picture.size_wh), self._seen(frame.picture)
        return None

    def _seen(self, picture: Picture) -> np.ndarray:
        """What the network gets to see of a picture, before any padding."""
        stage = self._stage
        if isinstance(stage, Detector):
            return picture.bgr(stage.views(picture.size_wh, self._flow).whole.content_wh)
        if isinstance(stage, Corrector):
            return corrector_input(picture, stage.canvas_wh(self._flow)[0])[0]
        image = picture.bgr(working_wh(picture.size_wh, stage.description))
        return _middle(image, max_tile_px(stage.description))


def _candidates(data: Sequence[str | Path], most: int) -> Iterator[Frame]:
    """An equal share of each source. What a short one leaves goes to the longer ones."""
    sources = sorted(map(open_source, data), key=lambda source: source.count or math.inf)
    for index, source in enumerate(sources):
        with closing(source):
            for frame in spread_frames(source, max(1, most // (len(sources) - index))):
                most -= 1
                yield frame


def _middle(image: np.ndarray, side_px: int) -> np.ndarray:
    top, left = (max(0, side - side_px) // 2 for side in image.shape[:2])
    return image[top : top + side_px, left : left + side_px]
