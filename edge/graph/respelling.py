"""Operators for which ONNX Runtime has slow kernels, spelt with others that give the same."""

import numpy as np
from onnx import ModelProto

from edge.graph.edit import (
    TO_PIXELS,
    TO_PLANES,
    add_node,
    attributes,
    constants,
    consumers,
    made_through,
    producers,
    rewire,
    tidy,
)

MAX_FUSED_WIDTH = 64
"""Beyond this, copying the second half out costs more than is saved."""
MIN_QUICK_FILTERS, MAX_JOINED_GROUPS = 16, 4


def enlarge_by_copying(model: ModelProto) -> ModelProto:
    """Double INT8 maps by copying whole pixels, where Resize would work out each byte's source."""
    made_by, readers, values = producers(model), consumers(model), constants(model)
    for name in list(made_by):
        chain = made_through(made_by, name, "QuantizeLinear", "Resize", "DequantizeLinear")
        if not chain:
            continue
        quantise, resize, dequantise = chain
        told = attributes(resize)
        if (
            told.get("mode", b"nearest") != b"nearest"
            or told.get("nearest_mode") != b"floor"
            or told.get("coordinate_transformation_mode") != b"asymmetric"
            or not np.array_equal(values.get(resize.input[2], ()), (1, 1, 2, 2))
            or [values[x] for x in quantise.input[1:]] != [values[x] for x in dequantise.input[1:]]
        ):
            continue
        pixels = add_node(model, "Transpose", dequantise.input[:1], f"{name}/in", perm=TO_PIXELS)
        depth = add_node(model, "Shape", [pixels], f"{name}/depth", start=3)
        shape = add_node(model, "Concat", [np.array([0, -1, 0]), depth], f"{name}/shape", axis=0)
        wide = add_node(model, "Concat", [pixels, pixels], f"{name}/wide", axis=3)
        tall = add_node(model, "Concat", [wide, wide], f"{name}/tall", axis=2)
        doubled = add_node(model, "Reshape", [tall, shape], f"{name}/doubled")
        planes = add_node(model, "Transpose", [doubled], f"{name}/planes", perm=TO_PLANES)
        rewire(readers[name], {name: planes})
    return tidy(model)


def fuse_siblings(model: ModelProto) -> ModelProto:
    """Two narrow INT8 convolutions of one input, whose outputs are joined, as a single one.

    x86's kernel makes 64 channels at a time, and reads its input once for them.
    """
    made_by, readers, values = producers(model), consumers(model), constants(model)
    for join in [node for node in model.graph.node if node.op_type == "Concat"]:
        kinds = "DequantizeLinear", "QuantizeLinear", "Conv"
        chains = [made_through(made_by, name, *kinds) for name in join.input[:2]]
        if len(join.input) < 3 or not all(chains) or attributes(join)["axis"] != 1:
            continue
        (_, quantise, conv), (dequantise, its_quantise, sibling) = chains
        pairs = [
            made_through(made_by, x, kinds[0]) + made_through(made_by, y, kinds[0])
            for x, y in zip(conv.input[1:], sibling.input[1:], strict=False)
        ]
        if (
            conv.input[0] != sibling.input[0]
            or attributes(conv) != attributes(sibling)
            or attributes(conv).get("group", 1) != 1
            or [len(pair) for pair in pairs] != [2, 2]
            or [len(readers[x]) for x in (*conv.output, *quantise.output, join.input[0])] != [1] * 3
            or [values[x] for x in quantise.input[1:]]
            != [values[x] for x in its_quantise.input[1:]]
        ):
            continue
        ours, theirs = (values[node.input[0]].shape for node in pairs[0])
        if ours != theirs or ours[0] > MAX_FUSED_WIDTH or conv is sibling:
            continue
        for index, (one, other) in enumerate(pairs, 1):
            both = [
                np.concatenate([values[x], values[y]])
                for x, y in zip(one.input, other.input, strict=True)
            ]
            conv.input[index] = add_node(
                model, kinds[0], both, f"{conv.output[0]}/both{index}", axis=0
            )
        limits = [np.array([each]) for each in (ours[0], 2 * ours[0], 1)]
        half = add_node(model, "Slice", [quantise.output[0], *limits], f"{conv.output[0]}/half")
        dequantise.input[0] = half
        del join.input[1]
    return tidy(model)


def widen_narrow(model: ModelProto) -> ModelProto:
    """Shape small INT8 convolutions for x86's quick kernel: one group, and filters enough."""
    made_by, readers, values = producers(model), consumers(model), constants(model)
    for name in list(made_by):
        if not (chain := made_through(made_by, name, "QuantizeLinear", "Conv")):
            continue
        conv = chain[1]
        parameters = [made_through(made_by, x, "DequantizeLinear") for x in conv.input[1:]]
        if not all(found and found[0].input[0] in values for found in parameters):
            continue
        stored = [[values[x] for x in found[0].input] for found in parameters]
        filters = stored[0][0]
        (count, depth), groups = filters.shape[:2], attributes(conv).get("group", 1)
        lacking = max(MIN_QUICK_FILTERS - count, -count % 4)
        regroups = 1 < groups <= MAX_JOINED_GROUPS and depth > 1
        if groups * depth % 4 or not (regroups or (groups == 1 and lacking)):
            continue
        if regroups:
            own = np.arange(count)[:, None] * groups // count == np.arange(groups).repeat(depth)
            stored[0][0] = np.tile(filters, (1, groups, 1, 1)) * own[..., None, None]
            next(each for each in conv.attribute if each.name == "group").i = 1
        for index, arrays in enumerate(stored, 1):
            wide = [np.pad(x, [(0, lacking)] + [(0, 0)] * (x.ndim - 1), "edge") for x in arrays]
            conv.input[index] = add_node(
                model, "DequantizeLinear", wide, f"{name}/wide{index}", axis=0
            )
        if lacking:
            limits = [np.array([each]) for each in (0, count, 1)]
            narrow = add_node(model, "Slice", [name, *limits], f"{name}/narrow")
            rewire(readers[name], {name: narrow})
    return tidy(model)


def shuffle_by_transposing(model: ModelProto) -> ModelProto:
    """A pixel shuffle works out each value's source. Moving one axis at a time is 4x quicker."""
    shuffles = [x for x in model.graph.node if x.op_type == "DepthToSpace"]
    slow = [x for x in shuffles if attributes(x).get("mode") == b"CRD"]
    for node in slow:
        (x,), (name,), step = node.input, node.output, attributes(node)["blocksize"]
        whole = add_node(model, "Shape", [x], f"{name}/whole")
        sides = add_node(model, "Mul", [whole, np.array([0, 0, 1, 1])], f"{name}/sides")
        shape = add_node(model, "Add", [sides, np.array([-1, step, 0, 0])], f"{name}/shape")
        wider = add_node(model, "Mul", [shape, np.array([1, 1, 1, step])], f"{name}/wider")
        planes = add_node(model, "Reshape", [x, shape], f"{name}/planes")
        across = add_node(model, "Transpose", [planes], f"{name}/across", perm=TO_PIXELS)
        wide = add_node(model, "Reshape", [across, wider], f"{name}/wide")
        down = add_node(model, "Transpose", [wide], f"{name}/down", perm=(0, 2, 1, 3))
        larger = add_node(model, "Mul", [whole, np.array([1, 0, step, step])], f"{name}/larger")
        final = add_node(model, "Sub", [larger, np.array([0, 1, 0, 0])], f"{name}/final")
        node.op_type, node.input[:] = "Reshape", (down, final)
        del node.attribute[:]
    return tidy(model) if slow else model


def spell_out_prelu(model: ModelProto) -> ModelProto:
    """Its kernel takes one value at a time, and is several times slower than these four."""
    values = constants(model)
    slow = [x for x in model.graph.node if x.op_type == "PRelu" and x.input[1] in values]
    for node in slow:
        (x, slopes), (name,) = node.input, node.output
        above = add_node(model, "Relu", [x], f"{name}/above")
        rest = add_node(model, "Mul", [above, 1 - values[slopes]], f"{name}/rest")
        node.input[:] = add_node(model, "Mul", [x, slopes], f"{name}/sloped"), rest
        node.op_type = "Add"
    return tidy(model) if slow else model


def spell_out_softmax(model: ModelProto) -> ModelProto:
    """Over channels, as YOLO's box decoding has it, the kernel transposes twice: 6 ms, not 0.4."""
    nodes = model.graph.node
    slow = [x for x in nodes if x.op_type == "Softmax" and attributes(x).get("axis") == 1]
    for node in slow:
        (logits,), (name,), axes = node.input, node.output, np.array([1])
        most = add_node(model, "ReduceMax", [logits, axes], f"{name}/most")
        lower = add_node(model, "Sub", [logits, most], f"{name}/lower")
        odds = add_node(model, "Exp", [lower], f"{name}/odds")
        node.input[:] = odds, add_node(model, "ReduceSum", [odds, axes], f"{name}/total")
        node.op_type = "Div"
        del node.attribute[:]
    return tidy(model) if slow else model
