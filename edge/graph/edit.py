"""Small edits of an ONNX graph, from which the rewrites are made. They work in place."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from graphlib import TopologicalSorter
from typing import Any

import numpy as np
import onnx
from onnx import ModelProto, NodeProto, helper, numpy_helper

TO_PLANES, TO_PIXELS = (0, 3, 1, 2), (0, 2, 3, 1)


def clone(model: ModelProto) -> ModelProto:
    copy = ModelProto()
    copy.CopyFrom(model)
    return copy


def producers(model: ModelProto) -> dict[str, NodeProto]:
    return {name: node for node in model.graph.node for name in node.output}


def consumers(model: ModelProto) -> dict[str, list[NodeProto]]:
    readers = defaultdict(list)
    for node in model.graph.node:
        for name in dict.fromkeys(node.input):
            readers[name].append(node)
    return readers


def constants(model: ModelProto) -> dict[str, np.ndarray]:
    return {tensor.name: numpy_helper.to_array(tensor) for tensor in model.graph.initializer}


def element_types(model: ModelProto) -> dict[str, int]:
    graph = onnx.shape_inference.infer_shapes(model).graph
    values = (*graph.input, *graph.value_info, *graph.output)
    types = {value.name: value.type.tensor_type.elem_type for value in values}
    return types | {tensor.name: tensor.data_type for tensor in graph.initializer}


def attributes(node: NodeProto) -> dict[str, Any]:
    return {each.name: helper.get_attribute_value(each) for each in node.attribute}


def made_through(made_by: Mapping[str, NodeProto], tensor: str, *op_types: str) -> list[NodeProto]:
    """The nodes of these types that lead back from `tensor` by first inputs, or nothing."""
    chain = []
    for op_type in op_types:
        if tensor not in made_by or made_by[tensor].op_type != op_type:
            return []
        chain.append(made_by[tensor])
        tensor = chain[-1].input[0]
    return chain


def add_constant(model: ModelProto, name: str, value: np.ndarray | np.generic) -> str:
    model.graph.initializer.append(numpy_helper.from_array(np.asarray(value), name))
    return name


def add_node(
    model: ModelProto,
    op_type: str,
    inputs: Sequence[str | np.ndarray],
    name: str,
    **settings: Any,
) -> str:
    """Append a node whose one output has its name. Arrays become constants. `tidy` orders it."""
    names = [
        value if isinstance(value, str) else add_constant(model, f"{name}/{index}", value)
        for index, value in enumerate(inputs)
    ]
    model.graph.node.append(helper.make_node(op_type, names, [name], name, **settings))
    return name


def rewire(nodes: Iterable[NodeProto], renames: Mapping[str, str]) -> None:
    """Make these nodes read other tensors."""
    for node in nodes:
        node.input[:] = [renames.get(name, name) for name in node.input]


def rename(model: ModelProto, renames: Mapping[str, str]) -> None:
    """Rename tensors among the nodes. The lists of inputs and outputs stay as they are."""
    rewire(model.graph.node, renames)
    for node in model.graph.node:
        node.output[:] = [renames.get(name, name) for name in node.output]


def set_outputs(model: ModelProto, types: Mapping[str, int]) -> None:
    del model.graph.output[:]
    for name, element_type in types.items():
        model.graph.output.append(helper.make_tensor_value_info(name, element_type, None))


def fix_input_shape(model: ModelProto, shape: Sequence[int]) -> None:
    for dimension, size in zip(model.graph.input[0].type.tensor_type.shape.dim, shape, strict=True):
        dimension.dim_value = size


def upstream(model: ModelProto, tensors: Iterable[str]) -> dict[str, NodeProto]:
    """The nodes that these tensors depend on, by the name of their first output."""
    made_by, found, pending = producers(model), {}, list(tensors)
    while pending:
        node = made_by.get(pending.pop())
        if node is not None and node.output[0] not in found:
            found[node.output[0]] = node
            pending.extend(node.input)
    return found


def tidy(model: ModelProto) -> ModelProto:
    """Drop what no output needs, and put the nodes in an order in which they can run."""
    graph, made_by = model.graph, producers(model)
    needed = upstream(model, (output.name for output in graph.output))
    sources = {
        key: [made_by[name].output[0] for name in node.input if name in made_by]
        for key, node in needed.items()
    }
    place = {key: index for index, key in enumerate(TopologicalSorter(sources).static_order())}
    graph.node.sort(key=lambda node: place.get(node.output[0], len(place)))
    del graph.node[len(place) :]
    read = {name for node in graph.node for name in node.input}
    for index in reversed(range(len(graph.initializer))):
        if graph.initializer[index].name not in read:
            del graph.initializer[index]
    del graph.value_info[:]  # Rewrites change shapes and types, so these notes would mislead.
    return model
