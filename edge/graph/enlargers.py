"""A super-resolver's last layers, respelt to do their work before the picture is enlarged."""

from collections.abc import Collection, Mapping, Sequence

import numpy as np
from onnx import ModelProto, NodeProto, helper

from edge.graph.edit import add_node, attributes, constants, consumers, producers, rewire, tidy

MAX_COLOURS = 4
"""A convolution with so few filters makes a picture. Moving a wider one would only add work."""
ROWS, COLUMNS, END = 2, 3, np.iinfo(np.int32).max
Layer = tuple[np.ndarray, np.ndarray]
"""Filters and bias."""


def fold_enlargers(model: ModelProto, float_nodes: Collection[str] = ()) -> ModelProto:
    """Pixel shuffles and the convolutions around them become one convolution on the small image.

    Where an activation lies in between, only the last convolution moves ahead of its shuffle.
    """
    _activate_before_shuffles(model)
    made_by, readers, values = producers(model), consumers(model), constants(model)

    def is_linear(node: NodeProto) -> bool:
        plain = _is_shuffle(node) or _is_plain_convolution(node, values)
        return plain and node.name not in float_nodes

    def feeder(node: NodeProto, op_type: str) -> list[NodeProto]:
        before = made_by.get(node.input[0])
        alone = len(readers[node.input[0]]) == 1
        return (
            [before] if before and alone and before.op_type == op_type and is_linear(before) else []
        )

    for last in [node for node in model.graph.node if node.op_type == "Conv" and is_linear(node)]:
        if len(values[last.input[1]]) > MAX_COLOURS:
            continue
        chain = [last]
        while shuffle := feeder(chain[0], "DepthToSpace"):
            chain = feeder(shuffle[0], "Conv") + shuffle + chain
        if len(chain) > 1:
            rewire(readers[last.output[0]], {last.output[0]: _folded(model, chain, values)})
    return tidy(model)


def _activate_before_shuffles(model: ModelProto) -> None:
    """A PReLU with one slope is a LeakyReLU, which fuses with a convolution that it follows."""
    made_by, readers, values = producers(model), consumers(model), constants(model)
    for node in model.graph.node:
        if node.op_type == "PRelu" and np.size(values.get(node.input[1], ())) == 1:
            node.attribute.append(helper.make_attribute("alpha", values[node.input.pop()].item()))
            node.op_type = "LeakyRelu"
        if node.op_type in ("Relu", "LeakyRelu") and len(readers[node.input[0]]) == 1:
            shuffle = made_by.get(node.input[0])
            if shuffle and _is_shuffle(shuffle):
                node.input[0], shuffle.input[0] = shuffle.input[0], shuffle.output[0]
                node.output[0], shuffle.output[0] = shuffle.output[0], node.output[0]
    tidy(model)


def _is_shuffle(node: NodeProto) -> bool:
    return node.op_type == "DepthToSpace" and attributes(node).get("mode") == b"CRD"


def _is_plain_convolution(node: NodeProto, values: Mapping[str, np.ndarray]) -> bool:
    if node.op_type != "Conv" or not all(name in values for name in node.input[1:]):
        return False
    told, kernel = attributes(node), values[node.input[1]].shape[2:]
    return (
        kernel == (2 * (kernel[0] // 2) + 1,) * 2
        and told.get("pads", [0] * 4) == [kernel[0] // 2] * 4
        and {told.get("group", 1), *told.get("strides", ()), *told.get("dilations", ())} == {1}
    )


def _folded(model: ModelProto, chain: Sequence[NodeProto], values: Mapping[str, np.ndarray]) -> str:
    def layer_of(conv: NodeProto) -> Layer:
        filters = values[conv.input[1]].astype(np.float64)
        return filters, values[conv.input[2]] if len(conv.input) > 2 else np.zeros(len(filters))

    layer, scale, edge_px = layer_of(chain[-1]), 1, 0
    for node in reversed(chain[:-1]):
        if node.op_type == "Conv":
            edge_px = layer[0].shape[-1] // 2
            layer = _composed(layer_of(node), layer)
        else:
            scale *= (step := attributes(node)["blocksize"])
            layer, edge_px = _before_shuffle(layer, step), -(-edge_px // step)
    name, reach_px = f"{chain[-1].name}/folded", layer[0].shape[-1] // 2
    inputs = [chain[0].input[0], *(part.astype(np.float32) for part in layer)]
    picture = add_node(model, "Conv", inputs, name, pads=[reach_px] * 4)
    picture = _copied(model, list(filter(_is_shuffle, chain)), picture, name)
    if not edge_px:
        return picture

    def cut(tensor: str, axis: int, start: int, end: int) -> str:
        limits = (np.array([each]) for each in (start, end, axis))
        return add_node(model, "Slice", [tensor, *limits], f"{tensor}/{axis}/{start}/{end}")

    # The inner convolutions see zeros beyond the border, which one convolution cannot imitate.
    # So the outermost pixels still come from the original layers, run on four thin strips.
    depth_px, kept_px = edge_px + reach_px, edge_px * scale
    for axis in (ROWS, COLUMNS):
        near, far = (
            _copied(model, chain, cut(chain[0].input[0], axis, *span), f"{name}/{axis}/{span[0]}")
            for span in ((0, depth_px), (-depth_px, END))
        )
        parts = cut(near, axis, 0, kept_px), cut(picture, axis, kept_px, END)
        picture = add_node(model, "Concat", parts, f"{name}/{axis}/near", axis=axis)
        parts = cut(picture, axis, 0, -kept_px), cut(far, axis, -kept_px, END)
        picture = add_node(model, "Concat", parts, f"{name}/{axis}/far", axis=axis)
    return picture


def _copied(model: ModelProto, chain: Sequence[NodeProto], tensor: str, name: str) -> str:
    for index, node in enumerate(chain):
        inputs = [tensor, *node.input[1:]]
        tensor = add_node(model, node.op_type, inputs, f"{name}/step{index}", **attributes(node))
    return tensor


def _before_shuffle(layer: Layer, step: int) -> Layer:
    """The layer that gives the same when it comes before a pixel shuffle rather than after."""
    filters, bias = layer
    count, depth, side = filters.shape[:3]
    reach = -(-(side // 2) // step)
    window, first = 2 * reach + 1, reach * step - side // 2
    placed = np.zeros((count, step, step, depth, window * step, window * step))
    for y, x in np.ndindex(step, step):
        placed[:, y, x, :, first + y : first + y + side, first + x : first + x + side] = filters
    by_phase = placed.reshape(-1, depth, window, step, window, step).transpose(0, 1, 3, 5, 2, 4)
    return by_phase.reshape(count * step**2, -1, window, window), bias.repeat(step**2)


def _composed(first: Layer, second: Layer) -> Layer:
    (inner, inner_bias), (outer, outer_bias) = first, second
    side, more = inner.shape[-1], outer.shape[-1]
    filters = np.zeros((len(outer), inner.shape[1], side + more - 1, side + more - 1))
    for y, x in np.ndindex(more, more):
        filters[..., y : y + side, x : x + side] += np.tensordot(outer[..., y, x], inner, 1)
    return filters, outer_bias + outer.sum((2, 3)) @ inner_bias
