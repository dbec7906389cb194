"""The numbers that a network wants for an image, and the nodes that make them from ours."""

from dataclasses import dataclass

import numpy as np
from onnx import ModelProto, TensorProto

from edge.graph.edit import add_constant, add_node, constants, producers
from edge.model.description import INPUT

REVERSED = (2, 1, 0)
PLANES = f"{INPUT}/planes"
"""The input as floats: (batch, 3, height, width)."""


@dataclass(frozen=True)
class Pixels:
    """Levels from 0 to `white`, less `mean`, over `std`. Those two are in the network's order."""

    rgb: bool = True
    white: float = 1.0
    mean: tuple[float, ...] = (0.0, 0.0, 0.0)
    std: tuple[float, ...] = (1.0, 1.0, 1.0)

    def planes(self, bgr: np.ndarray) -> np.ndarray:
        """From uint8 images, NHWC."""
        levels = (bgr[..., ::-1] if self.rgb else bgr) * (self.white / 255)
        return ((levels - self.mean) / self.std).transpose(0, 3, 1, 2).astype(np.float32, order="C")

    def add_nodes(self, model: ModelProto) -> str:
        """The same in a graph, in an order that lets `fold_normalisation` remove most of it."""
        mean, std = (
            np.array(values, np.float32).reshape(1, 3, 1, 1) * np.float32(255 / self.white)
            for values in (self.mean, self.std)
        )
        # TensorRT cannot transpose uint8, so the cast comes first.
        x = add_node(model, "Cast", [INPUT], f"{INPUT}/levels", to=TensorProto.FLOAT)
        x = add_node(model, "Transpose", [x], PLANES, perm=[0, 3, 1, 2])
        if mean.any():
            x = add_node(model, "Sub", [x, mean[:, ::-1] if self.rgb else mean], f"{INPUT}/centred")
        if self.rgb:
            x = add_node(model, "Gather", [x, np.array(REVERSED)], f"{INPUT}/rgb", axis=1)
        return add_node(model, "Div", [x, std], f"{INPUT}/scaled") if (std != 1).any() else x


IMAGENET = Pixels(mean=(0.485, 0.456, 0.406), std=(0.229, 0.224, 0.225))


def fold_normalisation(model: ModelProto) -> None:
    """Move the swap of channels and the division into the filters that read them."""
    made_by, values = producers(model), constants(model)
    for node in [node for node in model.graph.node if node.op_type in ("Conv", "Shape")]:
        divide = made_by.get(node.input[0])
        swap = made_by.get(divide.input[0]) if divide and divide.op_type == "Div" else None
        if divide is None or swap is None or swap.op_type != "Gather":
            continue
        divisor, order = values.get(divide.input[1]), values.get(swap.input[1], ())
        if divisor is None or not np.array_equal(order, REVERSED):
            continue
        if node.op_type == "Shape":
            node.input[0] = swap.input[0]
        elif (filters := values.get(node.input[1])) is not None and filters.shape[1] == 3:
            folded = (filters / divisor)[:, ::-1]
            node.input[:2] = swap.input[0], add_constant(model, f"{node.name}/on_pixels", folded)
