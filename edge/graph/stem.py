"""A faster spelling of a detector's first integer convolution."""

import numpy as np
from onnx import ModelProto, NodeProto, helper

from edge.graph.edit import (
    TO_PIXELS,
    TO_PLANES,
    add_node,
    attributes,
    constants,
    consumers,
    rewire,
    tidy,
)


def regroup_stem(model: ModelProto) -> ModelProto:
    """Read four pixels as twelve channels. The result is the same to the bit.

    ONNX Runtime's quick kernel needs channels in fours, and three take it five times as long.
    For a graph from `to_integer_kernels`, whose input widths are multiples of four.
    """
    readers, values, image = consumers(model), constants(model), model.graph.input[0].name
    chain = _sole_readers(readers, image, "Transpose", "DequantizeLinear", "Conv", "QuantizeLinear")
    if not chain:
        return model
    transpose, _, conv, quantise = chain
    shape = attributes(conv)
    parameters = [node for node in model.graph.node if node.output[0] in conv.input[1:]]
    filters = values[next(n.input[0] for n in parameters if n.output[0] == conv.input[1])]
    if (filters.shape[1:], shape.get("strides"), shape.get("pads")) != ((3, 3, 3), [2, 2], [1] * 4):
        return model

    # Each group of four pixels gives two output pixels, from itself and the group before it.
    count = len(filters)
    wide = np.zeros((2, count, 3, 3, 8), filters.dtype)
    wide[0, ..., 3:6] = wide[1, ..., 5:8] = filters
    wide = wide.reshape(2 * count, 3, 3, 2, 4).transpose(0, 4, 1, 2, 3).reshape(-1, 12, 3, 2)
    for node in parameters:
        inputs = [wide if values[n].ndim == 4 else np.tile(values[n], 2) for n in node.input]
        name = add_node(model, "DequantizeLinear", inputs, f"{node.name}/paired", axis=0)
        rewire([conv], {node.output[0]: name})
    del conv.attribute[:]
    conv.attribute.extend(
        [helper.make_attribute("strides", [2, 1]), helper.make_attribute("pads", [1, 1, 1, 0])]
    )
    transpose.input[0] = add_node(model, "Reshape", [image, np.array([0, 0, -1, 12])], "stem/fours")
    pairs = add_node(model, "Transpose", quantise.output, "stem/pairs", perm=TO_PIXELS)
    pixels = add_node(model, "Reshape", [pairs, np.array([0, 0, -1, count])], "stem/pixels")
    planes = add_node(model, "Transpose", [pixels], "stem/planes", perm=TO_PLANES)
    rewire(readers[quantise.output[0]], {quantise.output[0]: planes})
    return tidy(model)


def _sole_readers(
    readers: dict[str, list[NodeProto]], tensor: str, *op_types: str
) -> list[NodeProto]:
    """The chain of such nodes from `tensor`, or nothing if it branches or differs."""
    chain = []
    for op_type in op_types:
        nodes = [node for node in readers[tensor] if node.op_type != "Shape"]
        if [node.op_type for node in nodes] != [op_type]:
            return []
        chain.append(nodes[0])
        tensor = nodes[0].output[0]
    return chain
