"""Checkpoints of `uav-edge train`."""

from collections.abc import Iterator
from functools import partial

import numpy as np
import onnx
import safetensors
import torch
from torch.export import Dim

from edge.backends.base import Runner
from edge.errors import InputError
from edge.graph.enlargers import fold_enlargers
from edge.model.description import Description
from edge.pipeline.geometry import Size, padded_to
from export import wrappers
from export.parity import BOX, LEVEL, SCORE, box_spans, checked_sizes
from export.request import Attempts, Conversion, Request
from export.trace import trace
from training.checkpoint import BUNDLED, METADATA_KEY, Checkpoint, load_checkpoint
from training.data import stack, to_network
from training.networks.uav_det import UavDet, decode


def recognises(request: Request) -> bool:
    if not request.is_file(".safetensors"):
        return request.name in (file.stem for file in BUNDLED.glob("*.safetensors"))
    try:
        with safetensors.safe_open(request.name, "pt") as file:
            return METADATA_KEY in (file.metadata() or {})
    except safetensors.SafetensorError:
        return True  # Loading it says what is wrong.


def attempts(request: Request) -> Attempts:
    told, plain = request.told, request.plain
    if told.layout or told.class_names or (told.input_wh and not plain):
        raise InputError(
            f"{request.name} has its own layout and names, and takes any size. "
            "Drop --layout and --names, and --shape unless it goes with --plain."
        )
    checkpoint = load_checkpoint(request.checkpoint)
    network = checkpoint.build()
    stride, fixed_wh = getattr(network, "stride", 1), told.input_wh
    if fixed_wh and padded_to(fixed_wh, stride) != fixed_wh:
        raise InputError(f"The sides of --shape must be multiples of {stride}.")
    sizes_wh = [fixed_wh] if fixed_wh else checked_sizes(isinstance(network, UavDet), stride)
    graph, description = (
        (_plain_graph(network, sizes_wh[0], stride, fixed=bool(fixed_wh)), None)
        if plain
        else _model(checkpoint, network, sizes_wh[0], stride)
    )
    return [lambda: Conversion(graph, description, sizes_wh, partial(_comparable, network, plain))]


def _dynamic(stride: int, height_axis: int) -> dict[int, object]:
    sides = [Dim(name) if stride == 1 else stride * Dim(name) for name in ("rows", "columns")]
    return {0: Dim("batch"), height_axis: sides[0], height_axis + 1: sides[1]}


def _model(
    checkpoint: Checkpoint, network: torch.nn.Module, size_wh: Size, stride: int
) -> tuple[onnx.ModelProto, Description]:
    wrapper = (
        wrappers.Detector(network) if isinstance(network, UavDet) else wrappers.Enhancer(network)
    )
    example = torch.zeros((2, size_wh[1], size_wh[0], 3), dtype=torch.uint8)
    graph, float_nodes = trace(wrapper, example, _dynamic(stride, 1))
    if (scale := getattr(network, "scale", 1)) > 1:
        fold_enlargers(graph, float_nodes)
    description = Description(
        task=getattr(network, "task", "detect"),
        network=checkpoint.network,
        stride=stride,
        scale=scale,
        class_names=getattr(network, "classes", ()),
        needs_suppression=isinstance(network, UavDet),
        gates=wrapper.gates,
        working_size_px=getattr(network, "working_size_px", None),
        max_side_px=getattr(network, "max_side_px", None),
        float_nodes=float_nodes,
        licence=checkpoint.notes.get("licence"),
        accuracy={"held_out": checkpoint.notes["held_out"]}
        if "held_out" in checkpoint.notes
        else {},
    )
    return graph, description


def _plain_graph(
    network: torch.nn.Module, size_wh: Size, stride: int, fixed: bool
) -> onnx.ModelProto:
    kind = wrappers.PlainDetector if isinstance(network, UavDet) else wrappers.PlainEnhancer
    example = torch.zeros((1 if fixed else 2, 3, size_wh[1], size_wh[0]))
    graph, _ = trace(kind(network), example, None if fixed else _dynamic(stride, 2))
    if isinstance(network, UavDet):
        for_ultralytics = {
            "task": "detect",
            "names": dict(enumerate(network.classes)),
            "stride": stride,
            "batch": 1,
            "imgsz": [size_wh[1], size_wh[0]] if fixed else [640, 640],
            "args": {"dynamic": not fixed},
        }
        onnx.helper.set_model_props(graph, {k: str(v) for k, v in for_ultralytics.items()})
    return graph


@torch.no_grad()
def _comparable(
    network: torch.nn.Module, plain: bool, runner: Runner, pixels: np.ndarray
) -> Iterator[tuple[str, np.ndarray, np.ndarray]]:
    """The bare network is the reference, so wrappers are checked too."""
    planes = to_network(stack(list(pixels)))
    outputs = runner(planes.numpy() if plain else pixels)
    if not isinstance(network, UavDet):
        got = 255 * outputs[0] if plain else outputs[0][..., ::-1].transpose(0, 3, 1, 2)
        yield LEVEL, got, 255 * network(planes).clamp(0, 1).numpy()
        return
    xyxy, by_class = (part.numpy() for part in decode(network(planes), network.strides))
    if plain:
        centre, size, scores = np.split(outputs[0].transpose(0, 2, 1), [2, 4], axis=2)
        boxes = np.concatenate([centre - size / 2, centre + size / 2], axis=2)
        yield SCORE, scores, by_class
    else:
        boxes, scores, classes = outputs
        yield SCORE, scores, by_class.max(2)
        # Two classes may tie, so compare what the chosen class scores rather than its number.
        yield SCORE, scores, np.take_along_axis(by_class, classes[..., None], 2)[..., 0]
    spans = box_spans(xyxy)
    yield BOX, boxes / spans, xyxy / spans
