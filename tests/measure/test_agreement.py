from dataclasses import replace

import numpy as np
import pytest

from edge.measure import agreement
from edge.measure.agreement import box_iou, expected_scores, squared_drifts
from tests.support import detections

LARGE, SMALL = (
    [[100 * n, 0, 100 * n + 50, 50] for n in range(2)],
    [[0, 90, 9, 99], [20, 90, 29, 99]],
)
SURE = detections(LARGE + SMALL, [1, 1, 1, 1])


def scores(found, reference=SURE):
    figures = expected_scores([found], [reference], [32 * 32], 0.25)
    return figures.map50, figures.small_ap50, figures.recall


def test_iou():
    boxes = np.float32([[0, 0, 2, 2], [1, 0, 3, 2], [5, 5, 5, 5]])
    assert box_iou(boxes[:1], boxes)[0] == pytest.approx([1, 1 / 3, 0])
    assert box_iou(boxes[:0], boxes).shape == (0, 3)


@pytest.mark.parametrize(
    ("found", "expected"),
    [
        (SURE, (100, 100, 100)),
        (SURE[:0], (0, 0, 0)),
        (SURE[:2], (50, 0, 50)),
        (SURE[np.array([0, 1, 2, 3, 3])], (100, 100, 100)),
        (replace(SURE, scores=SURE.scores / 5), (100, 100, 0)),
        (replace(SURE, xyxy=SURE.xyxy + 4), (50, 0, 50)),
        (replace(SURE, class_ids=SURE.class_ids + 1), (0, 0, 0)),
        (detections([[500, 500, 600, 600], *LARGE, *SMALL]), (25 * 163 / 60, 100, 100)),
    ],
)
def test_a_sure_reference_is_as_good_as_labels(found, expected, monkeypatch):
    monkeypatch.setattr(agreement, "SOLID_CLASS", 1)
    assert scores(found) == pytest.approx(expected)


def test_a_couple_of_small_objects_give_no_figure():
    assert scores(SURE[:2])[1] is None


def test_a_doubtful_box_costs_less_than_a_sure_one():
    reference = detections(LARGE + SMALL, [0.9, 0.9, 0.9, 0.1])
    whole = scores(reference, reference)[0]
    assert whole - scores(reference[:3], reference)[0] < 4
    assert whole - scores(reference[1:], reference)[0] > 25


def test_drift_ignores_order_and_counts_losses_on_either_side():
    reference = detections(LARGE, [0.8, 0.5])
    assert not squared_drifts(reference, reference[::-1]).any()
    for pair in ((reference, reference[:1]), (reference[:1], reference)):
        assert squared_drifts(*pair).sum() == pytest.approx(0.25)
    assert squared_drifts(reference, reference[:0]) == pytest.approx([0.64, 0.25])
