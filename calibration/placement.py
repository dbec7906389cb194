"""Which tensors are quantised, and which of them share a scale."""

from collections import defaultdict
from collections.abc import Collection

import numpy as np
from onnx import ModelProto, NodeProto

from edge.graph.edit import constants, consumers, producers, upstream
from edge.graph.integer import MOVES_DATA, data_inputs, never_negative

Group = tuple[str, ...]
"""Activations with one scale, so that joining and pooling them only copies integers."""


def quantisable_convolutions(model: ModelProto, float_nodes: Collection[str]) -> list[str]:
    """Those with constant filters. Those that read a pooled vector cost nothing, and stay exact."""
    weights = constants(model)
    vectors: set[str] = set()
    for node in model.graph.node:
        computed = [name for name in node.input if name and name not in weights]
        if _pools_frame(node, weights) or (computed and vectors.issuperset(computed)):
            vectors.update(node.output)
    return [
        node.name
        for node in model.graph.node
        if node.op_type == "Conv"
        and node.name not in float_nodes
        and np.ndim(weights.get(node.input[1], 0)) == 4
        and node.input[0] not in vectors
    ]


def decoding(model: ModelProto) -> list[str]:
    """A detector's output layers and all that follows them. Scores and pixels share no scale."""
    varying = _from_pixels(model)
    single = {tensor.name for tensor in model.graph.initializer if tensor.dims[:1] == [1]}
    # A convolution to one channel with no bias is the mean of a box side's distribution.
    layers = [
        node
        for node in model.graph.node
        if node.op_type in ("Conv", "MatMul", "Gemm")
        and node.input[1] not in varying
        and not (node.op_type == "Conv" and len(node.input) == 2 and node.input[1] in single)
    ]
    body = upstream(model, (layer.input[0] for layer in layers))
    return [node.name for node in model.graph.node if node.output[0] not in body]


def place(model: ModelProto, layers: Collection[str], float_nodes: Collection[str]) -> list[Group]:
    """The activations to quantise, if the convolutions named in `layers` compute in INT8."""
    convolutions = [node for node in model.graph.node if node.name in layers]
    readers, made_by, positive = consumers(model), producers(model), never_negative(model)
    tensors: dict[str, None] = {}  # An ordered set, so that equal input gives an equal file.
    for conv in convolutions:
        after = readers[conv.output[0]]
        last = after[0] if [node.op_type for node in after] == ["Relu"] else conv
        tensors |= dict.fromkeys([conv.input[0], last.output[0]])

    # Grow backwards through the cheap nodes between convolutions, so no float tensor is left there.
    varying = _from_pixels(model)
    leader: dict[str, str] = {}

    def group_of(name: str) -> str:
        return group_of(leader[name]) if name in leader else name

    pending = list(tensors)
    while pending:
        name = pending.pop()
        node = made_by.get(name)
        if node is None or node.name in float_nodes or _reads_pixels(node, made_by):
            continue
        moves = node.op_type in MOVES_DATA
        sources = data_inputs(node) if moves else node.input
        # TensorRT refuses a quantised constant anywhere but in a layer's filters.
        if (moves or node.op_type in ("Add", "Mul")) and varying.issuperset(sources):
            for source in sources:
                if source not in tensors:
                    tensors[source] = None
                    pending.append(source)
                alike = (source in positive) == (name in positive)
                if moves and alike and group_of(source) != group_of(name):
                    leader[group_of(source)] = group_of(name)
    for node in model.graph.node:
        pools = node.op_type == "GlobalAveragePool" and node.name not in float_nodes
        if pools and node.input[0] in tensors:
            tensors[node.output[0]] = None

    groups = defaultdict(list)
    for name in tensors:
        groups[group_of(name)].append(name)
    return list(map(tuple, groups.values()))


def _pools_frame(node: NodeProto, values: dict[str, np.ndarray]) -> bool:
    if node.op_type in ("ReduceMean", "ReduceMax") and len(node.input) == 2:
        return sorted(values.get(node.input[1], np.zeros(1)) % 4) == [2, 3]
    return node.op_type in ("GlobalAveragePool", "GlobalMaxPool")


def _reads_pixels(node: NodeProto, made_by: dict[str, NodeProto]) -> bool:
    source = made_by.get(node.input[0])
    return source is None or source.op_type == "Cast"


def _from_pixels(model: ModelProto) -> set[str]:
    """The tensors that depend on what the image shows."""
    found = {value.name for value in model.graph.input}
    for node in model.graph.node:
        if node.op_type != "Shape" and not found.isdisjoint(node.input):
            found.update(node.output)
    return found
