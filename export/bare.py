"""From a graph with another tool's input and outputs to a model file that can be checked."""

from collections.abc import Callable, Iterator, Mapping, Sequence

import numpy as np
from onnx import ModelProto, TensorProto, helper

from edge.backends.base import Runner
from edge.model.description import INPUT, IR_VERSION, OPSET
from edge.model.foreign import add_outputs, adopt
from edge.model.hints import Hints
from edge.model.layouts import Layout
from edge.model.standard import session
from export.parity import BOX, LEVEL, SCORE, TOLERANCES, box_spans, checked_sizes
from export.request import Conversion

Original = Callable[[np.ndarray], Mapping[str, np.ndarray]]
"""The network as its framework runs it: float planes in, the graph's outputs by name out."""
COMPARED = 100
TIED_SHARE = 0.03
"""Of their summed score. Rounding decides between tied classes, and between tied rows of a TopK."""


def from_bare_graph(proto: ModelProto, hints: Hints, name: str, original: Original) -> Conversion:
    adopted = adopt(proto, hints, name)
    description = adopted.description
    detects = description.task == "detect"

    def compare(runner: Runner, pixels: np.ndarray) -> Iterator[tuple[str, np.ndarray, np.ndarray]]:
        raw = original(adopted.pixels.planes(pixels))
        got = runner(pixels)
        expected = _decoded(adopted.layout, [raw[each] for each in adopted.outputs], pixels)
        if not detects:
            yield LEVEL, got[0].astype(int), expected[0]
            return
        for index in range(len(pixels)):
            yield from _paired([x[index] for x in got], [x[index] for x in expected])

    fixed_wh = description.input_wh
    sizes_wh = [fixed_wh] if fixed_wh else checked_sizes(detects, description.stride)
    return Conversion(adopted.graph, description, sizes_wh, compare)


def _decoded(layout: Layout, raw: Sequence[np.ndarray], pixels: np.ndarray) -> list[np.ndarray]:
    tensors = {f"raw{index}": values.astype(np.float32) for index, values in enumerate(raw)}
    inputs = [helper.make_tensor_value_info(name, TensorProto.FLOAT, None) for name in tensors]
    inputs.append(helper.make_tensor_value_info(INPUT, TensorProto.UINT8, None))
    model = helper.make_model(
        helper.make_graph([], "decoding", inputs, []),
        ir_version=IR_VERSION,
        opset_imports=[helper.make_opsetid("", OPSET)],
    )
    add_outputs(model, layout, list(tensors))
    return session(model).run(None, tensors | {INPUT: pixels})


def _paired(
    got: Sequence[np.ndarray], expected: Sequence[np.ndarray]
) -> Iterator[tuple[str, np.ndarray, np.ndarray]]:
    """The original's best candidates, each beside its nearest of the same class in the file."""
    best = np.argsort(-np.nan_to_num(expected[1], nan=np.inf))[:COMPARED]
    boxes, scores, classes = (values[best] for values in expected)
    spans = box_spans(boxes)
    distances = np.maximum(
        np.abs(got[0] - boxes[:, None]).max(2) / spans / TOLERANCES[BOX],
        np.abs(got[1] - scores[:, None]) / TOLERANCES[SCORE],
    )
    distances[got[2] != classes[:, None]] = np.inf
    worst_first = np.argsort(-distances.min(1))
    kept = worst_first[~(np.cumsum(scores[worst_first]) < TIED_SHARE * scores.sum())]
    nearest = distances.argmin(1)[kept]
    yield SCORE, np.where(got[2][nearest] == classes[kept], got[1][nearest], np.inf), scores[kept]
    yield BOX, got[0][nearest] / spans[kept], boxes[kept] / spans[kept]
