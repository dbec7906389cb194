"""Crowds, long streams, and frames that enhancers are known to spoil."""

import gc
import weakref
from dataclasses import replace

import cv2
import numpy as np
import pytest

import edge
from edge.measure.degrade import haze
from edge.model.file import bundled_models, load_model
from edge.pipeline.suppress import suppress
from tests.doubles import models
from tests.support import detections, share_found


@pytest.mark.parametrize(("cap", "count"), [({}, 800), ({"max_detections": 500}, 500)])
def test_a_crowd_does_not_stop_at_300_and_a_cap_that_cuts_it_says_so(cap, count):
    frame = np.zeros((800, 800, 3), np.uint8)
    frame[:64] = 200
    result = edge.Pipeline(models.detector(), backend="onnxruntime", size=800, **cap)(frame)
    assert (len(result.detections), result.capped) == (count, bool(cap))


def test_a_class_without_a_name_is_refused(scene):
    model = load_model("uav-det")
    model = replace(model, description=replace(model.description, class_names=("only",)))
    with pytest.raises(edge.EdgeError, match="--names"):
        edge.Pipeline(model, backend="onnxruntime")(scene)


def test_a_small_object_within_a_large_ones_box_and_close_neighbours_are_all_kept():
    boxes = [[0, 0, 100, 100], [10, 10, 30, 30], [70, 0, 170, 100]]
    assert len(suppress(detections(boxes), 0.5)) == 3


def test_a_stream_keeps_none_of_its_old_results(small_frames):
    with edge.Pipeline(size=96, track=True, backend="onnxruntime") as pipeline:
        results = pipeline.stream(small_frames * 3)
        pictures = [weakref.ref(next(results).picture) for _ in range(30)]
        gc.collect()
        assert not any(picture() for picture in pictures[:20])


def test_the_cameras_motion_is_timed_apart_from_tracking(small_frames):
    with edge.Pipeline(size=96, track=True, backend="onnxruntime") as pipeline:
        *_, last = pipeline.stream(small_frames[:3])
    assert last.stages_ms["motion"] > 0 and last.stages_ms["track"] > 0


def test_automatic_enhancement_wins_back_vehicles_that_haze_hid_and_changes_nothing_without_it(
    pipeline, flight, scene
):
    truth, hazy = flight.truth(1)[0].xyxy, haze(scene, 0.05, 220)
    with edge.Pipeline(enhance="auto", backend="onnxruntime") as auto:
        helped, clear = auto(hazy), auto(scene)
    unaided = share_found(truth, pipeline(hazy).detections.xyxy)
    assert "dehaze" in helped.enhanced and share_found(truth, helped.detections.xyxy) > unaided
    assert not clear.enhanced and np.array_equal(clear.image(), scene)


def checkerboard_levels(image):
    """How much of a pattern that repeats every two pixels it holds, in its worst patch of 16."""
    grey = image.mean(2, dtype=np.float32)
    rows, columns = (1 - 2 * (index % 2) for index in np.indices(grey.shape))
    signs = rows, columns, rows * columns
    return max(np.abs(cv2.blur(grey * sign, (16, 16))[8:-8, 8:-8]).max() for sign in signs)


@pytest.mark.parametrize("name", sorted(bundled_models().keys() - {"uav-det"}))
def test_no_enhancer_draws_a_checkerboard_on_a_dark_a_flat_or_a_sharp_frame(name, scene):
    sharp = scene[300:364, 600:696]
    with edge.Pipeline(name, backend="onnxruntime") as enhance:
        for frame in (sharp // 16, np.full_like(sharp, 90), sharp):
            made = enhance(frame).image()
            assert checkerboard_levels(made) < 2 * checkerboard_levels(frame) + 2


def test_the_detectors_file_leaves_choosing_and_suppression_to_whoever_runs_it():
    kinds = {node.op_type for node in load_model("uav-det").onnx.graph.node}
    assert "Conv" in kinds and not kinds & {"TopK", "NonMaxSuppression"}
