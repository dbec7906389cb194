"""Models that are small enough to run thousands of times."""

import numpy as np
from onnx import parser

from edge.graph.edit import add_constant
from edge.model.description import Description
from edge.model.file import Model

PLANES = """
    wide = Cast<to=1>(images)
    planes = Transpose<perm=[0, 3, 1, 2]>(wide)
    q = QuantizeLinear(planes, step, zero)
    rounded = DequantizeLinear(q, step, zero)
"""


def parse(text, **constants):
    graph = parser.parse_model(f'<ir_version: 9, opset_import: ["": 19]> model {text}')
    for node in graph.graph.node:
        node.name = node.output[0]
    for name, value in constants.items():
        add_constant(graph, name, value)
    return graph


def _model(outputs, body, description, **constants):
    text = f"(uint8[n, h, w, 3] images) => ({outputs}) {{ {PLANES} {body} }}"
    graph = parse(text, step=np.float32(2), zero=np.int8(0), **constants)
    return Model(description.network, graph, description)


def detector():
    """A box on each cell of 8 pixels, which scores its brightness."""
    body = """
        bright = Conv<strides=[8, 8]>(rounded, mean)
        scores = Flatten(bright)
        size = Shape<start=1>(scores)
        count = Squeeze(size)
        cells = Range(first, count, one)
        places = Cast<to=1>(cells)
        column = Reshape(places, upright)
        batch = Shape<end=1>(scores)
        wanted = Concat<axis=0>(batch, ones)
        each = Expand(column, wanted)
        boxes = Add(each, corners)
        whole = Cast<to=6>(scores)
        classes = Sub(whole, whole)
    """
    return _model(
        "float[n, a, 4] boxes, float[n, a] scores, int32[n, a] classes",
        body,
        Description("detect", "cells", 8, class_names=("cell",), float_nodes=("column", "each")),
        mean=np.full((1, 3, 8, 8), 1 / 192 / 255, np.float32),
        first=np.int64(0),
        one=np.int64(1),
        upright=np.array([1, -1, 1]),
        ones=np.array([1, 1]),
        corners=np.float32([0, 0, 1, 1]),
    )


def restorer():
    """It halves every level."""
    body = """
        dim = Mul(rounded, gain)
        rows = Transpose<perm=[0, 2, 3, 1]>(dim)
        enhanced = Cast<to=2>(rows)
    """
    return _model(
        "uint8[n, h, w, 3] enhanced", body, Description("deblur", "dim"), gain=np.float32(0.5)
    )


def sharpener(task="deblur", scale=1, **description):
    """It mixes neighbours, so that a tile out of place or a wrong border shows."""
    body = """
        mixed = Conv<pads=[1, 1, 1, 1], group=3>(rounded, filters)
        large = Resize(mixed, , scales)
        levels = Clip(large, black, white)
        rows = Transpose<perm=[0, 2, 3, 1]>(levels)
        enhanced = Cast<to=2>(rows)
    """
    return _model(
        "uint8[n, y, x, 3] enhanced",
        body,
        Description(task, f"sharp-{task}", 8, scale, **description),
        filters=np.tile(np.float32([[0, 0, 0], [0, 1.2, 0], [0, 0, -0.4]]), (3, 1, 1, 1)),
        scales=np.float32([1, 1, scale, scale]),
        black=np.float32(0),
        white=np.float32(255),
    )


def breaker(task="deblur", scale=1):
    """It amplifies the faintest grain beyond all measure, and halves what is flat."""
    model = sharpener(task, scale)
    grain = 20 * np.float32([[0, -1, 0], [-1, 4, -1], [0, -1, 0]])
    grain[1, 1] += 0.5
    (filters,) = (each for each in model.onnx.graph.initializer if each.name == "filters")
    filters.raw_data = np.tile(grain, (3, 1, 1, 1)).tobytes()
    return model


def corrector():
    return _model(
        "float[n, 6, r, c] correction",
        "correction = Conv<strides=[4, 4]>(rounded, filters, bias)",
        Description("dehaze", "tint", working_size_px=32),
        filters=np.full((6, 3, 4, 4), 2e-5, np.float32),
        bias=np.float32([1.2, 1, 0.8, -0.3, -0.2, -0.1]),
    )


def noise(seed, shape=(1, 32, 64, 3)):
    return np.random.default_rng(seed).integers(0, 256, shape, np.uint8)
