"""Finding the nodes that FP16 cannot hold."""

from collections.abc import Mapping

import numpy as np
from onnx import ModelProto

from edge.graph.edit import constants
from edge.graph.precision import HALF_MAX

HEADROOM = 4
"""For frames that go further than those seen."""
FAINTEST = float(np.finfo(np.float16).smallest_normal)
"""A tensor that never reaches this keeps too few digits."""


def unfit_for_half(graph: ModelProto, peaks: Mapping[str, float]) -> dict[str, float]:
    """The nodes that write or read a tensor beyond FP16's range, with that tensor's peak."""
    unfit = {
        name: peak
        for name, peak in peaks.items()
        if not (peak == 0 or FAINTEST <= peak <= HALF_MAX / HEADROOM)
    }
    for name, value in constants(graph).items():
        if value.dtype == np.float32 and (peak := float(np.abs(value).max(initial=0))) > HALF_MAX:
            unfit[name] = peak
    return {
        node.name: unfit[name]
        for node in graph.graph.node
        for name in (*node.input, *node.output)
        if name in unfit and node.op_type != "Shape"
    }
