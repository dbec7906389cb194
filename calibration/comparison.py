"""A model's results on some of the frames, beside those of its float original."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from calibration.frames import CalibrationFrames, Sample
from edge.detections import Detections
from edge.measure.agreement import squared_drifts
from edge.model.file import Model
from edge.pipeline.pipeline import Pipeline

CPU = "onnxruntime"
DRIFT_UNITS = {True: "RMS change of score", False: "RMS change of grey level"}

Answer = Any
"""A frame's `Detections`, or its enhanced image."""


@dataclass(frozen=True)
class Change:
    name: str
    drift: float
    image: np.ndarray
    exact: Answer
    quantised: Answer


class Comparison:
    """Everything runs through the pipeline that flies, with its `settings`."""

    def __init__(
        self, exact: Model, frames: CalibrationFrames, samples: Sequence[Sample], **settings: Any
    ) -> None:
        self.samples, self.images = samples, [frames.image(sample) for sample in samples]
        self._settings = settings
        self.exact = self.answers(exact)

    def answers(self, model: Model, backend: str = CPU) -> list[Answer]:
        precision = "int8" if model.has_int8 else "fp32"
        with Pipeline(model, backend=backend, precision=precision, **self._settings) as pipeline:
            results = pipeline.stream(self.images)
            return [r.image() if r.detections is None else r.detections for r in results]

    def drift(self, model: Model) -> float:
        """One figure that grows smoothly with the harm, so that a few frames can rank by it."""
        pairs = zip(self.exact, self.answers(model), strict=True)
        return _root_mean(np.concatenate([squared_changes(*pair) for pair in pairs]))

    def changes(self, model: Model, confidence: float) -> list[Change]:
        """The frames, from the most changed to the least, with the boxes that a run reports."""
        changes = []
        rows = zip(self.samples, self.images, self.exact, self.answers(model), strict=True)
        for sample, image, *pair in rows:
            drift = _root_mean(squared_changes(*pair))
            shown = (x[x.scores >= confidence] if isinstance(x, Detections) else x for x in pair)
            changes.append(Change(sample.name, drift, image, *shown))
        return sorted(changes, key=lambda change: -change.drift)


def squared_changes(exact: Answer, other: Answer) -> np.ndarray:
    """One for each candidate box, or one for the image."""
    if isinstance(exact, Detections):
        return squared_drifts(exact, other)
    return np.square(other.astype(np.float32) - exact).mean(keepdims=True).reshape(1)


def _root_mean(squares: np.ndarray) -> float:
    return float(np.sqrt(squares.sum() / max(1, len(squares))))
