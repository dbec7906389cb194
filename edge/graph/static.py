"""Working out a graph's shapes ahead of time, once its input has a fixed size."""

import numpy as np
import onnx
from onnx import ModelProto

from edge.graph.edit import add_constant, constants, tidy

Shape = tuple[int, ...]


def fold_shapes(model: ModelProto) -> dict[str, Shape]:
    """Turn what follows from shapes alone into constants. Returns the shapes that are known.

    Shape inference cannot see through arithmetic on sizes, so the two take turns.
    """
    from onnx.reference import ReferenceEvaluator  # Slow to import, and a CPU never needs it.

    outputs = {output.name for output in model.graph.output}
    while True:
        shapes, values = _known_shapes(model), constants(model)
        folded: set[str] = set()
        for node in (node for node in model.graph.node if outputs.isdisjoint(node.output)):
            inputs = [name for name in node.input if name]
            if node.op_type == "Shape" and inputs[0] in shapes:
                feed = {inputs[0]: np.broadcast_to(np.uint8(0), shapes[inputs[0]])}
            elif folded.intersection(inputs) and all(name in values for name in inputs):
                feed = {name: values[name] for name in inputs}
            else:
                continue
            for index, value in enumerate(ReferenceEvaluator(node).run(None, feed)):
                name = node.output[index]
                values[name] = np.asarray(value)
                add_constant(model, name, values[name])
                node.output[index] = f"{name}/unused"
                folded.add(name)
        if not folded:
            return shapes
        tidy(model)


def _known_shapes(model: ModelProto) -> dict[str, Shape]:
    graph = onnx.shape_inference.infer_shapes(model).graph
    types = {v.name: v.type.tensor_type for v in (*graph.input, *graph.value_info, *graph.output)}
    return {
        name: tuple(side.dim_value for side in tensor.shape.dim)
        for name, tensor in types.items()
        if tensor.HasField("shape") and all(side.HasField("dim_value") for side in tensor.shape.dim)
    }
