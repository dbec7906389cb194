"""What a quantised model loses: on labels where there are some, else by agreement."""

import math
from abc import ABC, abstractmethod
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np

from calibration.comparison import CPU, Answer, Comparison, squared_changes
from edge.errors import InputError
from edge.measure.agreement import expected_scores
from edge.measure.detection_metrics import SMALL_PX2
from edge.measure.evaluate import evaluate
from edge.model.file import Model

FIGURES = {
    "map50": "mAP50",
    "small_ap50": "AP50, small objects",
    "recall": "Recall",
    "psnr_db": "PSNR in dB",
}
USUAL_PSNR_DB = 32.0
"""Taken for an enhancer whose file does not say how good it is."""

Figures = dict[str, float]


class Judge(ABC):
    method: str
    images: int
    exact: Figures
    """Those of the float model."""

    @abstractmethod
    def figures(self, model: Model, backend: str = CPU) -> Figures: ...

    def drops(self, model: Model, backend: str = CPU) -> Figures:
        figures = self.figures(model, backend)
        return {name: value - figures.get(name, 0) for name, value in self.exact.items()}


class ByLabels(Judge):
    method = "labels"

    def __init__(self, exact: Model, data: Path, **settings: Any) -> None:
        self._data, self._settings = data, settings
        self.exact = self.figures(exact)
        if self.exact.get("map50") == 0:
            raise InputError(
                f"The float model finds none of the objects in {data}, so no loss would show. "
                "Check the labels and their classes."
            )

    def figures(self, model: Model, backend: str = CPU) -> Figures:
        precision = "int8" if model.has_int8 else "fp32"
        report = evaluate(model, self._data, backend=backend, precision=precision, **self._settings)
        self.images = report.images
        return _gated(report.scores)


class ByAgreement(Judge):
    method = "agreement"

    def __init__(self, exact: Model, held_out: Comparison, confidence: float) -> None:
        self._held_out, self._confidence, self.images = held_out, confidence, len(held_out.images)
        self._detects = exact.description.task == "detect"
        self._psnr_db = exact.description.accuracy.get("held_out", {}).get("psnr_db", USUAL_PSNR_DB)
        if self._detects and not any((x.scores >= confidence).any() for x in held_out.exact):
            raise InputError(
                f"The model sees nothing in the held-out frames at a score of {confidence}, so no "
                "loss would show. Give frames that show its objects, or lower --conf."
            )
        self.exact = self._expected(held_out.exact)

    def figures(self, model: Model, backend: str = CPU) -> Figures:
        return self._expected(self._held_out.answers(model, backend))

    def _expected(self, answers: list[Answer]) -> Figures:
        held = self._held_out
        if self._detects:
            small_px2 = [
                SMALL_PX2 * math.prod(image.shape[:2]) / sample.source_px2
                for sample, image in zip(held.samples, held.images, strict=True)
            ]
            return _gated(expected_scores(answers, held.exact, small_px2, self._confidence))
        # Rounding errors are unrelated to the network's own, so their squares add up.
        own = 255**2 / 10 ** (self._psnr_db / 10)
        added = np.concatenate(list(map(squared_changes, held.exact, answers)))
        return {"psnr_db": float(np.mean(10 * np.log10(255**2 / (own + added))))}


def _gated(scores: Any) -> Figures:
    return {k: value for k, value in asdict(scores).items() if k in FIGURES and value is not None}
