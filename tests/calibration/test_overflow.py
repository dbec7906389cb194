import cv2
import numpy as np
import pytest
from onnx.reference import ReferenceEvaluator

from calibration.calibrate import calibrate
from edge.backends.base import Job
from edge.graph.edit import element_types
from edge.graph.precision import HALF
from edge.model.file import load_model
from tests.calibration import toys

UNFIT = {
    "a product overflows": (
        "x = Mul(b, b) y = Mul(x, b) last = Pow(y, k)",
        1 / 3,
        {"x", "y", "last"},
    ),
    "a product vanishes": (
        "x = Mul(b, k) y = Mul(x, k) z = Div(y, k) last = Div(z, k)",
        1e-5,
        {"y", "z"},
    ),
    "a constant overflows": ("x = Div(b, k) y = Mul(x, j) last = Mul(y, j)", 1e6, {"x"}),
}


def error_in_half(path, image):
    """In NumPy's FP16, since ONNX Runtime computes in FP32 whatever the graph says."""
    graph = Job(load_model(path), "fp16").graph(half=True)
    with np.errstate(all="ignore"):
        (made,) = ReferenceEvaluator(graph).run(None, {"images": image[None]})
    return np.abs(made[0].astype(int) - image).mean()


@pytest.mark.parametrize("int8", [True, False])
@pytest.mark.parametrize("fault", UNFIT)
def test_what_fp16_cannot_hold_stays_in_fp32_and_nothing_else(here, cells, fault, int8):
    body, k, unfit = UNFIT[fault]
    constants = {"k": np.float32(k), "j": np.float32(1000), "same": toys.mixing(np.eye(3))}
    body = f"a = Conv(planes, same) b = Relu(a) {body}"
    source = toys.enhancer(here / "a.onnx", body, **constants)
    result = calibrate(source, [cells], here / "b.onnx", int8=int8)
    model, image = load_model(here / "b.onnx"), cv2.imread(str(cells / "0.png"))[:16, :32]
    assert unfit == set(result.fp32_nodes) == set(model.description.float_nodes)
    assert model.has_int8 == int8
    assert element_types(Job(model, "fp16").graph(half=True))["a"] == HALF
    assert error_in_half(here / "b.onnx", image) <= 1
    assert error_in_half(source, image) > 10
