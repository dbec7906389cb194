"""Questions for the installed libraries, which `doctor` must outlive however broken they are."""

import time
from collections.abc import Callable
from typing import Any

from edge.device.isolation import isolated

Facts = dict[str, Any]
TIMEOUT_S = 120.0


def ask(probe: Callable[[], Facts]) -> Facts:
    if probe is inference:  # It may build engines, which takes minutes, and says so as it goes.
        return isolated(probe, quiet=False)
    return isolated(probe, timeout_s=TIMEOUT_S)


def opencv() -> Facts:
    import cv2

    from edge.gstreamer import has_gstreamer

    return {"version": cv2.__version__, "gstreamer": has_gstreamer()}


def onnx_runtime() -> Facts:
    import onnxruntime

    from edge.backends.onnxrt.cpu import integer_kernels_saturate

    return {"version": onnxruntime.__version__, "saturates": integer_kernels_saturate()}


def tensorrt() -> Facts:
    from edge.backends.trt.versions import import_tensorrt

    return {"version": import_tensorrt().__version__}


def cuda() -> Facts:
    from edge.backends.cuda.choice import open_cuda

    adapter = open_cuda()
    return {"library": adapter.library, **vars(adapter.gpu)}


def encoder() -> Facts:
    import av

    return {"version": av.__version__, "codec": av.Codec("libx264", "w").name}


def inference() -> Facts:
    from edge.pipeline.pipeline import Pipeline
    from edge.sources.demo.flight import DemoFlight

    image = DemoFlight().render(0)
    with Pipeline() as pipeline:
        pipeline(image)
        start_s = time.perf_counter()
        found = pipeline(image).detections
        latency_ms = 1000 * (time.perf_counter() - start_s)
        return {"ran": pipeline.describe(), "objects": len(found or ()), "latency_ms": latency_ms}
