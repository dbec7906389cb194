"""Writing scales into a graph as Q/DQ pairs, by TensorRT's rules.

Signed, symmetric, a scale for each filter, and biases left in float. The float weights stay.
"""

import itertools
from collections.abc import Collection, Sequence
from dataclasses import replace

import numpy as np
from onnx import ModelProto

from calibration.placement import place
from calibration.ranges import Ranges, filters_name, scale_for
from edge.graph.edit import (
    add_constant,
    add_node,
    clone,
    consumers,
    producers,
    rewire,
    tidy,
)
from edge.model.file import Model


def with_scales(model: Model, layers: Collection[str], ranges: Ranges) -> Model:
    """A copy in which these convolutions compute in INT8. `ranges` may hold more than they need."""
    graph = clone(model.onnx)
    readers = consumers(graph)
    for conv in [node for node in graph.graph.node if node.name in layers]:
        name = filters_name(conv.name)
        conv.input[1] = _add_pair(graph, conv.input[1], name, ranges[name], axis=0)
    for name in itertools.chain(*place(model.onnx, layers, model.description.float_nodes)):
        nodes = [node for node in readers[name] if node.op_type != "Shape"]
        rewire(nodes, {name: _add_pair(graph, name, name, ranges[name])})
    return replace(model, onnx=tidy(graph))


def as_on_gpu(model: Model) -> Model:
    """A copy that ONNX Runtime rounds as TensorRT does, to the letter of the file.

    On a CPU, a tensor that is known never to be negative gets twice the levels. An Identity before
    each rounding hides what is known.
    """
    graph = clone(model.onnx)
    weights, made_by = {tensor.name for tensor in graph.graph.initializer}, producers(graph)
    readers = consumers(graph)
    for node in list(graph.graph.node):
        if node.op_type != "QuantizeLinear" or (source := node.input[0]) in weights:
            continue
        node.input[0] = add_node(graph, "Identity", [source], f"{node.name}/signed")
        relu = made_by[source]
        if relu.op_type == "Relu" and len(readers[source]) == 1:
            # Rounding before it too changes nothing, and lets the convolution stay in integers.
            relu.input[0] = _add_rounding(graph, relu.input[0], node.input[1:], f"{source}/early")
    return replace(model, onnx=tidy(graph))


def _add_pair(
    model: ModelProto, tensor: str, name: str, limit: np.ndarray | float, **axis: int
) -> str:
    scale = scale_for(limit)
    parameters = [
        add_constant(model, f"{name}/scale", scale),
        add_constant(model, f"{name}/zero_point", np.zeros(scale.shape, np.int8)),
    ]
    return _add_rounding(model, tensor, parameters, name, **axis)


def _add_rounding(
    model: ModelProto, tensor: str, parameters: Sequence[str], name: str, **axis: int
) -> str:
    levels = add_node(model, "QuantizeLinear", [tensor, *parameters], f"{name}/q", **axis)
    return add_node(model, "DequantizeLinear", [levels, *parameters], f"{name}/dq", **axis)
