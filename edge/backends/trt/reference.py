"""ONNX Runtime's answers. On some Orins it aborts, so it runs in a process of its own."""

from collections.abc import Sequence

import numpy as np
from onnx import ModelProto

from edge.backends.base import Outputs
from edge.device.isolation import isolated

Inputs = dict[str, np.ndarray]


def reference_outputs(graph: ModelProto, samples: Sequence[Inputs]) -> list[Outputs]:
    return isolated(_run, graph, samples)


def _run(graph: ModelProto, samples: Sequence[Inputs]) -> list[Outputs]:
    from onnxruntime import InferenceSession

    from edge.backends.onnxrt.cpu import PROVIDERS
    from edge.backends.onnxrt.runner import session_options

    session = InferenceSession(graph.SerializeToString(), session_options(0), PROVIDERS)
    return [session.run(None, inputs) for inputs in samples]
