import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from importlib.util import find_spec

import cv2
import numpy as np
import pytest

from edge import Pipeline
from edge.backends.base import Job
from edge.backends.choice import open_backend
from edge.backends.ov import backend as backends
from edge.errors import BackendError
from edge.model.file import load_model
from tests.support import require


@pytest.fixture
def backend():
    require(find_spec("openvino"), "OpenVINO is not installed")
    return open_backend("openvino")


@pytest.mark.parametrize("model", ["icsbp", "ldanet"])
def test_an_enhancer_gives_what_it_gives_on_onnx_runtime(backend, scene, model):
    image = cv2.resize(scene, (161, 90))
    ours, exact = (Pipeline(model, backend=name)(image) for name in ("openvino", "onnxruntime"))
    assert cv2.PSNR(ours.image(), exact.image()) > 45


def test_a_float_detector_gives_the_same_boxes(backend, scene):
    ours, exact = (
        Pipeline(backend=name, precision="fp32", size=320, conf=0.05)(scene).detections
        for name in ("openvino", "onnxruntime")
    )
    assert len(exact)
    np.testing.assert_allclose(ours.xyxy, exact.xyxy, atol=0.1)


@pytest.mark.parametrize(
    ("model", "agrees", "precision"),
    [("ldanet", True, "fp16"), ("ldanet", False, "fp32"), ("deblurnet", True, "fp32")],
)
def test_auto_takes_16_bits_only_if_they_are_safe(backend, monkeypatch, model, agrees, precision):
    monkeypatch.setattr(backends, "compare", lambda *_: (agrees, ""))
    assert backend.best_precision(Job(load_model(model), "fp32")) == precision


def test_more_threads_than_lanes_each_own_their_result(backend):
    runner = backend.load(Job(load_model("icsbp"), "fp32"), lanes=2)
    images = [np.full((1, 32, 32, 3), level, np.uint8) for level in range(40, 240, 10)]
    together = list(ThreadPoolExecutor(5).map(runner, images))
    assert all(np.array_equal(x[0], runner(y)[0]) for x, y in zip(together, images, strict=True))
    assert len({x[0].mean() for x in together}) == len(images)


def test_its_telemetry_is_never_loaded(backend):
    program = (
        "import sys, edge; edge.Pipeline('icsbp', backend='openvino')\n"
        "assert 'openvino' in sys.modules\n"
        "assert not [name for name in sys.modules if 'telemetry' in name and 'openvino' in name]"
    )
    # Should this fail, the variable still keeps it from sending.
    subprocess.run(["env", "CI=true", sys.executable, "-c", program], check=True)


def test_without_it_the_error_names_the_extra(monkeypatch):
    monkeypatch.setitem(sys.modules, "openvino", None)
    with pytest.raises(BackendError, match=r"\.\[openvino\]"):
        open_backend("openvino")
