"""An ONNX Runtime session."""

import numpy as np
import onnxruntime
from onnx import ModelProto

from edge.backends.base import Runner
from edge.backends.onnxrt.cpu import PROVIDERS, integer_kernels_saturate
from edge.errors import BackendError


def session_options(threads: int) -> onnxruntime.SessionOptions:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    options.log_severity_level = 4  # Failures arrive as exceptions.
    # Idle threads would otherwise spin between frames, on cores that decoding needs.
    options.add_session_config_entry("session.force_spinning_stop", "1")
    # It would round the filters of a layer that calibration returned to float.
    options.add_session_config_entry(
        "optimization.disable_specified_optimizers", "WeightBiasQuantization"
    )
    if integer_kernels_saturate():  # The exact kernels take twice as long, so only if need be.
        options.add_session_config_entry("session.x64quantprecision", "1")
    return options


class OnnxRuntimeRunner(Runner):
    def __init__(self, graph: ModelProto, threads: int = 0, name: str = "the model") -> None:
        """0 threads is one for each core."""
        self._name = name
        try:
            self._session = onnxruntime.InferenceSession(
                graph.SerializeToString(), session_options(threads), PROVIDERS
            )
        except Exception as error:  # Its exceptions share no narrower base.
            raise BackendError(f"ONNX Runtime refused {name}: {error} Export it again.") from error
        self._input = graph.graph.input[0].name

    def __call__(self, images: np.ndarray) -> list[np.ndarray]:
        try:
            return self._session.run(None, {self._input: images})
        except Exception as error:
            raise BackendError(
                f"ONNX Runtime failed to run {self._name} on input {images.shape}: {error}"
            ) from error

    def close(self) -> None:
        self._session = None
