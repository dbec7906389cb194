"""Small graphs without convolutions, which make a network's input on the GPU.

TensorRT knows uint8 only at a graph's ends, so in between, pixels are floats from 0 to 255.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from onnx import TensorProto, helper

from edge.graph.edit import add_node, tidy
from edge.graph.static import Shape
from edge.model.description import Description
from edge.model.file import IR_VERSION, OPSET, Model

BATCH, CHANNELS, ROWS, COLUMNS = range(4)


@dataclass(frozen=True)
class Planes:
    """A float tensor: (batch, channels, rows, columns)."""

    name: str
    shape: Shape

    @property
    def size_wh(self) -> tuple[int, int]:
        return self.shape[COLUMNS], self.shape[ROWS]


Operand = Planes | np.ndarray | float


class Glue:
    """A graph in the making. What is asked for twice is computed once."""

    def __init__(self) -> None:
        self._onnx = helper.make_model(
            helper.make_graph([], "glue", [], []),
            ir_version=IR_VERSION,
            opset_imports=[helper.make_opsetid("", OPSET)],
        )
        self._made: dict[str, str] = {}
        self._inputs: dict[str, tuple[int, Shape]] = {}

    def pixels(self, name: str, batch: int, size_wh: tuple[int, int], channels: int = 3) -> Planes:
        """An input of uint8 images, NHWC."""
        width, height = size_wh
        self._inputs[name] = TensorProto.UINT8, (batch, height, width, channels)
        levels = self._node("Cast", [name], to=TensorProto.FLOAT)
        planes = self._node("Transpose", [levels], perm=[0, 3, 1, 2])
        return Planes(planes, (batch, channels, height, width))

    def floats(self, name: str, shape: Shape) -> Planes:
        """An input that is planes already."""
        self._inputs[name] = TensorProto.FLOAT, shape
        return Planes(name, shape)

    def apply(self, op_type: str, *operands: Operand) -> Planes:
        """An operator that works element by element."""
        inputs = [x.name if isinstance(x, Planes) else np.asarray(x, np.float32) for x in operands]
        shape = np.broadcast_shapes(*(getattr(x, "shape", ()) for x in operands))
        return Planes(self._node(op_type, inputs), shape)

    def mean(self, x: Planes) -> Planes:
        """Of each image."""
        axes = np.array([CHANNELS, ROWS, COLUMNS])
        return Planes(self._node("ReduceMean", [x.name, axes]), (x.shape[BATCH], 1, 1, 1))

    def resize(self, x: Planes, size_wh: tuple[int, int], mode: str = "linear") -> Planes:
        """ONNX's defaults are OpenCV's: pixel centres at halves, and a cubic's slope of -0.75."""
        if x.size_wh == size_wh:
            return x
        shape = (*x.shape[:ROWS], size_wh[1], size_wh[0])
        return Planes(self._node("Resize", [x.name, "", "", np.array(shape)], mode=mode), shape)

    def cut(self, x: Planes, axis: int, start: int, length: int) -> Planes:
        if length == x.shape[axis]:
            return x
        bounds = [np.array([value]) for value in (start, start + length, axis)]
        return Planes(self._node("Slice", [x.name, *bounds]), _along(x, axis, length))

    def crop(self, x: Planes, corner_xy: tuple[int, int], size_wh: tuple[int, int]) -> Planes:
        band = self.cut(x, ROWS, corner_xy[1], size_wh[1])
        return self.cut(band, COLUMNS, corner_xy[0], size_wh[0])

    def pick(self, x: Planes, axis: int, indices: Sequence[int]) -> Planes:
        picked = self._node("Gather", [x.name, np.array(indices, np.int32)], axis=axis)
        return Planes(picked, _along(x, axis, len(indices)))

    def join(self, parts: Sequence[Planes], axis: int) -> Planes:
        if len(parts) == 1:
            return parts[0]
        joined = self._node("Concat", [part.name for part in parts], axis=axis)
        return Planes(joined, _along(parts[0], axis, sum(part.shape[axis] for part in parts)))

    def pad(self, x: Planes, size_wh: tuple[int, int], level: float) -> Planes:
        """On the right and below."""
        if x.size_wh == size_wh:
            return x
        shape = (*x.shape[:ROWS], size_wh[1], size_wh[0])
        pads = np.concatenate([np.zeros(4, np.int64), np.subtract(shape, x.shape)])
        return Planes(self._node("Pad", [x.name, pads, np.array(level, np.float32)]), shape)

    def mirror(self, x: Planes, size_wh: tuple[int, int]) -> Planes:
        """Pad with a reflection that repeats the edge, for which ONNX's Pad has no mode."""
        for axis, length in zip((COLUMNS, ROWS), size_wh, strict=True):
            if missing := length - x.shape[axis]:
                indices = np.pad(np.arange(x.shape[axis]), (0, missing), "symmetric")
                x = self.pick(x, axis, indices.tolist())
        return x

    def saturate(self, x: Planes) -> Planes:
        return self.apply("Clip", x, 0, 255)

    def finish(self, x: Planes, output: str, name: str) -> Model:
        """The model that gives `x` as uint8 NHWC. Images come first among its inputs."""
        # The cast truncates, and TensorRT leaves it undefined outside the range.
        levels = self.saturate(self.apply("Add", x, 0.5))
        rows = self._node("Transpose", [levels.name], perm=[0, 2, 3, 1])
        add_node(self._onnx, "Cast", [rows], output, to=TensorProto.UINT8)
        graph = self._onnx.graph
        graph.output.append(helper.make_tensor_value_info(output, TensorProto.UINT8, None))
        read = {tensor for node in tidy(self._onnx).graph.node for tensor in node.input}
        for key in sorted(self._inputs, key=lambda key: self._inputs[key][0] != TensorProto.UINT8):
            if key in read:
                graph.input.append(helper.make_tensor_value_info(key, *self._inputs[key]))
        return Model(name, self._onnx, Description("glue", "glue"))

    def _node(self, op_type: str, inputs: Sequence[str | np.ndarray], **attributes: Any) -> str:
        key = repr((op_type, [x if isinstance(x, str) else x.tolist() for x in inputs], attributes))
        if key not in self._made:
            name = f"{op_type}{len(self._made)}"
            self._made[key] = add_node(self._onnx, op_type, inputs, name, **attributes)
        return self._made[key]


def _along(x: Planes, axis: int, length: int) -> Shape:
    return *x.shape[:axis], length, *x.shape[axis + 1 :]
