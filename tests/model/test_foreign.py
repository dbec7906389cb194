import json
import subprocess
import sys

import cv2
import numpy as np
import pytest
from onnx import TensorProto, helper, numpy_helper

import edge
from edge.errors import InputError, ModelError
from edge.model.file import load_model
from edge.model.layouts import LAYOUTS
from tests.backends.trt.conftest import quick_rig, rig  # noqa: F401
from tests.doubles.foreign import BOX_XYXY, NAMES, QUERIES, SCORE, TABLES, frame, graph, saved
from tests.doubles.models import parse
from tests.support import assert_refused, read_records, uav_edge

pytestmark = pytest.mark.usefixtures("here")
AMBIGUOUS = ("yolox-legacy", *QUERIES[1:])


def assert_sees_the_van(model, scale_xy=(1, 1), label="van"):
    found = edge.Pipeline(model)(frame((96 * scale_xy[0], 64 * scale_xy[1]))).detections
    np.testing.assert_allclose(found.xyxy, [np.multiply(BOX_XYXY, scale_xy * 2)], atol=0.01)
    np.testing.assert_allclose(found.scores, [SCORE], atol=0.001)
    assert found.class_names[found.class_ids[0]] == label


def test_every_layout_has_a_case():
    assert {*TABLES, "image"} == set(LAYOUTS)


@pytest.mark.parametrize("layout", [name for name in TABLES if name not in AMBIGUOUS])
def test_the_layout_its_normalisation_and_the_names_are_read_from_the_file(layout):
    assert load_model(saved(graph(layout))).description.network == layout
    assert_sees_the_van("theirs.onnx", (3, 3))


@pytest.mark.parametrize("layout", [*AMBIGUOUS, "detr", "yolox-decoded", "yolov8-transposed"])
def test_an_ambiguous_file_is_refused_until_the_option_that_the_message_names_is_given(layout):
    saved(graph(layout, names=None))
    assert_refused(uav_edge("run", "demo", "--model", "theirs.onnx"), "--layout", layout)
    options = "--layout", layout, "--names", ", ".join(NAMES)
    assert uav_edge("export", "theirs.onnx", "-o", "a.onnx", *options).exit_code == 0
    assert_sees_the_van("a.onnx")


def test_a_layout_that_the_outputs_contradict_is_refused():
    command = "export", saved(graph("yolov8")), "-o", "a.onnx", "--layout"
    assert_refused(uav_edge(*command, "yolov5"), "(1, 7, 126)", "layout yolov5")
    assert_refused(uav_edge(*command, "yolo"), "yolov8", "end-to-end")


def test_one_class_of_yolov5_is_not_taken_for_a_list_of_six_columns():
    model = graph("yolov5", names=["van"])
    for tensor in model.graph.initializer[-2:]:
        table = numpy_helper.to_array(tensor)[..., [0, 1, 2, 3, 4, 6]]
        table[0, 0, 5] = 0.5 * (tensor.name == "table")
        tensor.CopyFrom(numpy_helper.from_array(table, tensor.name))
    assert_sees_the_van(saved(model))


def test_names_are_counted_against_the_output_and_never_invented(here, caplog):
    with pytest.raises(ModelError, match=r"scores 3 classes, but there are 80 names.*--names"):
        load_model(saved(graph("yolov8", names=[f"coco{index}" for index in range(80)])))
    for names in (None, ["car"]):
        with pytest.raises(ModelError, match="--names"):
            load_model(saved(graph("end-to-end", names)))
    assert_sees_the_van(saved(graph("yolox", names=None)), label="1")
    assert "--names" in caplog.text

    (here / "classes.txt").write_bytes("\ufeffcar\r\nvan\r\nvélo\r\n\r\n".encode())
    uav_edge("export", "theirs.onnx", "-o", "a.onnx", "--names", "classes.txt")
    assert load_model("a.onnx").description.class_names == NAMES


def test_hugging_faces_settings_beside_a_file_settle_it(here):
    inputs = "float[n, 3, h, w] images, int64[n, 64, 64] pixel_mask"
    config = {"model_type": "rt_detr", "id2label": {"2": "vélo", "0": "car", "1": "van"}}
    processor = {"do_normalize": False, "size": {"height": 64, "width": 96}}
    (here / "config.json").write_text(json.dumps(config))
    (here / "preprocessor_config.json").write_text(json.dumps(processor))
    assert_sees_the_van(saved(graph("rt-detr", None, inputs)), (2, 5))  # It stretches frames.
    assert uav_edge("export", "theirs.onnx", "-o", "a.onnx").exit_code == 0


def test_a_fixed_size_is_used_by_itself_loops_over_tiles_and_cannot_be_changed():
    cv2.imwrite("a.png", frame((192, 128)))
    command = "run", "a.png", "--model", saved(graph("yolov8"))
    assert uav_edge(*command, "--tile", "--out", "a.jsonl").exit_code == 0
    (record,) = read_records("a.jsonl")
    assert record["size"] == 96 and len(record["detections"]) == 1 + 3 * 3
    assert_refused(uav_edge(*command, "--size", 640), "96x64", "--size")
    with pytest.raises(InputError, match="--fps"):
        edge.Pipeline("theirs.onnx", fps=30)


@pytest.mark.usefixtures("quick_rig")
@pytest.mark.parametrize("layout", ["yolov8", "rt-detr-listed"])
def test_tiles_of_a_fixed_size_give_the_same_on_the_tensorrt_double(layout):
    cpu, gpu = (
        edge.Pipeline(saved(graph(layout)), backend=backend, tile=True)(frame((192, 100)))
        for backend in ("onnxruntime", "tensorrt")
    )
    assert len(cpu.detections) > 1 and "gpu" in gpu.stages_ms
    ours, theirs = (np.sort(result.detections.xyxy, 0) for result in (cpu, gpu))
    np.testing.assert_allclose(ours, theirs, atol=0.1)


def test_a_dynamic_model_runs_at_the_size_that_it_was_made_for():
    saved(graph("end-to-end", inputs="float[n, 3, h, w] images", imgsz="[864, 1280]"))
    assert edge.Pipeline("theirs.onnx")(frame()).size_px == 1280
    assert edge.Pipeline("theirs.onnx", size=640)(frame()).size_px == 640


@pytest.mark.parametrize("opset", [11, 22])
def test_other_opsets_and_half_precision_are_brought_to_ours(opset):
    model = graph("yolov8")
    model.opset_import[0].version, model.ir_version = opset, 6 if opset < 19 else 10
    for tensor in model.graph.initializer:
        if tensor.data_type == TensorProto.FLOAT:
            half = numpy_helper.to_array(tensor).astype(np.float16)
            tensor.CopyFrom(numpy_helper.from_array(half, tensor.name))
    for value in (*model.graph.input, *model.graph.output):
        value.type.tensor_type.elem_type = TensorProto.FLOAT16
    assert [each.version for each in load_model(saved(model)).onnx.opset_import] == [19]
    assert_sees_the_van("theirs.onnx")


def test_an_enhancer_of_one_size_is_run_in_tiles(scene):
    text = '(float[1, 3, 96, 96] x) => (float[1, 3, h, w] y) { y = Resize<mode="nearest">(x, , s) }'
    model, image = saved(parse(text, s=np.float32([1, 1, 2, 2]))), scene[:150, :211]
    enlarged = edge.Pipeline(model)(image).image()
    np.testing.assert_array_equal(enlarged, image.repeat(2, 0).repeat(2, 1))


def with_node(op_type, domain=""):
    model = graph("yolov8")
    model.graph.node.append(helper.make_node(op_type, ["scores"], ["more"], domain=domain))
    return model


@pytest.mark.parametrize(
    ("model", "words"),
    [
        (graph("yolov8", task="pose"), "task 'pose'"),
        (graph("yolov8", imgsz="[640"), "damaged"),
        (graph("yolov8", inputs="float[8, 3, 64, 96] images"), "batches of 8"),
        (graph("yolov8", inputs="float[1, 3, 9000, 9000] images"), "over 8192"),
        (graph("yolov8", inputs="float[1, 3, 64, 96] images, int64[1, 2] sizes"), "one float"),
        (graph("yolov8", inputs="float[1, 3, 64, 64] images"), "any known layout"),
        (with_node("QuantizeLinear"), "uav-edge calibrate"),
        (with_node("EfficientNMS_TRT", "TRT"), "EfficientNMS_TRT"),
    ],
)
def test_what_cannot_be_run_rightly_is_refused(model, words):
    assert_refused(uav_edge("run", "demo", "--model", saved(model)), "theirs.onnx", words)


def test_an_onnx_file_is_exported_without_torch():
    script = "import sys; sys.modules['torch'] = None; from edge.cli.main import main; main()"
    arguments = "export", saved(graph("yolov5")), "-o", "a.onnx"
    subprocess.run([sys.executable, "-c", script, *arguments], check=True)
    assert_sees_the_van("a.onnx")
