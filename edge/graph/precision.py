"""One file at several precisions: without its INT8 scales, or with its floats halved."""

import itertools
from collections.abc import Collection

import numpy as np
from onnx import ModelProto, NodeProto, TensorProto

from edge.graph.edit import (
    add_constant,
    add_node,
    constants,
    element_types,
    producers,
    rewire,
    tidy,
)

FLOAT, HALF = TensorProto.FLOAT, TensorProto.FLOAT16
HALF_MIN, HALF_MAX = 2.0**-24, float(np.finfo(np.float16).max)
LONG_SUMS = (
    "GlobalAveragePool", "ReduceMean", "ReduceSum", "ReduceSumSquare", "ReduceL1", "ReduceL2",
    "CumSum", "InstanceNormalization", "GroupNormalization", "LayerNormalization",
    "LpNormalization",
)  # fmt: skip
"""A sum of squares, or over a whole frame, overflows FP16 inside, where no check can see it."""


def strip_quantisation(model: ModelProto) -> ModelProto:
    rewire(model.graph.node, _unrounded(model))
    return tidy(model)


def strip_within_silu(model: ModelProto) -> ModelProto:
    """Round only its result. A CPU needs the pairs inside; they keep TensorRT from fusing it."""
    originals, made_by = _unrounded(model), producers(model)
    for product in (node for node in model.graph.node if node.op_type == "Mul"):
        for value, gate in itertools.permutations(product.input):
            sigmoid = made_by.get(originals.get(gate, gate))
            if sigmoid and sigmoid.op_type == "Sigmoid" and sigmoid.input[0] == value:
                rewire([sigmoid, product], originals)
    return tidy(model)


def _unrounded(model: ModelProto) -> dict[str, str]:
    """For the output of each Q/DQ pair, its input."""
    made_by = producers(model)
    return {
        node.output[0]: made_by[node.input[0]].input[0]
        for node in model.graph.node
        if node.op_type == "DequantizeLinear"
    }


def to_half(model: ModelProto, float_nodes: Collection[str]) -> ModelProto:
    """Compute in FP16, but for `float_nodes`. Inputs and outputs keep their types.

    The casts are explicit because TensorRT 11 has no precision flags.
    """
    types, values = element_types(model), constants(model)
    floats = {name for name, element_type in types.items() if element_type == FLOAT}
    outputs = {output.name for output in model.graph.output}
    halved: set[str] = set()
    converted: dict[str, str] = {}

    def as_type(name: str, half: bool) -> str:
        if name not in floats or (name in halved) == half:
            return name
        if name not in converted:
            if name in values:
                converted[name] = add_constant(model, f"{name}/half", _halve(values[name]))
            else:
                to = HALF if half else FLOAT
                converted[name] = add_node(model, "Cast", [name], f"{name}/cast", to=to)
        return converted[name]

    for node in model.graph.node:
        if node.op_type == "QuantizeLinear" and node.input[0] in values:
            # Halving would tip some weights to the next level, so they are rounded first.
            filters, name = values[node.input[0]], f"{node.name}/rounded"
            steps = values[node.input[1]].reshape(-1, *[1] * (filters.ndim - 1))
            values[name] = np.rint(filters / steps) * steps
            node.input[0] = add_constant(model, name, values[name])
            floats.add(name)

    for node in list(model.graph.node):
        data = _data_inputs(node)
        # Pixels fit FP16 exactly. Other integers, such as sizes, may not.
        from_pixels = node.op_type == "Cast" and types.get(node.input[0]) == TensorProto.UINT8
        follows_inputs = from_pixels or not floats.isdisjoint(node.input[:data])
        exact = node.name in float_nodes or node.op_type in LONG_SUMS
        half = follows_inputs and not exact and outputs.isdisjoint(node.output)
        for index, name in enumerate(node.input):
            if node.op_type not in ("Cast", "Shape"):
                node.input[index] = as_type(name, half and index < data)
        if half:
            halved.update(floats.intersection(node.output))
        if node.op_type == "Cast" and node.output[0] in halved:
            next(attribute for attribute in node.attribute if attribute.name == "to").i = HALF
    return tidy(model)


def _halve(value: np.ndarray) -> np.ndarray:
    """Nothing becomes infinite, and nothing zero, or an epsilon would stop guarding a division."""
    return (np.sign(value) * np.clip(np.abs(value), HALF_MIN, HALF_MAX)).astype(np.float16)


def _data_inputs(node: NodeProto) -> int:
    """How many leading inputs may be FP16. ONNX wants the others in FP32."""
    return {"Resize": 1, "Range": 0}.get(node.op_type, len(node.input))
