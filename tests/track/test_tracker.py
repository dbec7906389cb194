import itertools

import numpy as np
import pytest

from edge.track.pairing import best_pairs
from edge.track.tracker import Tracker
from tests.support import detections

SIZE_WH, STEADY = (1920, 1080), np.eye(3)


def box(x, y=500, side=20):
    return [x, y, x + side, y + side]


def follow(frames, rate_hz=25, motion=STEADY):
    tracker = Tracker(conf=0.25)
    return [tracker(found, i / rate_hz, SIZE_WH, motion) for i, found in enumerate(frames)]


def ids(results):
    return [result.track_ids.tolist() for result in results]


def test_empty_frames_give_empty_results():
    assert ids(follow([detections([])] * 2)) == [[], []]


def test_a_box_is_kept_at_once_and_gets_an_id_on_its_second_sighting():
    first, second = follow([detections([box(100)])] * 2)
    assert "track" not in first.records()[0] and second.records()[0]["track"] == 1


def test_tiny_boxes_that_never_overlap_stay_on_their_tracks():
    frames = [detections([box(100 + 7 * i, 500, 5), box(900 - 7 * i, 530, 5)]) for i in range(90)]
    assert ids(follow(frames))[1:] == [[1, 2]] * 89


def test_objects_that_cross_keep_their_ids():
    frames = [detections([box(100 + 4 * i), box(300 - 4 * i, 503)]) for i in range(50)]
    assert ids(follow(frames))[-1] == [1, 2]


def test_dropped_frames_are_bridged_by_their_timestamps():
    tracker = Tracker(0.25)
    for index in [*range(15), 30]:
        x = 100 + 6 * index
        # The second stands where a tracker that counts frames would look for the first.
        found = detections([box(x), box(190)] if index == 30 else [box(x)])
        result = tracker(found, index / 25, SIZE_WH, STEADY)
    assert result.track_ids.tolist() == [1, 0]


@pytest.mark.parametrize(("hidden_frames", "last_id"), [(40, 1), (60, 2)])
def test_a_hidden_object_is_awaited_for_two_seconds(hidden_frames, last_id):
    seen = [detections([box(100)])] * 10
    assert ids(follow(seen + [detections([])] * hidden_frames + seen))[-1] == [last_id]


def test_a_weak_box_continues_a_track_but_is_otherwise_left_out():
    strong, weak = detections([box(100)]), detections([box(100), box(600)], [0.15, 0.15])
    assert ids(follow([strong, strong, weak, weak])) == [[0], [1], [1], [1]]


def test_the_class_is_a_vote_over_the_tracks_life():
    frames = [detections([box(100)], class_ids=[c]) for c in (0, 0, 0, 1, 1, 1, 1)]
    assert [result.labels[0] for result in follow(frames)][3:] == ["car", "car", "car", "bus"]


def test_one_object_under_two_classes_is_one_track():
    found = detections([box(100), box(101)], [0.9, 0.5], [0, 1])
    assert ids(follow([found] * 4))[-1] == [1, 0]


def test_a_pan_of_one_parking_space_a_frame_needs_the_cameras_motion():
    frames = [detections([box(40 * (i + k)) for k in range(5)]) for i in range(6)]
    pan = np.array([[1, 0, 40], [0, 1, 0], [0, 0, 1.0]])
    assert ids(follow(frames, motion=pan))[1:] == [[1, 2, 3, 4, 5]] * 5
    assert ids(follow(frames))[-1] != ids(follow(frames))[1]


def test_a_row_that_comes_in_at_the_edge_gets_an_id_each():
    pan, ids_of = np.array([[1, 0, 36], [0, 1, 0], [0, 0, 1.0]]), {}
    tracker = Tracker(0.25)
    for index in range(30):
        rights = {car: 36 * index - 50 * car for car in range(12) if 36 * index - 50 * car > 20}
        found = detections([[max(right - 80, 0), 500, right, 580] for right in rights.values()])
        for car, track in zip(
            rights, tracker(found, index / 12, SIZE_WH, pan).track_ids, strict=True
        ):
            ids_of.setdefault(car, set()).update({track} - {0})
    assert list(ids_of.values()) == [{car + 1} for car in range(12)]


def test_dead_tracks_are_forgotten():
    tracker = Tracker(0.25)
    for index in range(400):
        found = detections([box(100 * (index // 4 % 15), 100 * row) for row in range(5)])
        result = tracker(found, index / 10, SIZE_WH, STEADY)
    assert result.track_ids.max() == 500 and len(tracker._tracks.ids) <= 35


@pytest.mark.parametrize("seed", range(20))
def test_pairing_gains_as_much_as_trying_every_way(seed):
    gains = np.random.default_rng(seed).normal(-0.3, 1, (4, 6))
    rows, columns = best_pairs(*np.indices(gains.shape).reshape(2, -1), gains.ravel())
    best = max(gains[range(4), way].clip(0).sum() for way in itertools.permutations(range(6), 4))
    assert len(set(rows)) == len(set(columns)) == len(rows)
    assert gains[rows, columns].sum() == pytest.approx(best)
