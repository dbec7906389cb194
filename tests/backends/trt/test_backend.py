"""The cache, the check, the choice of precision and whole pipelines, on the doubles."""

import logging
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import cv2
import numpy as np
import pytest
from click.testing import CliRunner

from edge.backends import choice
from edge.backends.base import Job
from edge.backends.trt import reference, trials
from edge.backends.trt.backend import TensorRtBackend
from edge.cli.main import cli
from edge.errors import BackendError, OutputError
from edge.model.file import save_model
from edge.pipeline.pipeline import Pipeline
from edge.sources.demo.flight import DemoFlight
from tests.doubles import models, tensorrt
from tests.doubles.models import noise

JOB = Job(models.detector(), "fp16", (1, 32, 64, 3))
SPOILT_DETECTIONS = {
    "no scores": lambda b, s, c: [b, s * 0, c],
    "squeezed scores": lambda b, s, c: [b, s / 2, c],
    "moved boxes": lambda b, s, c: [b + 0.3, s, c],
    "other classes": lambda b, s, c: [b, s, c + 1],
    "not a number": lambda b, s, c: [b * np.nan, s, c],
}


def built(rig):
    return [precision for precision, *_ in rig.builds if precision != "glue"]


def load(job=JOB, **options):
    TensorRtBackend(**options).load(job, 1).close()


def no_scores(outputs):
    return SPOILT_DETECTIONS["no scores"](*outputs)


def test_whole_pipeline_finds_what_the_cpu_finds(rig):
    frames = [cv2.resize(DemoFlight().render(t), (128, 128)) for t in (0, 1, 2)]
    # Without suppression, where rounding would pick between an object's tied candidates.
    settings = {"enhance": "dehaze", "size": 128, "conf": 0.001, "iou": 1, "precision": "fp32"}
    with (
        Pipeline(backend="tensorrt", **settings) as gpu,
        Pipeline(backend="onnxruntime", **settings) as cpu,
    ):
        for result, frame in zip(gpu.stream(frames), frames, strict=True):
            ours, theirs = result.detections, cpu(frame).detections[:3]
            # Paired by place, since scores that nearly tie may come in either order.
            ours = ours[np.abs(theirs.xyxy[:, None] - ours.xyxy).max(2).argmin(1)]
            assert len(theirs) and ours.labels == theirs.labels
            assert np.allclose(ours.xyxy, theirs.xyxy, atol=0.5)
            assert np.allclose(ours.scores, theirs.scores, atol=0.02)
    assert not rig.cuda.memory
    assert all(
        "against ONNX Runtime" in t.verdict.finding for t in gpu.backend.trials.held.values()
    )


def test_restorer_runs_in_tiles(quick_rig):
    frame = noise(0, (100, 500, 3)) // 4 * 4
    with Pipeline(models.restorer(), backend="tensorrt", precision="fp16") as pipeline:
        assert np.array_equal(pipeline(frame).image(), frame // 2)


def test_engine_is_built_once_and_strongly_typed(quick_rig, caplog):
    with caplog.at_level(logging.INFO):
        load(), load(replace(JOB, min_score=0.5))
    ((_, network, config),) = quick_rig.builds
    assert network._flags == 1 << tensorrt.NetworkDefinitionCreationFlag.STRONGLY_TYPED
    assert not config._flags and list(config._limits.values()) == [512 << 20]
    assert caplog.text.count("Building cells at 64x32 in fp16, since none is cached") == 1


@pytest.mark.parametrize("change", ["shape", "precision", "graph", "tensorrt", "gpu", "driver"])
def test_any_change_gets_a_new_engine(quick_rig, change, monkeypatch, caplog):
    load()
    job = {
        "shape": replace(JOB, shape=(1, 64, 32, 3)),
        "precision": replace(JOB, precision="int8"),
        "graph": replace(JOB, model=models.detector()),
    }.get(change, JOB)
    if change == "graph":
        job.model.onnx.graph.initializer[-1].raw_data = np.float32([0, 0, 2, 2]).tobytes()
    elif change == "tensorrt":
        monkeypatch.setattr(tensorrt, "__version__", "11.4.0.106")
    elif change == "gpu":
        quick_rig.cuda.gpu = replace(quick_rig.cuda.gpu, name="Fake Thor")
    elif change == "driver":
        quick_rig.driver = b"2"
    with caplog.at_level(logging.INFO):
        load(job), load(job)
    assert len(quick_rig.builds) == 2
    assert ("is for fake-orin-sm87-tensorrt-10.3.0" in caplog.text) == (change in "tensorrt gpu")


@pytest.mark.parametrize("pattern", ["*.engine", "*.json"])
@pytest.mark.parametrize("content", [None, b"", b"[]", b"\xff", "one flipped byte"])
def test_damage_is_rebuilt(quick_rig, tmp_path, pattern, content):
    load()
    (path,) = tmp_path.rglob(pattern)
    if content is None:
        path.unlink()
    else:
        flipped = bytearray(path.read_bytes())
        flipped[-10] ^= 1
        path.write_bytes(content if isinstance(content, bytes) else flipped)
    load(), load()
    assert len(quick_rig.builds) == 2


def test_two_builders_at_once_build_once(quick_rig):
    quick_rig.build_steps = 40
    with ThreadPoolExecutor(2) as pool:
        list(pool.map(load, [JOB, JOB]))
    assert len(quick_rig.builds) == 1


def test_unusable_cache_folder_gets_a_remedy(quick_rig, tmp_path):
    (tmp_path / "cache").touch()
    with pytest.raises(OutputError, match="Set UAV_EDGE_CACHE"):
        load()


@pytest.mark.parametrize("fault", SPOILT_DETECTIONS)
def test_wrong_detector_is_refused_and_not_kept(quick_rig, fault, tmp_path):
    quick_rig.spoil["int8"] = lambda outputs: SPOILT_DETECTIONS[fault](*outputs)
    for _ in range(2):
        with pytest.raises(BackendError, match=r"int8 cannot be used: .*(boxes match|not finite)"):
            load(replace(JOB, precision="int8"))
    assert len(quick_rig.builds) == 1 and not list(tmp_path.rglob("*.engine"))


def test_every_image_of_a_batch_is_checked(quick_rig):
    tiles = replace(JOB, shape=(3, 32, 64, 3))
    load(tiles)
    quick_rig.spoil["int8"] = lambda o: [o[0], o[1] * np.float32([[1], [1], [0]]), o[2]]
    with pytest.raises(BackendError, match="cells at 3x64x32 in int8 cannot be used"):
        load(replace(tiles, precision="int8"))


@pytest.mark.parametrize("model", [models.restorer(), models.corrector()])
def test_black_frames_are_refused(quick_rig, model):
    load(replace(JOB, model=model))
    quick_rig.spoil["int8"] = lambda outputs: [outputs[0] * 0]
    with pytest.raises(BackendError, match="PSNR"):
        load(replace(JOB, model=model, precision="int8"))


@pytest.mark.parametrize(
    ("behaviour", "chosen", "dropped"),
    [
        ({"delay_s": {"fp16": 0.02}}, "int8", None),
        ({"delay_s": {"int8": 0.02}}, "fp16", None),
        ({"delay_s": {"fp16": 0.02}, "spoil": {"int8": no_scores}}, "fp16", "0% of the best"),
        ({"unbuildable": {"int8"}}, "fp16", "Assertion failed in a tactic"),
        ({"unbuildable": {"int8"}, "spoil": {"fp16": no_scores}}, "fp32", "in fp16: against"),
    ],
)
def test_auto_keeps_the_fastest_that_is_right(quick_rig, behaviour, chosen, dropped, caplog):
    vars(quick_rig).update(behaviour)
    for _ in range(2):
        with Pipeline(JOB.model, backend="tensorrt", size=64) as pipeline:
            assert len(pipeline(noise(0)[0]).detections)
            assert pipeline.describe() == f"cells ({chosen}) on tensorrt (Fake Orin)"
    without_top_k = ["int8"] * ("unbuildable" in behaviour)
    assert built(quick_rig) == ["int8", *without_top_k, "fp16", *["fp32"] * (chosen == "fp32")]
    assert dropped in caplog.text if dropped else "Dropped" not in caplog.text


def test_a_builder_that_trips_over_top_k_gets_a_graph_without_it(quick_rig):
    quick_rig.trips_over_top_k = True
    frame, settings = noise(0, (520, 520, 3)), {"size": 520, "precision": "int8", "conf": 0.51}
    expected = Pipeline(JOB.model, backend="onnxruntime", **settings)(frame).detections
    for _ in range(2):
        with Pipeline(JOB.model, backend="tensorrt", **settings) as pipeline:
            result = pipeline(frame)
        assert "gpu" in result.stages_ms and len(expected) > 100
        assert abs(len(result.detections) - len(expected)) < 0.05 * len(expected)
    assert built(quick_rig) == ["int8", "int8"]


def test_nothing_that_works_gives_every_reason(quick_rig):
    quick_rig.unparsable = True
    with pytest.raises(BackendError, match=r"(cannot parse it: no importer for this node.*){3}"):
        TensorRtBackend().best_precision(JOB)


def test_crash_of_onnx_runtime_leaves_the_fp32_engine_as_reference(
    quick_rig, monkeypatch, caplog, tmp_path
):
    monkeypatch.setattr(trials, "reference_outputs", reference.reference_outputs)
    (tmp_path / "onnxruntime.py").write_text("import os; os.write(2, b'bad free'); os._exit(134)")
    monkeypatch.syspath_prepend(tmp_path)
    quick_rig.spoil["int8"] = no_scores
    backend = TensorRtBackend()
    assert backend.best_precision(JOB) == "fp16"
    assert backend.trials.of(JOB).verdict.finding.startswith("against the fp32 engine, 100%")
    assert "ONNX Runtime failed (it crashed with status 134: bad free)" in caplog.text


def test_flight_never_imports_onnx_runtime():
    code = "import sys, edge.cli.streaming, edge.backends.trt.backend; print(*sys.modules)"
    modules = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert "edge.backends.trt.trials" in modules and "onnxruntime" not in modules


@pytest.mark.parametrize("version", ["10.3.0", "11.4.1"])
def test_dla(quick_rig, version, monkeypatch):
    monkeypatch.setattr(tensorrt, "__version__", version)
    with pytest.raises(BackendError, match="no DLA on Fake Orin"):
        Pipeline(JOB.model, backend="dla")
    quick_rig.dla_cores = 1
    with pytest.raises(BackendError, match="not int8"):
        Pipeline(JOB.model, backend="dla", precision="int8")
    with Pipeline(JOB.model, backend="dla", size=64) as pipeline:
        pipeline(noise(0)[0])
        quick_rig.cuda.events.clear()
        assert len(pipeline(noise(0)[0]).detections)
    (trial,) = (trial for trial in pipeline.backend.trials.held.values() if trial.dla)
    assert trial.verdict.finding.endswith("DLA: 1; layers left on the GPU: 2 kgen, 1 TopK")
    assert "launch graph" not in quick_rig.cuda.events
    (precision, network, config), (_, _, glue_config) = quick_rig.builds
    assert glue_config.default_device_type.name == "GPU"
    assert (precision, config.default_device_type.name) == ("fp16", "DLA")
    flags, held = {flag.name for flag in config._flags}, [x.precision for x in network._layers]
    if version.startswith("10"):
        assert "FP16" in flags and not network._flags and held == [None, tensorrt.DataType.FLOAT]
    else:
        assert flags == {"GPU_FALLBACK"} and network._flags and held == [None, None]


def test_build_command_checks_on_the_given_frames_and_retries_failures(quick_rig, tmp_path):
    save_model(JOB.model, tmp_path / "cells.onnx")
    cv2.imwrite(str(tmp_path / "a.png"), np.full((32, 64, 3), 200, np.uint8))
    command = ["build", f"{tmp_path}/a.png", "--model", f"{tmp_path}/cells.onnx", "--size", "64"]
    quick_rig.unbuildable = {"int8"}
    first = CliRunner().invoke(cli, command).output
    assert "in int8: dropped; TensorRT cannot build it" in first
    assert "Ready, with 1 engine" in first and "(fp16)" in first

    seen, quick_rig.unbuildable = [], set()
    quick_rig.spoil["fp16"] = lambda outputs: seen.append(outputs[1].max()) or outputs
    assert CliRunner().invoke(cli, command).output.count(".engine\n") == 2
    assert built(quick_rig) == ["int8", "int8", "fp16", "int8"]
    assert max(seen) == pytest.approx(200 / 255, abs=0.01)


@pytest.mark.parametrize(("version", "cause"), [(None, "cannot be imported"), ("8.6.2", "too old")])
def test_jetson_never_falls_back_to_its_cpu(rig, version, cause, monkeypatch, caplog):
    monkeypatch.setattr(tensorrt, "__version__", version)
    monkeypatch.setitem(sys.modules, "tensorrt", tensorrt if version else None)
    monkeypatch.setattr(choice, "is_jetson", lambda: False)
    assert choice.open_backend("auto").name == "onnxruntime"
    assert (cause in caplog.text) == bool(version)
    monkeypatch.setattr(choice, "is_jetson", lambda: True)
    with pytest.raises(BackendError, match=f"{cause}.*--backend onnxruntime"):
        choice.open_backend("auto")
