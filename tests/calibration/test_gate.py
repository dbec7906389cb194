from collections import defaultdict

import cv2
import numpy as np
import pytest

import edge
from calibration.calibrate import calibrate
from calibration.gate import ON_CPU, ON_GPU, Attempt
from calibration.insert import with_scales
from calibration.timing import Timing
from edge.backends.base import Job
from edge.backends.onnxrt import cpu
from edge.errors import AccuracyError
from edge.graph.edit import element_types
from edge.graph.precision import HALF
from edge.measure.evaluate import evaluate
from edge.measure.image_metrics import psnr_db
from edge.model.file import load_model
from tests.calibration import toys
from tests.support import assert_refused, uav_edge


def test_a_sound_network_stays_whole_in_int8(here, cells):
    result = calibrate(toys.chain(here / "a.onnx"), [cells], here / "b.onnx")
    assert (result.int8_convolutions, result.proof.kept.returned) == (8, ())


def test_just_the_harmful_layers_return_to_float_and_run_in_fp16(here, cells):
    source, image = toys.chain(here / "a.onnx", 1e4), cv2.imread(str(cells / "0.png"))
    for name, max_drop in (("ungated.onnx", 100), ("gated.onnx", None)):
        result = calibrate(source, [cells], here / name, max_drop=max_drop)
    assert set(result.proof.kept.returned) == {"up", "down"}
    ungated, gated = (
        psnr_db(edge.Pipeline(here / name, precision="int8")(image).image(), image)
        for name in ("ungated.onnx", "gated.onnx")
    )
    assert ungated < 25 and gated > 40
    model = load_model(here / "gated.onnx")
    assert element_types(Job(model, "int8").graph(half=True))["up"] == HALF
    note = model.description.accuracy["int8"]
    assert (note["judged_by"], note["max_drop"], note["layers"]) == ("agreement", 0.2, 6)
    assert all(0 < note["drops"][way]["psnr_db"] <= 0.2 for way in (ON_CPU, ON_GPU))


def test_a_cpu_leaves_a_float_layer_between_integer_ones_in_float(here, cells):
    # Green is a difference of large terms, which filters of 8 bits cannot express.
    matrix = [[1, 0, 0], [100, 0.3, -100], [0, 0, 1]]
    filters = {"same": toys.mixing(np.eye(3)), "fine": toys.mixing(matrix)}
    body = "a = Conv(planes, same) b = Conv(a, fine) last = Conv(b, same)"
    model = load_model(toys.enhancer(here / "a.onnx", body, **filters))
    ranges = defaultdict(lambda: 254, dict.fromkeys(["a/filters", "last/filters"], np.ones(3)))
    mixed = with_scales(model, ["a", "last"], ranges)
    image = edge.Pipeline(mixed, precision="int8")(np.full((64, 64), 200, np.uint8)).image()
    assert image[0, 0] == pytest.approx([200, 60, 200], abs=3)


def test_a_limit_that_cannot_be_met_writes_nothing_and_keeps_the_old_file(here, cells):
    (here / "b.onnx").write_text("old")
    options = "--data", cells, "--max-drop", 0, "--report", "b.html", "--overwrite"
    result = uav_edge("calibrate", toys.chain(here / "a.onnx", 1e4), *options, "-o", "b.onnx")
    assert_refused(result, "--max-drop 0", "nothing was written", "PSNR", "down", "--no-int8")
    assert (here / "b.onnx").read_text() == "old" and not (here / "b.html").exists()


@pytest.mark.parametrize("detects", [True, False])
def test_with_labels_the_file_holds_what_eval_measures(here, cells, finder, detects):
    source = finder if detects else toys.chain(here / "a.onnx", 600)
    calibrate(source, [cells], here / "b.onnx", val=cells.parent, max_drop=5)
    model = load_model(here / "b.onnx")
    note = model.description.accuracy["int8"]
    exact, int8 = (evaluate(model, cells.parent, precision=p).scores for p in ("fp32", "int8"))
    assert (note["judged_by"], note["images"]) == ("labels", 16)
    assert set(note["fp32"]) == ({"map50", "small_ap50", "recall"} if detects else {"psnr_db"})
    for name, value in note["fp32"].items():
        assert value == getattr(exact, name)
        assert value - note["drops"][ON_CPU][name] == pytest.approx(getattr(int8, name))


@pytest.mark.parametrize(
    ("drops", "loss"),
    [
        ({"map50": 0.4, "small_ap50": 0.6, "recall": 0.2}, 0.4),
        ({"map50": 0.1, "small_ap50": 6.0, "recall": 0.0}, 3),
        ({"map50": 0.0, "small_ap50": 0.0, "recall": 8.0}, 4),
        ({"map50": 0.0, "small_ap50": -9.0, "recall": -8.0}, 4),
    ],
)
def test_small_objects_and_recall_count_though_the_map_holds(drops, loss):
    assert Attempt((), {ON_CPU: dict.fromkeys(drops, 0), ON_GPU: drops}).worst()[0] == loss


@pytest.fixture
def on_tensorrt(quick_rig, here, cells, finder):
    options = "--data", cells, "--backend", "tensorrt", "--max-drop", 2
    return lambda: uav_edge("calibrate", finder, *options, "-o", "a.onnx")


@pytest.mark.parametrize("slower", ["int8", "fp16"])
def test_the_engines_are_judged_and_timed_and_the_winner_is_named(on_tensorrt, quick_rig, slower):
    quick_rig.delay_s[slower] = 0.01
    result = on_tensorrt()
    assert ("not worth having" in result.stderr) == (slower == "int8")
    assert "AP50, small objects" in result.stdout
    note = load_model("a.onnx").description.accuracy["int8"]
    assert set(note["drops"]) == {ON_CPU, ON_GPU, "Fake Orin"}
    assert note["timing"]["float_precision"] == "fp16"
    assert (note["timing"]["int8_ms"] > note["timing"]["float_ms"]) == (slower == "int8")


@pytest.mark.parametrize(("speedup", "precision"), [(2, "int8"), (1.02, "fp32")])
def test_a_cpu_runs_int8_only_where_it_was_worth_having(
    here, cells, finder, monkeypatch, speedup, precision
):
    monkeypatch.setattr(Timing, "speedup", speedup)
    calibrate(finder, [cells], here / "a.onnx", max_drop=9)
    pipeline = edge.Pipeline(here / "a.onnx", backend="onnxruntime")
    pipeline(np.zeros((64, 64), np.uint8))
    assert f"({precision})" in pipeline.describe()


@pytest.mark.parametrize(
    ("speedup", "slow_when_timed", "precision"), [(0.8, True, "int8"), (2, False, "fp32")]
)
def test_a_timing_from_another_kind_of_x86_does_not_decide(
    here, cells, finder, monkeypatch, speedup, slow_when_timed, precision
):
    monkeypatch.setattr(Timing, "speedup", speedup)
    monkeypatch.setattr(cpu, "favours_float", lambda: slow_when_timed)
    calibrate(finder, [cells], here / "a.onnx", max_drop=9)
    monkeypatch.setattr(cpu, "favours_float", lambda: not slow_when_timed)
    pipeline = edge.Pipeline(here / "a.onnx", backend="onnxruntime")
    pipeline(np.zeros((64, 64), np.uint8))
    assert f"({precision})" in pipeline.describe()


def test_an_engine_that_squeezes_scores_is_refused(quick_rig, here, cells, finder):
    # Its boxes, their order and so its mAP are as they were, and it passes the engine's own check.
    quick_rig.spoil["int8"] = lambda out: [out[0], out[1] * np.float32(0.82), out[2]]
    with pytest.raises(AccuracyError, match=r"Recall changes by -.*Fake Orin"):
        calibrate(finder, [cells], here / "a.onnx", backend="tensorrt", conf=0.7, max_drop=3)
    assert not (here / "a.onnx").exists()
