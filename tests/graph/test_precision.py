import numpy as np
import onnx
import pytest
from onnx import TensorProto

from edge.backends.agreement import compare
from edge.backends.base import Job
from edge.backends.trt.lowering import lower
from edge.graph.edit import constants, element_types
from edge.graph.precision import strip_quantisation, to_half
from edge.model.file import bundled_models, load_model
from edge.pipeline.geometry import resize
from edge.sources.demo.flight import DemoFlight
from tests.doubles.models import corrector, noise, parse
from tests.doubles.tensorrt import plain_session


def run(graph, images):
    onnx.shape_inference.infer_shapes(graph, check_type=True, strict_mode=True)
    return plain_session(graph.SerializeToString()).run(None, {"images": images})


def types_in_half(body, float_nodes=(), **values):
    """The width in bits of each float tensor, and the constants, once converted."""
    text = f"(uint8[1, 32, 64, 3] images) => (float[] y) {{ x = Cast<to=1>(images) {body} }}"
    graph = to_half(parse(text, **values), float_nodes)
    assert run(graph, noise(0))[0].dtype == np.float32
    bits = {TensorProto.FLOAT: 32, TensorProto.FLOAT16: 16}
    return {name: bits.get(kind) for name, kind in element_types(graph).items()}, constants(graph)


def test_stripping_leaves_the_float_graph():
    graph = strip_quantisation(corrector().onnx)
    assert [node.op_type for node in graph.graph.node] == ["Cast", "Transpose", "Conv"]
    assert set(constants(graph)) == {"filters", "bias"}


def test_named_nodes_and_outputs_stay_in_fp32_and_may_share_a_constant():
    body = "a = Mul(x, k) b = Mul(a, k) c = Relu(b) y = Neg(c)"
    bits, values = types_in_half(body, {"b"}, k=np.float32(0.1))
    assert [bits[name] for name in "xabcy"] == [16, 16, 32, 16, 32]
    assert {value.dtype.name for value in values.values()} == {"float16", "float32"}


def test_sums_over_a_frame_and_sizes_stay_in_fp32():
    body = "mean = GlobalAveragePool(x) n = Size(x) count = Cast<to=1>(n) y = Div(mean, count)"
    bits, _ = types_in_half(body)
    assert (bits["mean"], bits["count"]) == (32, 32)


def test_resize_keeps_its_scales_in_fp32():
    body = "big = Resize(x, , scales) y = Neg(big)"
    bits, _ = types_in_half(body, scales=np.float32([1, 2, 2, 1]))
    assert (bits["big"], bits["scales"]) == (16, 32)


def test_constants_neither_overflow_nor_vanish():
    _, values = types_in_half("a = Min(x, k) y = Neg(a)", k=np.float32([-1e9, 0, 1e-12]))
    assert values["k/half"].tolist() == [-65504, 0, 2**-24]


def quantises_fp16_by_rounding():
    graph = parse(
        "(float16[1] images) => (uint8[1] y) { y = QuantizeLinear(images, step) }",
        step=np.float16(1),
    )
    return run(graph, np.float16([1.9]))[0] == 2


@pytest.mark.parametrize("name", bundled_models())
def test_bundled_model_agrees_with_its_fp32_self(name):
    model = load_model(name)
    frame, side_px = DemoFlight().render(0), model.description.working_size_px or 48
    images = frame[None, 280 : 280 + side_px, 560 : 560 + side_px].copy()
    if model.description.task == "detect":  # A whole frame, as an engine's own check has.
        images = resize(frame, (640, 352))[None]
    expected = run(lower(Job(model, "fp32", images.shape), half=False), images)
    for precision in ("fp16", "int8")[: 1 + model.has_int8]:
        job = Job(model, precision, images.shape)
        graph = lower(job, half=True)
        types = element_types(graph)
        for conv in (node for node in graph.graph.node if node.op_type == "Conv"):
            exact = conv.name in model.description.float_nodes
            assert types[conv.output[0]] == (TensorProto.FLOAT if exact else TensorProto.FLOAT16)
        if precision == "int8" and not quantises_fp16_by_rounding():
            graph = lower(job, half=False)  # This ONNX Runtime can judge the scales only in FP32.
        agrees, figure = compare(job, [run(graph, images)], [expected])
        assert agrees, f"{precision}: {figure}"
