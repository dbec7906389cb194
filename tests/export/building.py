"""An imported model through calibration and the real builder of TensorRT-RTX."""

import warnings
from importlib import import_module
from importlib.util import find_spec

from calibration.calibrate import calibrate
from edge.backends.base import Job
from edge.backends.trt.builder import build_engine
from edge.backends.trt.lowering import lower
from edge.model.file import load_model
from tests.support import require


def assert_builds(path, data, size_wh=(320, 192)):
    """In FP32, FP16 and INT8. Seeded weights have no accuracy to keep, so any loss will do."""
    require(find_spec("tensorrt_rtx_bindings"), "TensorRT-RTX is missing: pip install '.[dev]'")
    import_module("tensorrt_rtx_libs")
    calibrated, description = path.with_name("int8.onnx"), load_model(path).description
    width, height = description.input_wh or size_wh
    lenient = {"conf": 0.001, "max_drop": 100, "ranges": "min-max", "overwrite": True}
    calibrate(path, [data], calibrated, frames=4, size=max(width, height), **lenient)
    for file, precision in ((path, "fp32"), (path, "fp16"), (calibrated, "int8")):
        model = load_model(file)
        assert model.has_int8 == (precision == "int8")
        graph = lower(Job(model, precision, (1, height, width, 3)), half=precision != "fp32")
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", ".*Timing cache operations are no-ops")
            rtx = import_module("tensorrt_rtx_bindings")
            assert build_engine(rtx, graph, 1 << 30, path.with_name("timings"))[1:4] == b"trt"
