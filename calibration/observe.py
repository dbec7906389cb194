"""One pass over real frames, for the size of every tensor and the spread of those for INT8."""

from collections.abc import Collection, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass
from typing import Any

import numpy as np
from onnx import ModelProto, TensorProto

from calibration.filters import filter_limits
from calibration.placement import Group
from calibration.ranges import Histogram, Ranges, filters_name
from edge.backends.onnxrt.runner import OnnxRuntimeRunner
from edge.errors import AccuracyError
from edge.graph.edit import add_node, clone, constants, consumers, element_types, set_outputs
from edge.pipeline.overlap import overlapped

MAX_VALUES = 1 << 15
"""Of one tensor in one frame. Beyond twice that, an even sample is counted."""
SILENT_BELOW = -8.0
"""A sigmoid gives nothing below this, so neither does SiLU, and no level need be spent there."""


@dataclass(frozen=True)
class Observation:
    peaks: dict[str, float]
    """The largest magnitude of every float tensor that is computed."""
    histograms: dict[Group, Histogram]
    filter_ranges: Ranges

    def ranges(self, rule: str) -> Ranges:
        limits = {group: histogram.limit(rule) for group, histogram in self.histograms.items()}
        activations = {name: limit for group, limit in limits.items() for name in group}
        return {**activations, **self.filter_ranges}


def observe(
    graph: ModelProto,
    layers: Collection[str],
    groups: Sequence[Group],
    inputs: Iterator[np.ndarray],
    lanes: int,
) -> Observation:
    histograms = {group: Histogram() for group in groups}
    watched = {name: histogram for group, histogram in histograms.items() for name in group}
    types, readers = element_types(graph), consumers(graph)
    made = (name for node in graph.graph.node for name in node.output)
    tensors = [name for name in made if types.get(name) == TensorProto.FLOAT or name in watched]
    silu = {name for name in watched if {n.op_type for n in readers[name]} == {"Mul", "Sigmoid"}}
    convolutions = [node for node in graph.graph.node if node.name in layers]
    sums: dict[str, Any] = {conv.input[0]: 0 for conv in convolutions}
    probe, peaks = _probe(graph, tensors, watched, sums), np.zeros(len(tensors))
    outputs = [output.name for output in probe.graph.output]
    with closing(overlapped(inputs, OnnxRuntimeRunner(probe, threads=1), lanes)) as frames:
        for values in frames:
            seen = dict(zip(outputs, values, strict=True))
            ends = np.array([(seen[f"{name}/low"], seen[f"{name}/high"]) for name in tensors])
            peaks = np.maximum(peaks, np.abs(ends).max(1))
            sums = {name: total + seen[f"{name}/means"] for name, total in sums.items()}
            for name, histogram in watched.items():
                floor = SILENT_BELOW if name in silu else -np.inf
                sample = np.abs(np.maximum(seen[f"{name}/sample"], np.float32(floor)))
                largest = max(float(seen[f"{name}/high"]), -max(float(seen[f"{name}/low"]), floor))
                if not np.isfinite(largest + sample.sum()):
                    raise AccuracyError(
                        f"The model's tensor {name} is not finite, even in FP32. Check its weights."
                    )
                histogram.add(sample, largest, float(seen[f"{name}/weight"][0]))
    weights = constants(graph)
    filter_ranges = {
        filters_name(conv.name): filter_limits(weights[conv.input[1]], sums[conv.input[0]])
        for conv in convolutions
    }
    return Observation(dict(zip(tensors, peaks.tolist(), strict=True)), histograms, filter_ranges)


def _probe(
    graph: ModelProto, tensors: Sequence[str], sampled: Collection[str], averaged: Collection[str]
) -> ModelProto:
    """A graph that sums each tensor up as it goes. Returning them whole would take gigabytes."""
    probe, outputs = clone(graph), []
    # ONNX Runtime works on the last node's needs first, so this way each tensor is freed early.
    for name in reversed(tensors):
        for op_type, end in (("ReduceMin", "low"), ("ReduceMax", "high")):
            outputs.append(add_node(probe, op_type, [name], f"{name}/{end}", keepdims=0))
        if name in sampled:
            outputs += _add_sample(probe, name)
        if name in averaged:
            # Not GlobalAveragePool, which the optimiser replaces, and so takes out of this order.
            axes = np.array([0, 2, 3])
            outputs.append(add_node(probe, "ReduceMean", [name, axes], f"{name}/means", keepdims=0))
    set_outputs(probe, dict.fromkeys(outputs, TensorProto.FLOAT))
    return probe


def _add_sample(probe: ModelProto, name: str) -> list[str]:
    """An even sample, and its step. That is odd, so that it does not keep to the same columns."""
    flat = add_node(probe, "Reshape", [name, np.array([-1])], f"{name}/flat")
    count = add_node(probe, "Shape", [flat], f"{name}/count")
    ratio = add_node(probe, "Div", [count, np.array([MAX_VALUES])], f"{name}/ratio")
    step = add_node(probe, "BitwiseOr", [ratio, np.array([1])], f"{name}/every")
    return [
        add_node(
            probe, "Slice", [flat, np.array([0]), count, np.array([0]), step], f"{name}/sample"
        ),
        add_node(probe, "Cast", [step], f"{name}/weight", to=TensorProto.FLOAT),
    ]
