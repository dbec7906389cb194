"""Whether a runner's outputs are those of its reference."""

from collections.abc import Sequence

import numpy as np

from edge.backends.base import Job, Outputs
from edge.detections import Detections
from edge.measure.agreement import class_iou
from edge.measure.image_metrics import psnr_db

LEAST_MATCHED = {"fp32": 0.98, "fp16": 0.95, "int8": 0.8}
LEAST_PSNR_DB = {"fp32": 45.0, "fp16": 40.0, "int8": 30.0}
COMPARED = 50
"""The best candidates of each image, whatever they score, so that an empty scene tests too."""
LEAST_IOU = 0.6
SCORE_RTOL, SCORE_ATOL = 0.25, 0.02


def compare(job: Job, found: Sequence[Outputs], expected: Sequence[Outputs]) -> tuple[bool, str]:
    """Whether they agree as closely as the job's precision allows, and the figure in words."""
    if job.model.description.task == "detect":
        # Both ways, since an engine can invent objects as well as lose them.
        share = min(_matched_share(found, expected), _matched_share(expected, found))
        least = LEAST_MATCHED[job.precision]
        return share >= least, f"{share:.0%} of the best boxes match ({least:.0%} must)"
    worst_db = min(
        psnr_db(_levels(ours), _levels(theirs))
        for (ours,), (theirs,) in zip(found, expected, strict=True)
    )
    least_db = LEAST_PSNR_DB[job.precision]
    return worst_db >= least_db, f"PSNR {worst_db:.0f} dB ({least_db:.0f} at least)"


def _matched_share(sought: Sequence[Outputs], offered: Sequence[Outputs]) -> float:
    """How much of the score of the best in `sought` is found again. Ties may swap their order."""
    matched, weights = [], []
    for one, other in zip(_by_image(sought), _by_image(offered), strict=True):
        best = one[:COMPARED]
        close = np.isclose(other.scores, best.scores[:, None], SCORE_RTOL, SCORE_ATOL)
        matched.append((close & (class_iou(best, other) >= LEAST_IOU)).any(axis=1))
        weights.append(np.maximum(best.scores, 1e-6))
    return float(np.average(np.concatenate(matched), weights=np.concatenate(weights)))


def _by_image(batches: Sequence[Outputs]) -> list[Detections]:
    images = (image for outputs in batches for image in zip(*outputs, strict=True))
    found = (Detections(boxes, scores, classes, ()) for boxes, scores, classes in images)
    return [each[np.argsort(-each.scores, kind="stable")] for each in found]


def _levels(output: np.ndarray) -> np.ndarray:
    """An image as it is. For a correction, what it makes of a dark and of a bright grey."""
    if output.dtype == np.uint8:
        return output
    gain, offset = np.split(output, 2, axis=1)
    return 255 * np.stack([gain * grey + offset for grey in (0.5, 0.8)])
