import numpy as np
import pytest

from edge.pipeline.geometry import Fit, resize
from edge.pipeline.suppress import suppress
from edge.pipeline.views import Views
from tests.support import detections


@pytest.mark.parametrize(
    ("frame", "content", "canvas"),
    [
        ((1920, 1080), (640, 360), (640, 384)),
        ((1080, 1920), (360, 640), (384, 640)),
        ((100, 100), (640, 640), (640, 640)),
        ((9000, 2), (640, 1), (640, 32)),
    ],
)
def test_padding_goes_only_up_to_the_stride(frame, content, canvas):
    assert Fit.to_long_side(frame, 640, 32) == Fit(frame, content, canvas)


def test_a_painted_box_comes_back_to_its_place():
    rng = np.random.default_rng(0)
    for _ in range(30):
        width, height = rng.integers(200, 2500, 2).tolist()
        box = np.array([width // 5, height // 4, width // 2, height // 2])
        image = np.zeros((height, width, 3), np.uint8)
        image[box[1] : box[3], box[0] : box[2]] = 255
        fit = Fit.to_long_side((width, height), 640, 32).within((640, 384))
        rows, columns = np.nonzero(fit.pad(resize(image, fit.content_wh))[..., 0] > 127)
        seen = np.array([[columns.min(), rows.min(), columns.max() + 1, rows.max() + 1]])
        assert np.abs(fit.to_frame(seen) - box).max() <= max(1, width / fit.content_wh[0])


def test_shrinking_keeps_a_speck_wherever_it_lies():
    for x in range(600, 612):
        image = np.zeros((720, 1280, 3), np.uint8)
        image[:, x : x + 2] = 255
        assert resize(image, (200, 112)).max() > 20


@pytest.mark.parametrize(
    ("boxes", "class_ids", "kept"),
    [
        ([], [], []),
        ([[0, 0, 10, 10], [1, 0, 11, 10]], [0, 0], [1]),
        ([[0, 0, 10, 10], [1, 0, 11, 10]], [0, 1], [1, 0]),
        ([[0, 0, 10, 10], [6, 0, 16, 10]], [0, 0], [1, 0]),
        ([[0, 0, 10, 10], [0, 52, 10, 60]], [0, 0], [0]),  # The second lies in the padding.
    ],
)
def test_suppression(boxes, class_ids, kept):
    candidates = detections(boxes, [0.5, 0.8][: len(boxes)], class_ids)
    found = suppress(Views(Fit((128, 100), (64, 50), (64, 64))).merge([candidates]), 0.5)
    assert found.xyxy.tolist() == (2 * candidates.xyxy[kept]).tolist()


@pytest.mark.parametrize("most", [1, 7, 60, 5000])
def test_a_cap_on_suppression_only_cuts_the_list_short(most):
    rng = np.random.default_rng(0)
    corners = rng.integers(0, 12, (3000, 2)) * 40 + rng.normal(0, 1, (3000, 2))
    # Each object's boxes score alike, so that the best few candidates hold too few objects.
    scores = 0.1 + corners[:, 0] / 600
    candidates = detections(np.hstack([corners, corners + 20]), scores, [0, 1] * 1500)
    whole = suppress(candidates, 0.5)
    assert 280 < len(whole) < 330
    assert np.array_equal(suppress(candidates, 0.5, most).xyxy, whole.xyxy[:most])
