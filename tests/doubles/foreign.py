"""Graphs with other tools' layouts. Each sees one van, if its input is normalised as it wants."""

import numpy as np
import onnx
from onnx import helper

from tests.doubles.models import parse

NAMES = ("car", "van", "vélo")
COLOUR_BGR = (51, 102, 204)
SIZE_WH = (96, 64)
BOX_XYXY, SCORE = (28, 12, 44, 36), 0.6
CELLS = 12 * 8 + 6 * 4 + 3 * 2
RED, NORMALISED_RED, BLUE_LEVEL = 0.8, (0.8 - 0.485) / 0.229, 51
IN_PIXELS, IN_SHARES = [36, 24, 16, 24], [36 / 96, 24 / 64, 16 / 96, 24 / 64]
ON_A_GRID = [0.25, 0.5, 0, np.log(1.5)]
"""For the cell of stride 16 in column 2 and row 1, which is row 104."""
FAR = [90, 60, 4, 4]

# The number of rows, an empty row, the van's row with NaN for its score, and the first channel.
TABLES = {
    "yolov5": (3 * CELLS, [*FAR, 0, 0.5, 0, 0], [*IN_PIXELS, np.nan, 0, 1, 0], RED),
    "yolov8": (CELLS, [*FAR, 0, 0, 0], [*IN_PIXELS, 0, np.nan, 0], RED),
    "yolov8-transposed": (CELLS, [*FAR, 0, 0, 0], [*IN_PIXELS, 0, np.nan, 0], RED),
    "end-to-end": (300, [*FAR, 0, 0], [*BOX_XYXY, np.nan, 1], RED),
    "yolox": (CELLS, [-1, 0, 1, 2, 0, 0, 0, 0], [*ON_A_GRID, np.nan, 0, 1, 0], BLUE_LEVEL),
    "yolox-legacy": (CELLS, [-1] * 4 + [0] * 4, [*ON_A_GRID, np.nan, 0, 1, 0], NORMALISED_RED),
    "yolox-decoded": (CELLS, [*FAR, 0, 0, 0, 0], [*IN_PIXELS, np.nan, 0, 1, 0], BLUE_LEVEL),
    "rt-detr-listed": (300, [0.5] * 4 + [0, 0], [*IN_SHARES, np.nan, 1], RED),
    "rt-detr-scored": (300, [0.5] * 4 + [0, 0, 0], [*IN_SHARES, 0, np.nan, 0], RED),
    "detr": (200, [-30, -30, -30, 0], [-30, np.nan, -30, 0], NORMALISED_RED),
    "deformable-detr": (200, [-30] * 3, [-30, np.nan, -30], NORMALISED_RED),
    "rt-detr": (200, [-30] * 3, [-30, np.nan, -30], RED),
}
QUERIES = ("detr", "deformable-detr", "rt-detr")


def frame(size_wh=SIZE_WH):
    return np.full((*size_wh[::-1], 3), COLOUR_BGR, np.uint8)


def graph(layout, names=NAMES, inputs="float[1, 3, 64, 96] images", **notes):
    rows, empty, van, first_channel = TABLES[layout]
    table = np.tile(np.float32(empty), (1, rows, 1))
    table[0, 104] = van
    table = table.transpose(0, 2, 1) if layout == "yolov8" else table
    wanted = np.log(SCORE / (1 - SCORE)) if layout in QUERIES else SCORE
    body = """
        first = Conv(images, filters)
        mean = GlobalAveragePool(first)
        score = Reshape(mean, upright)
        placed = Mul(score, place)
        scores = Add(placed, table)
    """
    outputs = "float[1, a, b] scores"  # A name that ours must not clash with.
    constants = {
        "filters": np.float32([wanted / first_channel, 0, 0]).reshape(1, 3, 1, 1),
        "upright": np.array([-1, 1, 1]),
        "place": np.isnan(table).astype(np.float32),
        "table": np.nan_to_num(table),
    }
    if layout in QUERIES:
        outputs = f"float[1, a, 4] pred_boxes, {outputs}"
        body += "zero = Sub(score, score) pred_boxes = Add(zero, shares)"
        constants["shares"] = np.tile(np.float32(IN_SHARES), (1, rows, 1))
    model = parse(f"({inputs}) => ({outputs}) {{ {body} }}", **constants)
    helper.set_model_props(model, notes | ({"names": str(dict(enumerate(names)))} if names else {}))
    return model


def saved(model, path="theirs.onnx", **options):
    onnx.save(model, path, **options)
    return path
