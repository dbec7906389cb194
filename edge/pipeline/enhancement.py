"""The enhancers of a pipeline, in order."""

import difflib
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from edge.backends.base import Backend, Job
from edge.errors import ModelError
from edge.model.file import Model, bundled_models, load_model
from edge.pipeline.conditions import MEASURED_SIDE_PX, called_for
from edge.pipeline.correction import Corrector
from edge.pipeline.geometry import Size, scaled_to
from edge.pipeline.restorer import Restorer
from edge.pipeline.settings import PrecisionChoice
from edge.pipeline.stage import Flow
from edge.pipeline.timing import Stopwatch
from edge.sources.base import Picture

BUNDLED_ENHANCERS = {"dehaze": "ldanet", "deblur": "deblurnet", "upscale": "lmafn-x2"}
AUTOMATIC_ENHANCERS = ("hazenet", "deblurnet")
"""No denoiser: on sharp frames, it takes detail that the detector needs along with the grain."""


def load_enhancer(name: str) -> Model:
    """By what it does, by its bundled name, or from its file."""
    known = [*BUNDLED_ENHANCERS, "auto", *bundled_models()]
    nearest = difflib.get_close_matches(name, known, 1, 0.75)
    if nearest and name not in known and not Path(name).exists():
        raise ModelError(f"{name}: no such enhancer or file. Did you mean {nearest[0]}?")
    return load_model(BUNDLED_ENHANCERS.get(name, name))


class Enhancement:
    def __init__(
        self, backend: Backend, models: Sequence[Model], precision: PrecisionChoice
    ) -> None:
        self.stages: list[Corrector | Restorer] = []
        for model in models:
            if model.description.task == "detect":
                raise ModelError(
                    f"{model.name} is a detector, not an enhancer. Pass it to `run --model`."
                )
            # Asking for INT8 should not rule out an enhancer that has no scales.
            wanted = "auto" if precision == "int8" and not model.has_int8 else precision
            job = Job(model, backend.precision_for(model, wanted), any_precision=wanted == "auto")
            kind = Corrector if model.description.working_size_px else Restorer
            self.stages.append(kind(backend, job))

    def prepare(self, flow: Flow) -> None:
        for stage in self.stages:
            stage.runner(flow)
            flow = flow.scaled(stage.description.scale)

    def __call__(
        self, picture: Picture, flow: Flow, tasks: frozenset[str] | None, watch: Stopwatch
    ) -> tuple[Picture, tuple[str, ...]]:
        """Apply the stages that do these `tasks`, or all. Also says which were applied."""
        applied = []
        for stage in self.stages:
            if tasks is None or stage.description.task in tasks:
                applied.append(stage.description.task)
                with watch.stage(applied[-1]):
                    picture, flow = stage(picture, flow), flow.scaled(stage.description.scale)
        return picture, tuple(applied)


class MeasuredPicture(Picture):
    """Keeps the reduced copy that was measured, which is often what the detector wants next."""

    def __init__(self, picture: Picture, watch: Stopwatch) -> None:
        self._picture, self.colorspace = picture, picture.colorspace
        self._reduced_wh = scaled_to(picture.size_wh, min(MEASURED_SIDE_PX, max(picture.size_wh)))
        with watch.stage("resize"):
            self._reduced = picture.bgr(self._reduced_wh)
        self.as_decoded = picture.as_decoded  # type: ignore[method-assign]

    @property
    def size_wh(self) -> Size:
        return self._picture.size_wh

    def bgr(self, size_wh: Size | None = None) -> np.ndarray:
        return self._reduced if size_wh == self._reduced_wh else self._picture.bgr(size_wh)

    def called_for(self, active: frozenset[str] | None, watch: Stopwatch) -> frozenset[str]:
        with watch.stage("measure"):
            return called_for(self._reduced, active)
