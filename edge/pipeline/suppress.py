"""From a detector's overlapping candidates to one box an object."""

import cv2
import numpy as np

from edge.detections import Detections, to_xywh

CANDIDATES_AN_OBJECT = 4
"""A first guess. Too low a one only costs another round."""


def suppress(candidates: Detections, iou: float, most: int | None = None) -> Detections:
    """The best box of each overlapping group in a class, best first, and no more than `most`."""
    xywh = to_xywh(candidates.xyxy).astype(np.float64)
    order = np.argsort(-candidates.scores, kind="stable")
    # A box that lay in the padding is clipped to a line.
    order = order[(xywh[order, 2] > 0) & (xywh[order, 3] > 0)]
    # The work is quadratic, and no box's fate depends on a worse one, so the worst may wait.
    count = len(order) if most is None else CANDIDATES_AN_OBJECT * most
    while True:
        rows = order[:count]
        kept = _survivors(xywh[rows], candidates.scores[rows], candidates.class_ids[rows], iou)
        if most is None or count >= len(order) or len(kept) >= most:
            return candidates[rows[kept[:most]]]
        count *= 2


def _survivors(
    xywh: np.ndarray, scores: np.ndarray, class_ids: np.ndarray, iou: float
) -> np.ndarray:
    kept = np.zeros(len(scores), bool)
    # A call for each class costs less than one call for them all.
    for class_id in np.bincount(class_ids).nonzero()[0]:
        rows = (class_ids == class_id).nonzero()[0]
        best = cv2.dnn.NMSBoxes(xywh[rows], scores[rows], 0.0, iou)  # type: ignore[arg-type]
        kept[rows[np.asarray(best, int)]] = True
    return kept.nonzero()[0]
