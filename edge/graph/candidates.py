"""Cutting a detector's tens of thousands of anchors to the few worth suppressing."""

from collections.abc import Sequence

import numpy as np
from onnx import ModelProto, NodeProto, TensorProto

from edge.graph.edit import (
    TO_PIXELS,
    add_node,
    attributes,
    constants,
    consumers,
    made_through,
    producers,
    rename,
    rewire,
    set_outputs,
    tidy,
)
from edge.model.description import DETECTOR_OUTPUTS, Gate

MAX_TOP_K = 3840
"""TensorRT's limit."""


def decode_only_likely(model: ModelProto, gates: Sequence[Gate], min_score: float) -> ModelProto:
    """Skip the cells that cannot reach `min_score`. For a batch of one; output sizes vary."""
    readers, made_from = consumers(model), {gate.bound for gate in gates}
    # A node that leads to a bound needs every cell. The others only decode.
    for node in reversed(model.graph.node):
        if made_from.intersection(node.output):
            made_from.update(node.input)
    made_by, values = producers(model), constants(model)
    for gate in gates:
        if _screen_integers(model, gate, min_score, made_by, readers, values):
            continue
        name, floor = f"{gate.bound}/likely", np.array(min_score, np.float32)
        likely = add_node(model, "GreaterOrEqual", [gate.bound, floor], name)
        places = add_node(model, "NonZero", [likely], f"{name}/places")
        cells = _distinct(model, add_node(model, "Gather", [places, np.array(1)], f"{name}/all"))
        for rows in gate.rows:
            picked = add_node(model, "Gather", [rows, cells], f"{rows}/picked", axis=1)
            rewire((n for n in readers[rows] if made_from.isdisjoint(n.output)), {rows: picked})
    _declare_outputs(model)
    return tidy(model)


def _screen_integers(
    model: ModelProto,
    gate: Gate,
    min_score: float,
    made_by: dict[str, NodeProto],
    readers: dict[str, list[NodeProto]],
    values: dict[str, np.ndarray],
) -> bool:
    """Where the bound is a linear layer on INT8 features, pick the cells before any float is made.

    The features are never negative, so weights that are rounded up can only let too many through.
    """
    kinds = "Sigmoid", "Add", "MatMul", "Reshape", "Transpose", "DequantizeLinear"
    if not (chain := made_through(made_by, gate.bound, *kinds)) or min_score >= 1:
        return False
    _, add, product, flatten, transpose, dequantise = chain
    features, levels = flatten.output[0], dequantise.input[0]
    named = product.input[1], add.input[1], *dequantise.input[1:]
    if features not in gate.rows or not all(name in values for name in named):
        return False
    weights, bias, scale, zero = (values[name] for name in named)
    if zero != np.iinfo(zero.dtype).min or attributes(transpose)["perm"] != list(TO_PIXELS):
        return False

    # Seven bits cannot saturate on any CPU, and the quick kernel takes filters in fours.
    step = max(np.abs(weights).max() / 63, 1e-12)
    count, name, one = -(-len(bias) // 4) * 4, f"{gate.bound}/likely", np.array(1, np.float32)
    filters, offsets = np.zeros((count, len(weights), 1, 1), np.int8), np.zeros(count, np.int32)
    filters[: len(bias), :, 0, 0] = np.ceil(weights.T / step)
    lacking = np.log(min_score / (1 - min_score)) - bias.astype(np.float64)
    offsets[: len(bias)] = np.clip(2 - np.floor(lacking / (step * scale)), -(2**30), 2**30)
    inputs = [levels, one, zero, filters, one, np.array(0, np.int8), one, zero, offsets]
    excess = add_node(model, "QLinearConv", inputs, name)
    excess = add_node(model, "Transpose", [excess], f"{name}/pixels", perm=TO_PIXELS)
    excess = add_node(model, "Reshape", [excess, np.array([-1])], f"{name}/flat")
    excess = add_node(model, "DequantizeLinear", [excess, one, zero], f"{name}/excess")
    places = add_node(model, "NonZero", [excess], f"{name}/places")
    cells = _distinct(model, add_node(model, "Div", [places, np.array(count)], f"{name}/all"))

    rows = add_node(model, "Transpose", [levels], f"{features}/pixels", perm=TO_PIXELS)
    rows = add_node(model, "Reshape", [rows, np.array([1, -1, len(weights)])], f"{rows}/rows")
    rows = add_node(model, "Gather", [rows, cells], f"{rows}/picked", axis=1)
    rows = add_node(model, "DequantizeLinear", [rows, scale, zero], f"{features}/picked")
    rewire(readers[features], {features: rows})
    for rows in sorted(set(gate.rows) - {features, gate.bound}):
        picked = add_node(model, "Gather", [rows, cells], f"{rows}/picked", axis=1)
        rewire(readers[rows], {rows: picked})
    return True


def _distinct(model: ModelProto, cells: str) -> str:
    return add_node(model, "Unique", [cells], f"{cells}/distinct")


def keep_best(model: ModelProto, count: int) -> ModelProto:
    """Keep the `count` best anchors of each image, so that output sizes are small and fixed."""
    boxes, scores, classes = DETECTOR_OUTPUTS
    rename(model, {name: f"{name}/dense" for name in DETECTOR_OUTPUTS})
    add_node(model, "TopK", [f"{scores}/dense", np.array([count])], f"best/{scores}", axis=1)
    model.graph.node[-1].output.append("best/rows")
    add_node(model, "GatherElements", [f"{classes}/dense", "best/rows"], f"best/{classes}", axis=1)
    column = add_node(model, "Unsqueeze", ["best/rows", np.array([2])], "best/column")
    corners = add_node(model, "Expand", [column, np.array([1, 1, 4])], "best/corners")
    add_node(model, "GatherElements", [f"{boxes}/dense", corners], f"best/{boxes}", axis=1)
    rename(model, {f"best/{name}": name for name in DETECTOR_OUTPUTS})
    _declare_outputs(model)
    return tidy(model)


def _declare_outputs(model: ModelProto) -> None:
    types = (TensorProto.FLOAT, TensorProto.FLOAT, TensorProto.INT32)
    set_outputs(model, dict(zip(DETECTOR_OUTPUTS, types, strict=True)))
