"""TensorRT's symmetric INT8, respelt so that ONNX Runtime runs it on integer kernels."""

import platform

import numpy as np
from onnx import ModelProto, NodeProto, TensorProto

from edge.graph.edit import (
    add_constant,
    add_node,
    constants,
    consumers,
    producers,
    rewire,
    tidy,
)

PREFERS_SIGNED = platform.machine().lower() in ("aarch64", "arm64")
"""Arm's dot products take signed activations; those of x86 take unsigned ones."""
MOVES_DATA = ("Concat", "MaxPool", "Resize", "Split", "Slice", "Transpose", "Reshape")
"""Operators whose outputs hold only values of their inputs (Resize: or blends of them)."""


def data_inputs(node: NodeProto) -> list[str]:
    """The inputs whose values a node in `MOVES_DATA` passes on."""
    return list(node.input if node.op_type == "Concat" else node.input[:1])


def never_negative(model: ModelProto) -> set[str]:
    """The tensors that cannot fall below zero, whatever the image."""
    known = {value.name for value in model.graph.input}
    keeps_sign = (*MOVES_DATA, "Cast", "GlobalAveragePool", "QuantizeLinear", "DequantizeLinear")
    for node in model.graph.node:
        if (
            node.op_type in ("Relu", "Sigmoid")
            or (node.op_type in keeps_sign and known.issuperset(data_inputs(node)))
            or (node.op_type in ("Mul", "Add") and known.issuperset(node.input))
        ):
            known.update(node.output)
    return known


def to_integer_kernels(model: ModelProto, signed: bool = PREFERS_SIGNED) -> ModelProto:
    """Give activations the type that the CPU's kernels take, and fold weights to integers.

    A tensor that is never negative gets all 256 levels over the same range. Its ReLU is then the
    clipping that quantising does anyway, and folds into the convolution before it.
    """
    positive, values = never_negative(model), constants(model)
    made_by, readers = producers(model), consumers(model)
    dtype, lowest = (np.int8, -128) if signed else (np.uint8, 0)
    scales: dict[str, np.ndarray] = {}
    for quantise in [node for node in model.graph.node if node.op_type == "QuantizeLinear"]:
        source, name, scale = quantise.input[0], quantise.output[0], values[quantise.input[1]]
        (dequantise,) = readers[name]
        if source in values:
            steps = scale.reshape(-1, *[1] * (values[source].ndim - 1))
            levels = np.clip(np.rint(values[source] / steps), -128, 127).astype(np.int8)
            dequantise.input[0] = add_constant(model, f"{name}/levels", levels)
        else:
            zero = lowest if source in positive else lowest + 128
            scale = scale * np.float32(127 / 255) if source in positive else scale
            if not signed and (pixels := _as_pixels(model, source, made_by)):
                dequantise.input[0], scale = pixels, np.array(1, np.float32)
            quantise.input[1:] = dequantise.input[1:] = [
                add_constant(model, f"{name}/step", scale),
                add_constant(model, f"{name}/zero", dtype(zero)),
            ]
            if source in made_by and made_by[source].op_type == "Relu":
                rewire([quantise], {source: made_by[source].input[0]})
            # With a second reader of its floats, a convolution would not become an integer one.
            rewire((node for node in readers[source] if node.op_type == "Shape"), {source: name})
        scales[dequantise.output[0]] = scale

    for conv in [node for node in model.graph.node if node.op_type == "Conv"]:
        if len(conv.input) == 3 and conv.input[0] in scales and conv.input[1] in scales:
            step = scales[conv.input[0]] * scales[conv.input[1]]
            levels = np.clip(np.rint(values[conv.input[2]] / step), -(2**30), 2**30).astype(
                np.int32
            )
            inputs = [levels, step, np.zeros_like(levels)]
            conv.input[2] = add_node(model, "DequantizeLinear", inputs, f"{conv.name}/bias", axis=0)
    return tidy(model)


def _as_pixels(model: ModelProto, tensor: str, made_by: dict[str, NodeProto]) -> str | None:
    """If `tensor` is just the image, cast and transposed: the same, with no trip through float."""
    transpose = made_by.get(tensor)
    if transpose is None or transpose.op_type != "Transpose":
        return None
    cast, image = made_by.get(transpose.input[0]), model.graph.input[0]
    if cast is None or cast.op_type != "Cast" or cast.input[0] != image.name:
        return None
    if image.type.tensor_type.elem_type != TensorProto.UINT8:
        return None
    order = list(transpose.attribute[0].ints)
    return add_node(model, "Transpose", [image.name], f"{tensor}/pixels", perm=order)
