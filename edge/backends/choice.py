"""Picking a backend."""

import logging
from importlib.util import find_spec

from edge.backends.base import Backend
from edge.device.jetson import is_jetson
from edge.errors import BackendError

log = logging.getLogger(__name__)


def open_backend(name: str) -> Backend:
    """`auto` is TensorRT where it works. A Jetson uses its CPU only when told to."""
    if name == "openvino":
        from edge.backends.ov.backend import OpenVinoBackend

        return OpenVinoBackend()
    required = name in ("tensorrt", "dla") or (name == "auto" and is_jetson())
    if required or (name == "auto" and find_spec("tensorrt")):
        from edge.backends.trt.backend import TensorRtBackend

        try:
            return TensorRtBackend(dla=name == "dla")
        except BackendError as error:
            if required:
                raise BackendError(f"{error} Or pass --backend onnxruntime for the CPU.") from error
            log.warning("Using the CPU. %s", error)

    from edge.backends.onnxrt.backend import OnnxRuntimeBackend

    return OnnxRuntimeBackend()
