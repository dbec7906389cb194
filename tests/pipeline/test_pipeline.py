import threading
import time

import cv2
import numpy as np
import pytest

import edge
from edge.measure.degrade import haze
from edge.measure.image_metrics import psnr_db
from edge.pipeline.overlap import overlapped
from edge.sources.demo.flight import DemoFlight
from tests.support import share_found


def test_the_demo_vehicles_are_found_where_they_are(pipeline, flight, scene):
    truth, _ = flight.truth(1)
    assert share_found(truth.xyxy, pipeline(scene).detections.xyxy) > 0.8


def test_a_portrait_frame_gives_boxes_in_its_own_pixels(pipeline, flight, scene):
    truth, _ = flight.truth(1)
    found = pipeline(scene.swapaxes(0, 1)).detections
    assert share_found(truth.xyxy[:, [1, 0, 3, 2]], found.xyxy) > 0.7


def test_a_stream_equals_single_calls_even_from_one_refilled_buffer(pipeline, small_frames):
    def camera():
        buffer = np.empty_like(small_frames[0])
        for image in small_frames:
            buffer[:] = image
            yield buffer

    for result, image in zip(list(pipeline.stream(camera())), small_frames, strict=True):
        assert result.detections.records() == pipeline(image).detections.records()
        assert np.array_equal(result.image(), image)


@pytest.mark.parametrize("shape", [(1, 1, 3), (3, 2000, 3), (97, 33), (64, 64, 1), (50, 70, 4)])
def test_odd_frames_are_taken(shape):
    result = edge.Pipeline(enhance="dehaze", size=64)(np.zeros(shape, np.uint8))
    assert result.annotated().shape == (*shape[:2], 3)


@pytest.mark.parametrize(
    "image",
    [np.zeros((9, 9, 3)), np.zeros((3, 9, 9), np.uint8), np.zeros((0, 9, 3), np.uint8), None],
)
def test_a_wrong_array_is_refused(pipeline, image):
    with pytest.raises(edge.EdgeError, match="frame of"):
        pipeline(image)


def test_classes_confidence_and_the_cap(pipeline, scene):
    everything = pipeline(scene)
    assert not everything.capped and everything.detections.scores.min() >= 0.25
    few = edge.Pipeline(max_detections=3)(scene)
    assert (
        few.record()["capped"] and few.detections.records() == everything.detections[:3].records()
    )
    assert "car" in everything.detections.labels
    assert set(edge.Pipeline(classes="bus, truck")(scene).detections.labels) <= {"bus", "truck"}


def test_dehazing_removes_haze_and_leaves_a_clear_frame_alone(scene):
    dehaze, hazy = edge.Pipeline("ldanet"), haze(scene, 0.4, 220)
    assert psnr_db(dehaze(hazy).image(), scene) > psnr_db(hazy, scene) + 4
    assert psnr_db(dehaze(scene).image(), scene) > 20


def test_the_correction_at_any_size_is_bilinear():
    from edge.pipeline.correction import CorrectedPicture
    from edge.sources.base import ArrayPicture

    rng = np.random.default_rng(0)
    maps = rng.uniform(-0.5, 1.5, (6, 8, 8)).astype(np.float32)
    for height, width in ((5, 3), (700, 901)):
        image = rng.integers(0, 256, (height, width, 3), np.uint8)
        full = np.dstack([cv2.resize(plane, (width, height)) for plane in maps])
        expected = (image * full[..., 2::-1] + 255 * full[..., :2:-1]).clip(0, 255)
        assert np.abs(CorrectedPicture(ArrayPicture(image), maps).bgr() - expected).max() < 0.6


def test_a_gain_does_not_amplify_the_rounding_of_a_reduced_frame():
    from edge.pipeline.correction import CorrectedPicture
    from edge.sources.base import ArrayPicture

    image = np.random.default_rng(0).integers(10, 40, (120, 200, 3), np.uint8)
    maps = np.repeat(np.float32([6, 0]), 3 * 4).reshape(6, 2, 2)
    exact = 6 * cv2.resize(image.astype(np.float32), (100, 60))
    assert np.abs(CorrectedPicture(ArrayPicture(image), maps).bgr((100, 60)) - exact).max() < 0.6


@pytest.mark.parametrize("frame_wh", [(1360, 765), (2704, 1520), (1456, 1088)])
def test_a_frame_just_over_a_halving_is_reduced_as_sharply_as_by_averaging(scene, frame_wh):
    from edge.pipeline.geometry import resize, scaled_to

    frame, size_wh = (
        np.tile(scene, (3, 3, 1))[: frame_wh[1], : frame_wh[0]],
        scaled_to(frame_wh, 640),
    )
    ours, averaged = (
        resize(frame, size_wh),
        cv2.resize(frame, size_wh, interpolation=cv2.INTER_AREA),
    )
    assert cv2.Laplacian(ours, cv2.CV_32F).std() > 0.9 * cv2.Laplacian(averaged, cv2.CV_32F).std()


def test_overlap_keeps_order_and_raises_after_the_good_results():
    def items():
        yield from range(20)
        raise OSError("gone")

    seen = []
    with pytest.raises(OSError, match="gone"):
        for value in overlapped(items(), lambda x: time.sleep(0.003 * (x % 3)) or x, 3):
            seen.append(value)
    assert seen == list(range(20))


def test_overlap_reads_a_bounded_way_ahead_and_stops_when_left():
    read, before = [], threading.active_count()
    results = overlapped((read.append(x) or x for x in range(1000)), abs, 2)
    next(results)
    time.sleep(0.1)
    results.close()
    assert len(read) < 10 and threading.active_count() <= before


@pytest.mark.parametrize(("live", "lanes"), [(False, 8), (True, 2)])
def test_a_file_gets_a_frame_on_each_core_and_a_camera_several_cores_on_each_frame(live, lanes):
    pipeline, source = edge.Pipeline("icsbp"), DemoFlight()
    pipeline.backend.lanes, source.live = 8, live
    assert pipeline.prepare(source).flow.lanes == lanes
