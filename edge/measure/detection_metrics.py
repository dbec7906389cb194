"""Detection accuracy, by the COCO evaluator."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from faster_coco_eval import COCO, COCOeval_faster

from edge.detections import Detections, to_xywh
from edge.errors import InputError
from edge.measure.labels import IGNORED, LabelledImage

EVAL_CONFIDENCE = 0.01
"""Average precision needs the weak detections too."""
EVAL_MAX_DETECTIONS = 500
"""VisDrone's rule for one image."""
SMALL_PX2 = 32 * 32
"""COCO's area of a small object."""


@dataclass(frozen=True)
class DetectionScores:
    """Percentages, each a mean over the classes that have labels."""

    map50: float
    map50_95: float
    small_ap50: float | None
    """For objects under 32x32 pixels of the source image; None if there are none."""
    precision: float
    recall: float
    f1: float
    ap50_by_class: dict[str, float]

    def rows(self) -> list[tuple[str, float | None]]:
        return [
            ("mAP50", self.map50),
            ("mAP50-95", self.map50_95),
            ("AP50, small objects", self.small_ap50),
            ("Precision", self.precision),
            ("Recall", self.recall),
            ("F1", self.f1),
            *((f"AP50, {name}", value) for name, value in self.ap50_by_class.items()),
        ]


class DetectionScorer:
    """Collects the labels and detections of each image, then scores them."""

    def __init__(self, class_names: Sequence[str]) -> None:
        self._class_names = class_names
        self._images: list[dict[str, int]] = []
        self._truth: list[dict[str, Any]] = []
        self._found: list[dict[str, Any]] = []
        self._most_found = 1

    def add(self, labels: LabelledImage, size_wh: tuple[int, int], found: Detections) -> None:
        image_id = len(self._images) + 1
        self._images.append({"id": image_id, "width": size_wh[0], "height": size_wh[1]})
        self._most_found = max(self._most_found, len(found))
        crowd = np.zeros(len(labels.boxes)) if labels.crowd is None else labels.crowd
        real = labels.class_ids != IGNORED
        truth = labels.xyxy_px(size_wh)[real], labels.class_ids[real]
        _append(self._truth, image_id, *truth, iscrowd=crowd[real].astype(int))
        _append(self._found, image_id, found.xyxy, found.class_ids, score=found.scores)

    def scores(self, confidence: float) -> DetectionScores:
        """Precision, recall and F1 count the detections that score `confidence` or more."""
        if not self._truth:
            raise InputError("The data set has no labelled objects. Check its label files.")
        # Indexed by IoU threshold, recall, class and object size; -1 where nothing is labelled.
        curves = self._evaluate(self._found)["precision"][..., -1]
        labelled = np.flatnonzero(curves[0, 0, :, 0] >= 0)
        small = curves[0, :, :, 1]
        confident = [found for found in self._found if found["score"] >= confidence]
        recalls = self._evaluate(confident)["recall"][0, labelled, 0, -1]
        hits = recalls * self._count([t for t in self._truth if not t["iscrowd"]])[labelled]
        precision = 100 * float(np.mean(hits / np.maximum(self._count(confident)[labelled], 1)))
        recall = 100 * float(recalls.mean())
        return DetectionScores(
            map50=100 * float(curves[0, :, labelled, 0].mean()),
            map50_95=100 * float(curves[:, :, labelled, 0].mean()),
            small_ap50=100 * float(small[small >= 0].mean()) if (small >= 0).any() else None,
            precision=precision,
            recall=recall,
            f1=2 * precision * recall / (precision + recall) if recall else 0.0,
            ap50_by_class={
                self._class_names[index]: 100 * float(curves[0, :, index, 0].mean())
                for index in labelled.tolist()
            },
        )

    def _count(self, notes: list[dict[str, Any]]) -> np.ndarray:
        ids = np.array([note["category_id"] for note in notes], int)
        return np.bincount(ids, minlength=len(self._class_names))

    def _evaluate(self, found: list[dict[str, Any]]) -> dict[str, np.ndarray]:
        categories = [{"id": i, "name": name} for i, name in enumerate(self._class_names)]
        truth, results = (
            COCO({"images": self._images, "categories": categories, "annotations": notes})
            for notes in (self._truth, found)
        )
        evaluator = COCOeval_faster(truth, results, "bbox", print_function=lambda *_: None)
        evaluator.params.maxDets = [self._most_found]  # COCO's 100 is too few for aerial scenes.
        evaluator.evaluate()
        evaluator.accumulate()
        return evaluator.eval


def _append(
    notes: list[dict[str, Any]],
    image_id: int,
    xyxy: np.ndarray,
    class_ids: np.ndarray,
    **columns: np.ndarray,
) -> None:
    xywh = to_xywh(xyxy)
    columns |= {"bbox": xywh, "area": xywh[:, 2] * xywh[:, 3], "category_id": class_ids}
    for row in zip(*(column.tolist() for column in columns.values()), strict=True):
        note = dict(zip(columns, row, strict=True))
        notes.append({"id": len(notes) + 1, "image_id": image_id, "iscrowd": 0, **note})
