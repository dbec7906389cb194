"""How closely one model's results follow those of a reference, where there are no labels."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from edge.detections import Detections

MATCHED_IOU = 0.5
COMPARED = 200
"""The best candidates of a frame, whose drift is measured."""
SOLID_CLASS = 10
"""A class with fewer objects than this counts for less in a mean, since its AP is mostly luck."""


def box_iou(one: np.ndarray, other: np.ndarray) -> np.ndarray:
    """(n, m), from the corners of n and of m boxes."""
    low = np.maximum(one[:, None, :2], other[:, :2])
    shared = np.maximum(np.minimum(one[:, None, 2:], other[:, 2:]) - low, 0).prod(2)
    return shared / np.maximum(box_areas(one)[:, None] + box_areas(other) - shared, 1e-9)


def box_areas(xyxy: np.ndarray) -> np.ndarray:
    return (xyxy[:, 2:] - xyxy[:, :2]).prod(1)


def class_iou(one: Detections, other: Detections) -> np.ndarray:
    """The same, with 0 between boxes of different classes."""
    return box_iou(one.xyxy, other.xyxy) * (one.class_ids[:, None] == other.class_ids)


def squared_drifts(one: Detections, other: Detections) -> np.ndarray:
    """How far each of the best candidates on either side lies from its twin, in units of score.

    A shifted box costs the share of its score that no longer overlaps, and a lost box all of it.
    """
    squares = []
    for sought, offered in ((one[:COMPARED], other), (other[:COMPARED], one)):
        scores = sought.scores[:, None]
        shifts = scores * (1 - box_iou(sought.xyxy, offered.xyxy))
        nearest = (shifts**2 + (scores - offered.scores) ** 2).min(1, initial=1)
        squares.append(np.minimum(nearest, sought.scores**2))
    return np.concatenate(squares)


@dataclass(frozen=True)
class ExpectedScores:
    """Percentages, as in `DetectionScores`."""

    map50: float
    small_ap50: float | None
    """None if there are too few small objects to tell."""
    recall: float


def expected_scores(
    found: Sequence[Detections],
    reference: Sequence[Detections],
    small_px2: Sequence[float],
    confidence: float,
) -> ExpectedScores:
    """What `found` would score if each reference box were real with the chance that it scores.

    Taking the reference for the truth would count every doubtful box that crosses a threshold as
    an error. This way the gap to the reference's own figures estimates a loss on real labels.
    Frames list their boxes best first. `small_px2` has, for each, the area of a small object.
    """
    claims, objects = [], []
    for ours, theirs, limit_px2 in zip(found, reference, small_px2, strict=True):
        # A box that nearly repeats a better one is seldom an object, and falls either way.
        repeats = np.tril(class_iou(theirs, theirs), -1).max(1, initial=0) / MATCHED_IOU
        odds = theirs.scores * np.maximum(1 - repeats, 0)
        small, small_objects = (box_areas(boxes.xyxy) < limit_px2 for boxes in (ours, theirs))
        chances = np.zeros(len(ours))
        if len(theirs):
            overlaps, in_class = box_iou(ours.xyxy, theirs.xyxy), class_iou(ours, theirs)
            matched = in_class.max(1) >= MATCHED_IOU
            twins = np.where(matched, in_class.argmax(1), overlaps.argmax(1))
            first = np.flatnonzero(matched)[np.unique(twins[matched], return_index=True)[1]]
            chances[first], small[matched] = odds[twins[first]], small_objects[twins[matched]]
            # Another class may be the right one, as far as the reference doubted its own.
            renamed = ~matched & (overlaps.max(1) >= MATCHED_IOU)
            chances[renamed] = np.min([odds[twins], 1 - odds[twins], ours.scores], 0)[renamed]
        claims.append(np.column_stack([ours.class_ids, small, chances, ours.scores]))
        objects.append(np.column_stack([theirs.class_ids, small_objects, odds]))
    claimed, real = np.concatenate(claims), np.concatenate(objects)
    claimed = claimed[np.argsort(-claimed[:, 3], kind="stable")]
    every = _class_means(claimed, real, confidence) or (0.0, 0.0)
    claimed, real = claimed[claimed[:, 1] > 0], real[real[:, 1] > 0]
    only_small = real[:, 2].sum() >= SOLID_CLASS and _class_means(claimed, real, confidence)
    return ExpectedScores(every[0], only_small[0] if only_small else None, every[1])


def _class_means(
    claimed: np.ndarray, real: np.ndarray, confidence: float
) -> tuple[float, float] | None:
    """Average precision and recall."""
    rows, weights = [], []
    for class_id in np.unique(real[real[:, 2] > 0, 0]):
        count = real[real[:, 0] == class_id, 2].sum()
        chances, scores = claimed[claimed[:, 0] == class_id, 2:].T
        precisions = (chances.cumsum() - chances + 1) / np.arange(1, len(chances) + 1)
        rows.append([chances @ precisions / count, chances[scores >= confidence].sum() / count])
        weights.append(min(count, SOLID_CLASS))
    return tuple((100 * np.average(rows, 0, weights)).tolist()) if rows else None
