"""From a detector's overlapping candidates to one box an object."""

import cv2
import numpy as np

from edge.detections import Detections, to_xywh


def suppress(candidates: Detections, iou: float) -> Detections:
    """The best box of each overlapping group in a class, best first."""
    xywh = to_xywh(candidates.xyxy).astype(np.float64)
    visible = (xywh[:, 2:] > 0).all(axis=1)  # A box that lay in the padding is clipped to a line.
    kept = [np.empty(0, int)]
    # The work is quadratic, so a call for each class costs less than one call for them all.
    for class_id in np.bincount(candidates.class_ids).nonzero()[0]:
        rows = np.flatnonzero(visible & (candidates.class_ids == class_id))
        best = cv2.dnn.NMSBoxes(xywh[rows], candidates.scores[rows], 0.0, iou)  # type: ignore[arg-type]
        kept.append(rows[np.asarray(best, int)])
    rows = np.concatenate(kept)
    return candidates[rows[np.argsort(-candidates.scores[rows], kind="stable")]]
