"""The whole command, on the bundled networks."""

import numpy as np
import pytest

import edge
from calibration import RULE_NAMES
from calibration.calibrate import calibrate
from calibration.insert import as_on_gpu
from edge.backends.base import Job
from edge.backends.onnxrt.backend import OnnxRuntimeBackend
from edge.backends.trt.builder import build_engine
from edge.backends.trt.lowering import lower
from edge.graph.edit import constants, element_types, producers
from edge.graph.precision import FLOAT, HALF
from edge.measure.image_metrics import psnr_db
from edge.model.file import load_model
from tests.backends.trt.test_builder import WORKSPACE_BYTES, rtx  # noqa: F401
from tests.calibration import toys
from tests.doubles.models import noise
from tests.doubles.tensorrt import plain_session
from tests.support import assert_refused, share_found, uav_edge


@pytest.fixture(scope="module")
def calibrated(tmp_path_factory, clip):
    path = tmp_path_factory.mktemp("int8") / "a.onnx"
    return path, calibrate("uav-det", [clip], path, frames=8, size=320, conf=0.1, max_drop=100)


def test_the_rule_that_measured_best_is_kept(calibrated):
    path, result = calibrated
    assert tuple(result.errors) == RULE_NAMES and len(set(result.errors.values())) == 4
    assert result.errors[result.rule] == min(result.errors.values())
    assert load_model(path).description.accuracy["int8"]["ranges"] == result.rule


def test_the_bundled_detector_is_integer_but_for_its_attention(calibrated):
    model = load_model(calibrated[0])
    kinds = [node.op_type for node in model.onnx.graph.node]
    in_attention = 2 * kinds.count("GlobalAveragePool")
    assert calibrated[1].int8_convolutions == kinds.count("Conv") - in_attention


def test_the_scales_keep_tensorrts_rules(calibrated):
    model = load_model(calibrated[0])
    values, made_by = constants(model.onnx), producers(model.onnx)
    convolutions = 0
    for node in model.onnx.graph.node:
        if node.op_type == "QuantizeLinear":
            scale, zero = values[node.input[1]], values[node.input[2]]
            assert zero.dtype == np.int8 and not zero.any() and (scale > 0).all()
            source = made_by.get(node.input[0])
            assert source is None or source.name not in model.description.float_nodes
        if node.op_type == "Conv" and node.input[1] in made_by:
            convolutions += 1
            quantise = made_by[made_by[node.input[1]].input[0]]
            filters, scale = values[quantise.input[0]], values[quantise.input[1]]
            assert filters.dtype == np.float32 and quantise.attribute[0].i == 0
            assert (np.abs(filters).max((1, 2, 3)) <= 127 * scale).all()
            assert all(values[bias].dtype == np.float32 for bias in node.input[2:])
    assert convolutions == calibrated[1].int8_convolutions


@pytest.mark.filterwarnings("ignore:.*Timing cache operations are no-ops")
def test_the_real_builder_takes_it_with_or_without_float_layers(calibrated, rtx, here, cells):  # noqa: F811
    mixed = calibrate(toys.chain(here / "a.onnx", 1e4), [cells], here / "b.onnx")
    assert mixed.proof.kept.returned
    for path in (calibrated[0], here / "b.onnx"):
        graph = lower(Job(load_model(path), "int8", (1, 64, 96, 3)), half=True)
        assert build_engine(rtx, graph, WORKSPACE_BYTES, here / "timings")


def test_fp16_filters_round_to_the_same_levels(calibrated):
    def levels(half):
        graph = Job(load_model(calibrated[0]), "int8").graph(half)
        values = {name: x.astype(np.float32) for name, x in constants(graph).items()}
        return {
            node.name: np.rint(values[node.input[0]].T / values[node.input[1]])
            .astype("b")
            .tobytes()
            for node in graph.graph.node
            if node.op_type == "QuantizeLinear" and node.input[0] in values
        }

    exact = levels(half=False)
    assert len(exact) == calibrated[1].int8_convolutions and levels(half=True) == exact


def test_float_is_untouched_and_int8_agrees_with_it(calibrated, scene):
    original, exact, quantised = (
        edge.Pipeline(model, precision=precision)(scene).detections
        for model, precision in (
            ("uav-det", "fp32"),
            (calibrated[0], "fp32"),
            (calibrated[0], "int8"),
        )
    )
    assert exact.records() == original.records()
    assert share_found(exact[exact.scores > 0.4].xyxy, quantised.xyxy, 0.7) > 0.9


def test_gpu_rounding_is_the_file_to_the_letter_and_cpu_rounding_is_not(here, cells, finder):
    calibrate(finder, [cells], here / "a.onnx", max_drop=100)
    model, images = load_model(here / "a.onnx"), noise(0, (1, 8, 8, 3)).repeat(8, 1).repeat(8, 2)
    literal = plain_session(model.onnx.SerializeToString()).run(None, {"images": images})[1]
    gpu, cpu = (
        OnnxRuntimeBackend().load(Job(each, "int8"), 1)(images)[1]
        for each in (as_on_gpu(model), model)
    )
    assert np.isclose(gpu, literal, rtol=1e-4).mean() > np.isclose(cpu, literal, rtol=1e-4).mean()
    assert np.isclose(gpu, literal, rtol=1e-4).mean() > 0.95


def test_output_layers_and_box_decoding_stay_exact_without_being_named(here, cells, finder):
    calibrate(finder, [cells], here / "a.onnx", max_drop=100)
    model = load_model(here / "a.onnx")
    rounded = {node.input[0] for node in model.onnx.graph.node if node.op_type == "QuantizeLinear"}
    assert {"mean", "lit", "same"} <= rounded
    assert rounded.isdisjoint({"slope", "logits", "chances", "column", "joined", "best"})
    types = element_types(Job(model, "int8").graph(half=True))
    assert (types["mixed"], types["logits"], types["joined"]) == (HALF, FLOAT, FLOAT)
    scores = edge.Pipeline(model, precision="int8")(np.full((64, 64), 200, np.uint8)).detections
    assert scores.scores == pytest.approx([0.92] * 64, abs=0.02)


def test_tensorrt_gets_no_rounding_between_a_convolution_and_its_silu(here, cells, finder):
    calibrate(finder, [cells], here / "a.onnx", max_drop=100)
    model = load_model(here / "a.onnx")
    assert producers(model.onnx)["gate"].input != ["mixed"]
    made_by = producers(lower(Job(model, "int8", (1, 64, 64, 3)), half=True))
    assert (made_by["gate"].input, made_by["features"].input) == (["mixed"], ["mixed", "gate"])
    assert made_by["mixed"].input == ["lit/dq", "mixed/filters/dq"]


def test_nothing_of_an_earlier_calibration_is_reused(here, cells):
    dark, model = toys.frames(here / "dark", brightest=50), toys.chain(here / "float.onnx")

    def scale(source, data):
        calibrate(source, [data], here / "a.onnx", overwrite=True)
        (here / "b.onnx").write_bytes((here / "a.onnx").read_bytes())
        return constants(load_model(here / "a.onnx").onnx)["b/scale"]

    bright = scale(model, cells)
    assert scale(here / "b.onnx", dark) == scale(model, dark) < bright / 4
    assert {path.name for path in here.iterdir()} == {"dark", "float.onnx", "a.onnx", "b.onnx"}


def test_an_enhancer_is_calibrated_from_a_folder(here, labelled, scene):
    options = "--data", labelled / "images", "--max-drop", 5, "--ranges", "percentile"
    assert uav_edge("calibrate", "ldanet", *options, "-o", "a.onnx").exit_code == 0
    assert load_model("a.onnx").description.accuracy["int8"]["ranges"] == "percentile"
    images = [edge.Pipeline("a.onnx", precision=p)(scene).image() for p in ("fp32", "int8")]
    assert 28 < psnr_db(*images) < 100


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ("--frames 3", "at least 4"),
        ("--max-drop -1", "from 0 to 100"),
        ("--max-drop nan", "from 0 to 100"),
        ("--conf 1", "sees nothing"),
        ("--val absent", "does not exist"),
        ("--report ./a.onnx", "both the model and the report"),
        ("--report absent/a.html", "folder"),
        ("--no-int8 --report a.html", "drop --no-int8"),
        ("--classes car", "no class"),
    ],
)
def test_bad_requests_write_nothing(here, cells, finder, arguments, words):
    result = uav_edge("calibrate", finder, "--data", cells, "-o", "a.onnx", *arguments.split())
    assert_refused(result, words)
    assert not list(here.iterdir())
