"""A model compiled by OpenVINO."""

import queue
import sys
from types import ModuleType
from typing import Any

import numpy as np
from onnx import ModelProto

from edge.backends.base import Runner
from edge.device.machine import usable_cores
from edge.errors import BackendError


def import_openvino() -> ModuleType:
    """Without its converter, whose mere import reports to Intel."""
    if "openvino" not in sys.modules:
        sys.modules["openvino.tools.ovc"] = None  # type: ignore[assignment]
    try:
        import openvino
    except ImportError as error:
        raise BackendError(
            "OpenVINO is missing. In a checkout: pip install '.[openvino]'"
        ) from error
    finally:
        if sys.modules.get("openvino.tools.ovc", True) is None:
            del sys.modules["openvino.tools.ovc"]
    return openvino


class OpenVinoRunner(Runner):
    def __init__(self, graph: ModelProto, half: bool, lanes: int, name: str) -> None:
        """With `half` it computes in 16 bits, if the CPU has them."""
        self._name, core = name, import_openvino().Core()
        settings = {
            "EXECUTION_MODE_HINT": "PERFORMANCE" if half else "ACCURACY",
            "NUM_STREAMS": lanes,
            "INFERENCE_NUM_THREADS": usable_cores(),
            "ENABLE_CPU_PINNING": False,
        }
        try:
            model = core.compile_model(core.read_model(graph.SerializeToString()), "CPU", settings)
        except Exception as error:  # Its exceptions share no narrower base.
            raise BackendError(
                f"OpenVINO refused {name}: {error} Use --backend onnxruntime."
            ) from error
        self._requests: Any = queue.SimpleQueue()
        for _ in range(lanes):
            self._requests.put(model.create_infer_request())

    def __call__(self, images: np.ndarray) -> list[np.ndarray]:
        requests = self._requests
        request = requests.get()
        try:
            return list(request.infer([images]).values())
        except RuntimeError as error:
            raise BackendError(
                f"OpenVINO failed to run {self._name} on input {images.shape}: {error}"
            ) from error
        finally:
            requests.put(request)

    def close(self) -> None:
        self._requests = None
