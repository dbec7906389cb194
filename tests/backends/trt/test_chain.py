"""Whole frames on the doubles' GPU, against the CPU's path."""

import itertools
from contextlib import nullcontext
from dataclasses import replace

import cv2
import numpy as np
import pytest

from edge.model.file import save_model
from edge.pipeline import enhancement, governor, links
from edge.pipeline.detector import Detector
from edge.pipeline.pipeline import Pipeline
from edge.sources.opening import open_source
from edge.sources.stills import Arrays
from edge.sources.video import VideoPicture
from tests.doubles import models, tensorrt
from tests.doubles.cuda import FakeCuda
from tests.doubles.models import noise
from tests.support import uav_edge, write_video

DETECTOR = models.detector()


@pytest.fixture(autouse=True)
def small_enhancers(quick_rig, here, monkeypatch):
    for name, model in {
        "dehaze": models.corrector(),
        "deblur": models.sharpener(max_side_px=96),
        "patches": models.sharpener(),
        "upscale": models.sharpener("upscale", 2),
    }.items():
        save_model(model, here / name)
        if name in enhancement.BUNDLED_ENHANCERS:
            monkeypatch.setitem(enhancement.BUNDLED_ENHANCERS, name, name)


def texture(width, height, seed=0):
    """Steep enough that a slip of one pixel costs tens of levels."""
    return cv2.resize(noise(seed, (height // 5, width // 5, 3)), (width, height))


def assert_alike(ours, theirs):
    """The CPU rounds after each operation, and the glue once."""
    assert ours.shape == theirs.shape
    errors = np.abs(ours.astype(int) - theirs)
    assert errors.max() <= 8 and errors.mean() < 1


def shown_to_detectors(monkeypatch):
    """What the detector was fed on the GPU, and on the CPU."""
    on_gpu, on_cpu = [], []
    plain_session, run_all = tensorrt.plain_session, Detector.run_all

    def spying_session(model):
        run = (session := plain_session(model)).run
        if len(session.get_outputs()) == 3:
            session.run = lambda _, feed: on_gpu.extend(feed["images"].copy()) or run(None, feed)
        return session

    def spying_run(stage, batches, *rest):
        # As they are handed over, since the cores take tiles in any order.
        batches = [batch.copy() for batch in batches]
        if not stage.backend.fixed_shapes:
            on_cpu.extend(itertools.chain(*batches))
        return run_all(stage, iter(batches), *rest)

    monkeypatch.setattr(tensorrt, "plain_session", spying_session)
    monkeypatch.setattr(Detector, "run_all", spying_run)
    return on_gpu, on_cpu


@pytest.mark.parametrize(
    ("settings", "frame_wh"),
    [
        ({}, (64, 32)),
        ({}, (301, 171)),
        ({}, (25, 45)),
        ({"tile": True}, (150, 90)),
        ({"tile": True}, (330, 200)),  # More tiles than a batch holds.
        ({"enhance": "dehaze"}, (301, 171)),
        ({"enhance": "deblur"}, (75, 45)),
        ({"enhance": "dehaze,deblur"}, (200, 110)),
        ({"enhance": "dehaze,deblur", "tile": True}, (200, 110)),
        ({"enhance": "deblur,dehaze"}, (200, 110)),
        ({"enhance": "patches", "size": 600}, (803, 411)),
        ({"enhance": "dehaze,deblur,upscale", "size": 128}, (70, 50)),
        ({"enhance": "upscale,patches", "size": 800}, (400, 70)),
    ],
)
def test_chain_shows_the_detector_what_the_cpu_does(quick_rig, monkeypatch, settings, frame_wh):
    on_gpu, on_cpu = shown_to_detectors(monkeypatch)
    settings, frame = {"size": 64, "conf": 0.001} | settings, texture(*frame_wh)
    with (
        Pipeline(DETECTOR, backend="tensorrt", precision="fp16", **settings) as gpu,
        Pipeline(DETECTOR, backend="onnxruntime", precision="fp32", **settings) as cpu,
    ):
        gpu(texture(*frame_wh, seed=1))
        on_gpu.clear(), quick_rig.cuda.events.clear()
        ours, theirs = gpu(frame), cpu(frame)
        assert quick_rig.cuda.events == ["launch graph"]
        assert len(on_gpu) >= len(on_cpu) > 0
        for canvas, expected in zip(on_gpu, on_cpu, strict=False):
            assert_alike(canvas, expected)
        gpu(texture(*frame_wh, seed=2))  # Must not change the result that is kept.
    assert ours.enhanced == theirs.enhanced and len(ours.detections) == len(theirs.detections) > 0
    assert np.allclose(ours.detections.scores, theirs.detections.scores, atol=0.01)
    assert_alike(ours.image(), theirs.image())
    assert ours.picture.size_wh == theirs.picture.size_wh and not quick_rig.cuda.memory


@pytest.mark.parametrize("scale", [1, 2])
@pytest.mark.parametrize("backend", ["tensorrt", "onnxruntime"])
def test_a_tile_on_which_a_network_breaks_down_stays_as_it_came(here, monkeypatch, backend, scale):
    on_gpu, on_cpu = shown_to_detectors(monkeypatch)
    save_model(models.breaker("upscale" if scale > 1 else "deblur", scale), here / "breaker")
    frame = np.full((64, 704, 3), 100, np.uint8)
    frame[:, :320] += 4 * (np.indices((64, 320)).sum(0) % 2).astype(np.uint8)[..., None]
    settings = {"enhance": "breaker", "size": 704 * scale, "precision": "fp32"}
    with Pipeline(DETECTOR, backend=backend, **settings) as pipeline:
        result = pipeline(frame)
    assert ("gpu" in result.stages_ms) == (backend == "tensorrt")
    plain, left = cv2.resize(frame, None, fx=scale, fy=scale), slice(320 * scale)
    for image in (result.image(), (on_cpu or on_gpu)[-1]):
        assert np.abs(image[:, left].astype(int) - plain[:, left]).max() <= 1
        assert (image[8:-8, 400 * scale : -8] == 50).all()


@pytest.mark.parametrize(
    ("coding", "planar"),
    [
        ({}, True),
        ({"colorspace": 1}, True),
        ({"colorspace": 1, "color_range": 2}, True),
        ({"colorspace": 5, "color_range": 2}, True),
        ({"colorspace": 7}, False),
        ({"pix_fmt": "yuv444p"}, False),
        ({"turn": 90}, False),
    ],
)
def test_a_video_crosses_as_it_was_decoded(here, monkeypatch, coding, planar):
    on_gpu, on_cpu = shown_to_detectors(monkeypatch)
    frame = cv2.resize(noise(0, (2, 3, 3)), (202, 110))  # Strong colours show a wrong matrix.
    clip = open_source(write_video(here / "clip.mp4", [frame], **coding))
    assert bool(clip.yuv) == planar
    with (
        Pipeline(DETECTOR, backend="tensorrt", precision="fp16", size=96) as gpu,
        Pipeline(DETECTOR, backend="onnxruntime", precision="fp32", size=96) as cpu,
    ):
        cpu(next(clip.frames()).picture.bgr())  # FFmpeg's own scaling coarsens the colours.
        results = gpu.stream(clip)
        if planar:
            monkeypatch.delattr(VideoPicture, "bgr")
        assert "gpu" in next(results).stages_ms
    assert np.abs(on_gpu[-1].astype(int) - on_cpu[-1]).max() <= 4  # 601 for 709 makes it 25.


def test_a_change_of_colour_matrix_takes_the_host_path(here):
    clip = open_source(write_video(here / "clip.mp4", [texture(200, 110)], colorspace=1))
    clip.yuv = replace(clip.yuv, full_range=True)
    with Pipeline(DETECTOR, backend="tensorrt", precision="fp16", size=64) as pipeline:
        (result,) = pipeline.stream(clip)
    assert len(result.detections) and "gpu" not in result.stages_ms


@pytest.mark.parametrize("stages", ["dehaze,deblur", "upscale"])
def test_without_a_detector_the_picture_is_made_on_the_gpu(stages):
    frame = texture(420, 110)
    with (
        Pipeline(None, enhance=stages, backend="tensorrt", precision="fp32") as gpu,
        Pipeline(None, enhance=stages, backend="onnxruntime", precision="fp32") as cpu,
    ):
        ours = gpu(frame)
        assert_alike(ours.image(), cpu(frame).image())
    assert list(ours.stages_ms) == ["decode", "convert", "gpu"]


def test_every_switch_and_size_is_ready_before_the_stream(quick_rig, monkeypatch):
    on_gpu, on_cpu = shown_to_detectors(monkeypatch)
    tasks = [frozenset(on) for on in ((), ["dehaze"], ["deblur"], ["dehaze", "deblur"])]
    orders = list(itertools.product(governor.size_ladder(320), tasks))
    frames, settings = [texture(400, 220)] * len(orders), {"enhance": "auto", "size": 320, "fps": 9}

    def stream(pipeline):
        sizes, called = map(iter, zip(*orders, strict=True))
        monkeypatch.setattr(enhancement, "called_for", lambda *_: next(called))
        monkeypatch.setattr(governor.Governor, "size_px", property(lambda _: next(sizes)))
        monkeypatch.setattr(governor.Governor, "observe", lambda *_: None)
        return pipeline.stream(frames, overlap=False)

    with Pipeline(DETECTOR, backend="tensorrt", precision="fp16", **settings) as gpu:
        results = stream(gpu)
        assert sorted(kind == "glue" for kind, *_ in quick_rig.builds) == [False] * 6 + [True] * 6
        on_gpu.clear(), quick_rig.cuda.events.clear(), quick_rig.builds.clear()
        assert [(r.size_px, set(r.enhanced)) for r in results] == orders
        assert quick_rig.cuda.events == ["launch graph"] * 16 and not quick_rig.builds
    with Pipeline(DETECTOR, backend="onnxruntime", precision="fp32", **settings) as cpu:
        list(stream(cpu))
    for canvas, expected in zip(on_gpu, on_cpu, strict=True):
        assert_alike(canvas, expected)


def test_a_discrete_gpu_gets_one_upload(quick_rig, monkeypatch):
    quick_rig.cuda = cuda = FakeCuda(integrated=False)
    uploads, upload = [], cuda.upload
    monkeypatch.setattr(cuda, "recorded", lambda _, enqueue: nullcontext(enqueue))
    monkeypatch.setattr(cuda, "upload", lambda x, *to: uploads.append(x.shape) or upload(x, *to))
    with Pipeline(DETECTOR, backend="tensorrt", enhance="dehaze,deblur", size=64) as pipeline:
        pipeline(texture(200, 110))
        uploads.clear()
        assert len(pipeline(texture(200, 110)).detections)
    assert uploads == [(1, 110, 200, 3)]


def test_the_picture_costs_nothing_until_it_is_asked_for(monkeypatch):
    made, real = [], links.CorrectedPicture
    monkeypatch.setattr(links, "CorrectedPicture", lambda *parts: made.append(1) or real(*parts))
    with Pipeline(DETECTOR, backend="tensorrt", enhance="dehaze", size=64) as pipeline:
        result = pipeline(texture(200, 110))
    assert result.picture.size_wh == (200, 110) and not made
    assert result.image().shape == result.annotated().shape and made == [1]


@pytest.mark.parametrize("size_wh", [(200, 110), None])
def test_odd_frames_take_the_host_path_without_a_build(quick_rig, size_wh):
    source = Arrays([texture(200, 110), texture(90, 150), texture(200, 110)])
    assert source.size_wh is None
    source.size_wh = size_wh
    with Pipeline(DETECTOR, backend="tensorrt", enhance="dehaze,deblur", size=64) as pipeline:
        stream = pipeline.stream(source)
        quick_rig.builds.clear()
        results = list(stream)
    assert ["gpu" in result.stages_ms for result in results] == [
        bool(size_wh),
        False,
        bool(size_wh),
    ]
    assert all(len(result.detections) for result in results) and not quick_rig.builds


def test_calls_at_further_sizes_build_no_glue(quick_rig):
    with Pipeline(DETECTOR, backend="tensorrt", precision="fp16", size=64) as pipeline:
        results = [pipeline(texture(*size_wh)) for size_wh in ((200, 100), (100, 50), (200, 100))]
    assert ["gpu" in result.stages_ms for result in results] == [True, False, True]
    assert len(quick_rig.builds) == 2


@pytest.mark.parametrize(
    "fault", [{"unbuildable": {"glue"}}, {"spoil": {"glue": lambda o: [np.roll(o[0], 1, 2)]}}]
)
def test_glue_that_fails_leaves_the_host_path(quick_rig, fault, caplog):
    vars(quick_rig).update(fault)
    with Pipeline(DETECTOR, backend="tensorrt", size=64) as pipeline:
        result = pipeline(texture(200, 110))
    assert len(result.detections) and "resize" in result.stages_ms
    assert "Resizing on the CPU, which is slower. Dropped glue to cells (64x40)" in caplog.text


def test_each_size_keeps_its_own_precision(quick_rig):
    with Pipeline(DETECTOR, backend="tensorrt", size=128, fps=9) as pipeline:
        pipeline.backend.best_precision = lambda job: "int8" if job.shape[2] == 128 else "fp16"
        pipeline(texture(200, 110))
        assert pipeline.describe().startswith("cells (int8, fp16) on")


def test_build_counts_the_engines_of_a_four_stage_run(here):
    save_model(DETECTOR, here / "cells.onnx")
    clip = write_video(here / "clip.mp4", [texture(80, 60)] * 2)
    options = "--model cells.onnx --enhance dehaze,deblur,upscale --size 320 --fps 30"
    said = uav_edge("build", clip, *options.split(), "--precision", "fp16").stderr
    assert "Ready, with 7 engines for networks and 7 for glue" in said
