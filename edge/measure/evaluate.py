"""Accuracy of a whole pipeline on a labelled data set."""

import math
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from edge.errors import InputError
from edge.measure.degrade import bicubic
from edge.measure.detection_metrics import (
    EVAL_CONFIDENCE,
    EVAL_MAX_DETECTIONS,
    DetectionScorer,
    DetectionScores,
)
from edge.measure.image_metrics import psnr_and_ssim
from edge.measure.labels import IGNORED, LabelledSet, load_labels
from edge.measure.pairs import find_pairs, read_pairs
from edge.model.file import Model
from edge.pipeline.detector import settings_for
from edge.pipeline.geometry import size_of
from edge.pipeline.pipeline import Pipeline
from edge.pipeline.result import Result
from edge.pipeline.settings import Settings
from edge.sources.stills import ImageFiles
from edge.sources.unreadable import OnUnreadable

Progress = Callable[[Iterable[Result], int | None, str], Iterable[Result]]


@dataclass(frozen=True)
class ImageScores:
    psnr_db: float
    ssim: float
    input_psnr_db: float
    """What the spoilt images score as they are, or enlarged bicubically."""
    input_ssim: float

    def rows(self) -> list[tuple[str, float | str]]:
        return [
            ("PSNR, dB", self.psnr_db),
            ("SSIM", f"{self.ssim:.4f}"),
            ("PSNR of the input, dB", self.input_psnr_db),
            ("SSIM of the input", f"{self.input_ssim:.4f}"),
        ]


@dataclass(frozen=True)
class EvalReport:
    scores: DetectionScores | ImageScores
    images: int
    data: str
    pipeline: str
    settings: dict[str, Any]


def evaluate(
    model: Model,
    data: Path,
    progress: Progress = lambda results, *_: results,
    on_unreadable: OnUnreadable = None,
    **settings: Any,
) -> EvalReport:
    """`settings` are those of `Pipeline`."""
    asked = settings_for(model, **settings)
    scores: DetectionScores | ImageScores
    if model.description.task == "detect":
        labelled = load_labels(data)
        files = ImageFiles([image.path for image in labelled.images])
        settings["conf"] = min(asked.conf, EVAL_CONFIDENCE)
        with Pipeline(model, **settings) as pipeline:
            results = pipeline.stream(files, on_unreadable=on_unreadable)
            names = model.description.class_names
            scores, count = score_boxes(
                progress(results, files.count, "Images"), labelled, names, asked
            )
    else:
        pairs = find_pairs(data)
        if model.description.task == "dehaze" and None in pairs.values():
            raise InputError(f"{data} holds no image pairs. Give a folder with hazy/ and clear/.")
        with Pipeline(model, **settings) as pipeline:
            scores, count = _score_images(pipeline, pairs, progress, on_unreadable)
    return EvalReport(scores, count, str(data), pipeline.describe(), asdict(asked))


def score_boxes(
    results: Iterable[Result], labelled: LabelledSet, names: tuple[str, ...], asked: Settings
) -> tuple[DetectionScores, int]:
    to_model = _class_map(labelled, names, asked.classes or names)
    scorer, count = DetectionScorer(names), 0
    for result in results:
        labels, count = labelled.images[result.frame], count + 1
        assert result.detections is not None
        mapped = replace(labels, class_ids=to_model[labels.class_ids])
        scorer.add(mapped, result.size_wh, result.detections[:EVAL_MAX_DETECTIONS])
    if not count:
        raise InputError("None of the images can be read. Copy the data set again.")
    return scorer.scores(asked.conf), count


def _class_map(labelled: LabelledSet, names: tuple[str, ...], wanted: Iterable[str]) -> np.ndarray:
    """The model's class for each of the data set's, by name. The last entry keeps IGNORED."""
    used = np.unique(np.concatenate([image.class_ids for image in labelled.images]))
    if labelled.class_names is None and used.max(initial=0) >= len(names):
        raise InputError(
            f"The labels use class {used.max()}, and the model has {len(names)} classes. "
            "List the data set's names in classes.txt, one a line."
        )
    theirs, wanted = labelled.class_names or names, set(wanted)
    unknown = [theirs[index] for index in used if index != IGNORED and theirs[index] not in names]
    if unknown and wanted == set(names):
        raise InputError(
            f"The model does not know the labelled classes {', '.join(unknown[:8])}. "
            f"Pass --classes with those to score, from {', '.join(names)}."
        )
    return np.array(
        [*(names.index(name) if name in wanted else IGNORED for name in theirs), IGNORED]
    )


def _score_images(
    pipeline: Pipeline,
    pairs: dict[Path, Path | None],
    progress: Progress,
    on_unreadable: OnUnreadable,
) -> tuple[ImageScores, int]:
    scale = math.prod(stage.description.scale for stage in pipeline.stages)
    in_flight: deque[tuple[np.ndarray, np.ndarray]] = deque()

    def inputs() -> Iterator[np.ndarray]:
        for spoilt, clear in read_pairs(pairs, on_unreadable, scale):
            in_flight.append((spoilt, clear))
            yield spoilt

    rows = []
    for result in progress(pipeline.stream(inputs()), len(pairs), "Images"):
        spoilt, clear = in_flight.popleft()
        images = result.picture.bgr(), bicubic(spoilt, size_of(clear)) if scale > 1 else spoilt
        rows.append([score for image in images for score in psnr_and_ssim(image, clear, scale)])
    return ImageScores(*np.mean(rows, axis=0).tolist()), len(rows)
