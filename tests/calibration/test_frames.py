import tracemalloc

import cv2
import numpy as np
import pytest

import edge
from calibration import frames
from calibration.calibrate import calibrate
from calibration.frames import CalibrationFrames
from edge.errors import InputError
from tests.calibration import toys
from tests.support import write_video


def choose(data, most, folder, model="uav-det", size=64):
    return CalibrationFrames(data, most, edge.Pipeline(model, size=size).stages[0], size, folder)


@pytest.mark.parametrize("model", ["uav-det", "ldanet", "deblurnet"])
def test_calibration_feeds_what_the_runtime_feeds(here, scene, monkeypatch, model):
    cv2.imwrite("a.png", scene[:701, :1111])
    pipeline, fed = edge.Pipeline(model, size=416), []
    load = pipeline.backend.load

    def spy(job, lanes):
        runner = load(job, lanes)
        return lambda images: fed.append(images) or runner(images)

    monkeypatch.setattr(pipeline.backend, "load", spy)
    list(pipeline.stream("a.png"))
    chosen = choose(["a.png"] * 4, 4, here, model, 416)
    assert np.array_equal(fed[0], next(chosen.network_inputs(chosen.for_ranges)))


def test_a_long_hover_does_not_crowd_out_the_rest_of_a_flight(here, small_frames):
    others = [np.full_like(small_frames[0], level) for level in (10, 60, 180, 250)]
    video = write_video(here / "a.mp4", [small_frames[0]] * 14 + others + [small_frames[0]] * 14)
    chosen = choose([video], 8, here)
    names = [sample.name for sample in chosen.samples]
    assert len(names) == len(list(here.glob("*.npy"))) == 8
    assert {f"a.mp4 at {index / 25:.2f} s" for index in range(14, 18)} <= set(names)
    assert len(chosen.checks) == 2 and not set(chosen.checks) & set(chosen.for_ranges)


def test_a_short_source_is_heard_beside_a_long_one(here, clip):
    cv2.imwrite("night.png", np.zeros((90, 160, 3), np.uint8))
    assert "night.png" in [sample.name for sample in choose([clip, "night.png"], 4, here).samples]


def test_too_few_frames_are_refused(here, cells):
    with pytest.raises(InputError, match="gave 1 frames"):
        choose([cells / "0.png"], 16, here)


def test_ten_times_the_frames_take_no_more_memory(here, monkeypatch):
    monkeypatch.setattr(frames, "MOST_CHECKS", 4)
    images = [np.random.default_rng(n).integers(0, 256, (128, 128, 3), "B") for n in range(160)]
    video, model, peaks = write_video(here / "a.mp4", images), toys.chain(here / "a.onnx"), []
    for count in (16, 160):
        tracemalloc.start()
        assert calibrate(model, [video], here / f"{count}.onnx", frames=count).frames == count
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[1] - peaks[0] < 144 * images[0].nbytes / 4
