"""Giving another tool's graph the input, the outputs and the description of a model file."""

import logging
import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from onnx import ModelProto, NodeProto, TensorProto, ValueInfoProto, helper

from edge.errors import ModelError
from edge.graph.edit import add_node, constants, producers, rename, rewire, tidy
from edge.graph.enlargers import fold_enlargers
from edge.model.decoding import Decoder
from edge.model.description import DETECTOR_OUTPUTS, ENHANCER_OUTPUT, INPUT, Description, Task
from edge.model.hints import Hints
from edge.model.layouts import ANY_NUMBER, LAYOUTS, STRIDES, Layout, Sample
from edge.model.pixels import Pixels, fold_normalisation
from edge.model.standard import PREFIX, session, standardise

log = logging.getLogger(__name__)

SAMPLED_WH = (320, 256)
"""For a graph that takes any size: a multiple of every stride, and not square."""
MAX_INPUT_PX = 8192
QUERY_BOXES = ("pred_boxes", "boxes", "dets")
MASK = PREFIX + "pixel_mask"


@dataclass(frozen=True)
class Adopted:
    graph: ModelProto
    description: Description
    layout: Layout
    pixels: Pixels
    outputs: Sequence[str]
    """The names that the decoded tensors had in the original."""


def adopt(proto: ModelProto, hints: Hints, name: str) -> Adopted:
    """`proto` takes float images, NCHW, and is used up."""
    outputs = [value.name for value in proto.graph.output]
    model = standardise(proto, name)
    renamed = dict(zip(outputs, (value.name for value in model.graph.output), strict=True))
    # A DETR's boxes are read after its logits, whichever way round they were exported.
    outputs.sort(key=lambda output: output in QUERY_BOXES)
    image = _image_input(model, name)
    batch, _, height, width = _sides(image)
    input_wh = (width, height) if width and height else hints.input_wh
    if input_wh and max(input_wh) > MAX_INPUT_PX:
        raise ModelError(f"{name} takes images over {MAX_INPUT_PX} pixels. Export a smaller size.")
    raw = [renamed[output] for output in outputs]
    sample = _sample(
        model, raw, input_wh or (width or SAMPLED_WH[0], height or SAMPLED_WH[1]), name
    )
    kind, class_names = _recognise(sample, hints, name)
    layout, detects = LAYOUTS[kind], kind != "image"
    pixels, scale = hints.pixels or layout.pixels, 1
    task: Task = "detect"
    if not detects:
        scale = sample.outputs[0].shape[-1] // sample.size_wh[0]
        task = "upscale" if scale > 1 else "restore"

    rewire(model.graph.node, {image.name: pixels.add_nodes(model)})
    sides = [batch or "batch", *(input_wh[::-1] if input_wh else ("rows", "columns")), 3]
    del model.graph.input[:]
    model.graph.input.append(helper.make_tensor_value_info(INPUT, TensorProto.UINT8, sides))
    add_outputs(model, layout, raw)
    fold_normalisation(model)
    tidy(model)
    if scale > 1:
        fold_enlargers(model)
    description = Description(
        task=task,
        network=hints.network or kind,
        stride=math.gcd(hints.stride or _stride(sample, layout), *input_wh or ()),
        scale=scale,
        class_names=class_names,
        needs_suppression=layout.needs_suppression,
        size_px=max(input_wh) if input_wh and detects else hints.size_px,
        input_wh=input_wh,
        batches=not batch,
        stretches=layout.stretches if hints.stretches is None else hints.stretches,
        float_nodes=_decoding_nodes(model) if detects else (),
        licence=hints.licence,
    )
    return Adopted(model, description, layout, pixels, outputs[: layout.tensors])


def add_outputs(model: ModelProto, layout: Layout, raw: Sequence[str]) -> None:
    decoded = layout.decode(Decoder(model), *raw[: layout.tensors])
    kinds: list[tuple[str, int, list[str | int]]] = [
        (DETECTOR_OUTPUTS[0], TensorProto.FLOAT, ["batch", "n", 4]),
        (DETECTOR_OUTPUTS[1], TensorProto.FLOAT, ["batch", "n"]),
        (DETECTOR_OUTPUTS[2], TensorProto.INT32, ["batch", "n"]),
    ]
    if len(decoded) == 1:
        kinds = [(ENHANCER_OUTPUT, TensorProto.UINT8, ["batch", "height", "width", 3])]
    rename(model, {tensor: kind[0] for tensor, kind in zip(decoded, kinds, strict=True)})
    del model.graph.output[:]
    model.graph.output.extend(helper.make_tensor_value_info(*kind) for kind in kinds)


def _sides(value: ValueInfoProto) -> list[int]:
    """0 for those that are dynamic."""
    return [max(0, side.dim_value) for side in value.type.tensor_type.shape.dim]


def _image_input(model: ModelProto, name: str) -> ValueInfoProto:
    """The one input that is left, once a DETR's mask is made to say that every pixel counts."""
    inputs = {value.name: value for value in model.graph.input}
    mask = inputs.pop(MASK, None)
    image = next(iter(inputs.values()), ValueInfoProto())
    sides, is_float = _sides(image), image.type.tensor_type.elem_type == TensorProto.FLOAT
    if len(inputs) != 1 or len(sides) != 4 or sides[1] not in (0, 3) or not is_float:
        found = "; ".join(map(helper.printable_value_info, inputs.values())).replace(PREFIX, "")
        raise ModelError(
            f"{name} takes {found or 'nothing'}. Export it with one float input, "
            "(batch, 3, height, width)."
        )
    if sides[0] > 1:
        raise ModelError(
            f"{name} takes only batches of {sides[0]}. Export it with a batch of 1, or dynamic."
        )
    if mask:
        one = helper.make_tensor("one", mask.type.tensor_type.elem_type, [1], [1])
        full = add_node(model, "Shape", [image.name], f"{MASK}/image")
        own = np.array(_sides(mask))
        taken = add_node(model, "Gather", [full, np.array([0, 2, 3])], f"{MASK}/sides")
        shape = add_node(model, "Where", [own > 0, own, taken], f"{MASK}/shape")
        add_node(model, "ConstantOfShape", [shape], MASK, value=one)
        model.graph.input.remove(mask)
        tidy(model)
    return image


def _sample(model: ModelProto, raw: list[str], size_wh: tuple[int, int], name: str) -> Sample:
    noise = np.random.default_rng(0).random((1, 3, size_wh[1], size_wh[0]), np.float32)
    try:
        outputs = session(model).run(raw, {model.graph.input[0].name: noise})
    except Exception as error:  # Its exceptions share no narrower base.
        raise ModelError(
            f"{name} fails on an image of {size_wh[0]}x{size_wh[1]}: {error} "
            "Export it with a fixed shape."
        ) from error
    values = constants(model)
    convolutions = (node for node in model.graph.node if node.op_type == "Conv")
    stem = next((values[n.input[1]] for n in convolutions if n.input[1] in values), np.zeros(1))
    gain = float(np.median(np.linalg.norm(stem.reshape(len(stem), -1), axis=1)))
    return Sample(outputs, size_wh, gain)


def _recognise(sample: Sample, hints: Hints, name: str) -> tuple[str, tuple[str, ...]]:
    """The layout, and the names of the classes."""
    command, names = f"uav-edge export {name} -o model.onnx", hints.class_names
    shapes = " and ".join(str(output.shape) for output in sample.outputs)
    if hints.layout not in (None, *LAYOUTS):
        raise ModelError(f"There is no layout {hints.layout!r}. Use {', '.join(LAYOUTS)}.")
    counts = {
        kind: count
        for kind, layout in LAYOUTS.items()
        if (kind == hints.layout if hints.layout else layout.likely(sample))
        and (count := layout.classes(sample)) is not None
    }
    if not counts:
        wanted = f"the layout {hints.layout}" if hints.layout else "any known layout"
        raise ModelError(
            f"The outputs of {name}, {shapes}, do not fit {wanted}. Export a detector of boxes "
            "with its decoding and without NMS (YOLOv7: with --grid, without --end2end)."
        )
    fitting = [kind for kind in counts if not names or counts[kind] in (ANY_NUMBER, len(names))]
    if not fitting:
        raise ModelError(
            f"{name} scores {' or '.join(map(str, dict.fromkeys(counts.values())))} classes, but "
            f"there are {len(names or ())} names. Give them all: {command} --names NAMES"
        )
    if len(fitting) > 1:
        raise ModelError(
            f"The outputs of {name}, {shapes}, fit several layouts. Say which it has: "
            f"{command} --layout {'|'.join(fitting)}"
        )
    (kind,) = fitting
    if kind == "image":
        return kind, ()
    if counts[kind] == ANY_NUMBER and len(names or ()) <= sample.table[:, 5].max(initial=0):
        raise ModelError(f"{name} lacks names for its classes. Give them: {command} --names NAMES")
    if not names:
        log.warning(f"{name} has no class names, so they are numbered. See: {command} --names")
    return kind, names or tuple(map(str, range(counts[kind])))


def _stride(sample: Sample, layout: Layout) -> int:
    """A pyramid that reaches a stride of 64 shows in the number of its cells."""
    cells = [sample.cells(STRIDES[low:]) for low in (0, 1)]
    deep = {anchors * count for anchors in (1, 3, 4) for count in cells}
    return STRIDES[-1] if deep.intersection(sample.table.shape) else layout.stride


def _decoding_nodes(model: ModelProto) -> tuple[str, ...]:
    """The last learnt layer before each output, and all that follows it."""
    made_by, values, found = producers(model), constants(model), set[str]()

    def is_learnt(node: NodeProto) -> bool:
        if node.op_type not in ("Conv", "Gemm", "MatMul") or node.input[1] not in values:
            return False
        # YOLOv8 takes the mean of a distribution with a convolution whose weights count up.
        weights = values[node.input[1]].ravel()
        return not np.array_equal(weights, np.arange(len(weights)))

    pending = list(DETECTOR_OUTPUTS)
    while pending:
        node = made_by.get(pending.pop())
        if node is not None and node.name not in found and node.op_type != "Shape":
            found.add(node.name)
            pending += [] if is_learnt(node) else node.input
    return tuple(node.name for node in model.graph.node if node.name in found)
