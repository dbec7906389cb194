"""Nodes that turn other tools' outputs into ours. Every one gives sizes that TensorRT can fix."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from onnx import ModelProto, TensorProto

from edge.graph.edit import add_node
from edge.model.description import INPUT
from edge.model.pixels import REVERSED

YOLOX_STRIDES = (8, 16, 32)
LAST = np.iinfo(np.int32).max


class Decoder:
    """Each public method reads the tensors of one layout, and returns our outputs in order."""

    def __init__(self, model: ModelProto) -> None:
        self._model = model

    def classes_in_rows(self, raw: str) -> Sequence[str]:
        # Reducing across rows as they lie would save this copy, but takes ONNX Runtime longer.
        return self.classes_in_columns(self._node("Transpose", raw, perm=[0, 2, 1]))

    def classes_in_columns(self, raw: str) -> Sequence[str]:
        return self._corners(self._cut(raw, 0, 4)), *self._best(self._cut(raw, 4))

    def with_objectness(self, raw: str) -> Sequence[str]:
        share, classes = self._best(self._cut(raw, 5))
        scores = self._node("Mul", self._column(raw, 4), share)
        return self._corners(self._cut(raw, 0, 4)), scores, classes

    def on_a_grid(self, raw: str) -> Sequence[str]:
        """Centres are offsets from their cell, and sizes are logarithms, both in strides."""
        cells = self._node("Concat", *map(self._cells, YOLOX_STRIDES), axis=1)
        centre = self._node("Add", self._cut(raw, 0, 2), self._cut(cells, 0, 2))
        box = self._node("Concat", centre, self._node("Exp", self._cut(raw, 2, 4)), axis=2)
        corners = self._corners(self._node("Mul", box, self._cut(cells, 2)))
        return corners, *self.with_objectness(raw)[1:]

    def listed(self, raw: str) -> Sequence[str]:
        classes = self._node("Cast", self._column(raw, 5), to=TensorProto.INT32)
        return self._cut(raw, 0, 4), self._column(raw, 4), classes

    def listed_in_shares(self, raw: str) -> Sequence[str]:
        box, *rest = self.listed(raw)
        return self._in_pixels(self._corners(box)), *rest

    def classes_in_shares(self, raw: str) -> Sequence[str]:
        corners, *rest = self.classes_in_columns(raw)
        return self._in_pixels(corners), *rest

    def softmax_queries(self, logits: str, box: str) -> Sequence[str]:
        objects = self._cut(self._node("Softmax", logits, axis=2), 0, -1)
        return self._in_pixels(self._corners(box)), *self._best(objects)

    def sigmoid_queries(self, logits: str, box: str) -> Sequence[str]:
        return self._in_pixels(self._corners(box)), *self._best(self._node("Sigmoid", logits))

    def image(self, raw: str) -> Sequence[str]:
        bgr = self._node("Gather", raw, REVERSED, axis=1)
        # The cast truncates, and TensorRT leaves it undefined outside the range.
        levels = self._node("Add", self._node("Mul", bgr, 255.0), 0.5)
        rows = self._node("Transpose", self._node("Clip", levels, 0.0, 255.0), perm=[0, 2, 3, 1])
        return [self._node("Cast", rows, to=TensorProto.UINT8)]

    def _corners(self, centre_and_size: str) -> str:
        centre = self._cut(centre_and_size, 0, 2)
        half = self._node("Mul", self._cut(centre_and_size, 2, 4), 0.5)
        low, high = (self._node(op_type, centre, half) for op_type in ("Sub", "Add"))
        return self._node("Concat", low, high, axis=2)

    def _best(self, by_class: str) -> tuple[str, str]:
        classes = self._node("ArgMax", by_class, axis=2, keepdims=0)
        scores = self._node("ReduceMax", by_class, [2], keepdims=0)
        return scores, self._node("Cast", classes, to=TensorProto.INT32)

    def _in_pixels(self, corners: str) -> str:
        sides = self._node("Gather", self._node("Shape", INPUT), [2, 1, 2, 1])
        return self._node("Mul", corners, self._node("Cast", sides, to=TensorProto.FLOAT))

    def _cells(self, stride: int) -> str:
        """(1, cells, 3): the column, the row and the stride of each."""
        counts = self._node("Div", self._node("Shape", INPUT, start=1, end=3), stride)
        places = self._node("Range", 0, self._node("ReduceProd", counts, keepdims=0), 1)
        places, across = self._node("Reshape", places, [1, -1, 1]), self._node("Gather", counts, 1)
        column, row = self._node("Mod", places, across), self._node("Div", places, across)
        strides = self._node("Expand", stride, self._node("Shape", places))
        cells = self._node("Concat", column, row, strides, axis=2)
        return self._node("Cast", cells, to=TensorProto.FLOAT)

    def _cut(self, x: str, start: int, stop: int = LAST) -> str:
        return self._node("Slice", x, [start], [stop], [2])

    def _column(self, x: str, index: int) -> str:
        return self._node("Gather", x, index, axis=2)

    def _node(self, op_type: str, *inputs: Any, **attributes: Any) -> str:
        values = [
            x if isinstance(x, str) else np.array(x, np.float32 if isinstance(x, float) else "i8")
            for x in inputs
        ]
        name = f"decode/{op_type}{len(self._model.graph.node)}"
        return add_node(self._model, op_type, values, name, **attributes)
