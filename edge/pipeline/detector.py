"""The detection stage."""

import difflib
import itertools
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from edge.backends.base import Backend, Job
from edge.detections import Detections
from edge.errors import InputError, ModelError
from edge.graph.candidates import MAX_TOP_K
from edge.model.description import Description
from edge.model.file import Model
from edge.pipeline.geometry import Fit, Size
from edge.pipeline.settings import Settings
from edge.pipeline.stage import Flow, Stage
from edge.pipeline.suppress import suppress
from edge.pipeline.timing import Stopwatch
from edge.pipeline.views import Views
from edge.sources.base import Picture

MAX_BATCH = 20
"""Enough for the tiles of a 1080p frame. Larger frames take several, to spare GPU memory."""


def settings_for(model: Model | None, size: int | None = None, **choices: Any) -> Settings:
    """With no `size`, a detector runs at the one that it was made for."""
    settings = Settings(**choices) if size is None else Settings(size=size, **choices)
    if model is None or model.description.task != "detect":
        return settings
    if fixed_wh := model.description.input_wh:
        wants = "--fps" if settings.fps else "--size" if size not in (None, max(fixed_wh)) else None
        if wants:
            raise InputError(
                f"{model.name} takes only {fixed_wh[0]}x{fixed_wh[1]}, so {wants} cannot resize "
                f"it. Drop {wants}, or export the model again, with dynamic shapes or another size."
            )
    return replace(settings, size=size or model.description.size_px or settings.size)


class Detector(Stage):
    def __init__(self, backend: Backend, job: Job, settings: Settings) -> None:
        super().__init__(backend, job)
        self._settings = settings
        self._wanted = _class_mask(self.description, settings.classes)

    def canvas_wh(self, flow: Flow) -> Size:
        # A square holds portrait and landscape frames at full size.
        return self._tight_fit(flow.size_wh or (1, 1), flow).canvas_wh

    def batch(self, flow: Flow) -> int:
        if not self.description.batches:
            return 1
        if flow.size_wh is None:
            return MAX_BATCH // 4 if self._settings.tile else 1
        count = len(self.views(flow.size_wh, flow))
        return -(-count // -(-count // MAX_BATCH))  # Equal batches waste the fewest places.

    def views(self, frame_wh: Size, flow: Flow) -> Views:
        whole = self._tight_fit(frame_wh, flow)
        canvas_wh = self.canvas_wh(flow) if self.backend.fixed_shapes else whole.canvas_wh
        # At a smaller size the frame shrinks with its tiles, so that it costs less too.
        zoom = flow.size_px / self._settings.size if self._settings.tile else None
        return Views.of(whole, canvas_wh, zoom)

    def __call__(
        self, picture: Picture, source_wh: Size, flow: Flow, watch: Stopwatch
    ) -> tuple[Detections, bool]:
        """The objects, in pixels of the source frame, and whether a cap left any out."""
        views = self.views(source_wh, flow)
        batch = self.batch(flow) if self.backend.fixed_shapes else 1
        batches = _batches(views.canvases(picture), batch)
        with watch.stage("resize"):  # Cutting the tiles overlaps their detection.
            batches = itertools.chain([next(batches)], batches)
        with watch.stage("detect"):
            made = self.run_all(batches, -(-len(views) // batch), flow)
            outputs = [each for arrays in made for each in zip(*arrays, strict=True)]
        with watch.stage("suppress"):
            return self.objects(views, outputs[: len(views)])

    def objects(
        self, views: Views, outputs: Sequence[Sequence[np.ndarray]]
    ) -> tuple[Detections, bool]:
        """From the boxes, scores and classes of each view."""
        settings, names, seen, full = self._settings, self.description.class_names, [], False
        for boxes, scores, class_ids in outputs:
            rows = (scores >= self.job.min_score).nonzero()[0]
            full |= self.backend.fixed_shapes and len(rows) == MAX_TOP_K
            # An end-to-end graph does not show how many classes it has until it finds them.
            if (highest := class_ids[rows].max(initial=0)) >= len(names):
                raise ModelError(
                    f"{self.job.model.name} found class {highest}, but has {len(names)} names. "
                    "Export it again with all its --names."
                )
            rows = rows[self._wanted[class_ids[rows]]]
            seen.append(Detections(boxes[rows], scores[rows], class_ids[rows], names))
        overlapping = self.description.needs_suppression or len(views) > 1
        most = settings.max_detections
        found = suppress(views.merge(seen), settings.iou if overlapping else 1.0, most + 1)
        return found[:most], full or len(found) > most

    def _tight_fit(self, frame_wh: Size, flow: Flow) -> Fit:
        return Fit.for_detector(frame_wh, flow.size_px, self.description)


def _batches(images: Iterator[np.ndarray], size: int) -> Iterator[np.ndarray]:
    while batch := list(itertools.islice(images, size)):
        yield np.stack(batch + batch[:1] * (size - len(batch))) if size > 1 else batch[0][None]


def _class_mask(description: Description, classes: Sequence[str]) -> np.ndarray:
    names = description.class_names
    for name in classes:
        if name not in names:
            nearest = difflib.get_close_matches(name, names, 1)
            remedy = f"Did you mean {nearest[0]}?" if nearest else f"It has {', '.join(names)}."
            raise InputError(f"The model has no class {name!r}. {remedy}")
    return np.array([not classes or name in classes for name in names])
