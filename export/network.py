"""From another framework's torch network to a model file: of any size if it can be, else fixed."""

import io
import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from importlib import import_module
from types import ModuleType
from typing import Any

import numpy as np
import onnx
import torch
from torch import Tensor, nn

from edge.errors import InputError, ModelError
from edge.model.description import INPUT, OPSET
from edge.model.hints import Hints
from edge.pipeline.geometry import Size, padded_to
from export.bare import Original, from_bare_graph
from export.request import Attempts, Conversion, Request
from export.trace import captured, quietly

TRACED_WH = (320, 256)


def framework(package: str, request: Request, install: str | None = None) -> ModuleType:
    """The user's own copy. None of these is a dependency of ours."""
    try:
        return import_module(package)
    except ImportError as error:
        raise ModelError(
            f"Reading {request.name} needs {package} ({error}). pip install {install or package}"
        ) from error


class Outputs(nn.Module):
    """A network that returns a flat tuple of tensors."""

    def __init__(self, network: nn.Module, call: Callable[[Any, Tensor], Any] | None = None):
        super().__init__()
        self.network, self._call = network, call or (lambda network, images: network(images))

    def forward(self, images: Tensor) -> tuple[Tensor, ...]:
        made = self._call(self.network, images)
        if isinstance(made, Mapping):
            made = list(made.values())
        parts = made if isinstance(made, Sequence) else [made]
        return tuple(part for part in parts if isinstance(part, Tensor))


def network_attempts(
    request: Request, hints: Hints, traced: Outputs, original: Outputs, fixed_wh: Size | None
) -> Attempts:
    """`traced` may be `original`, made ready for export. `fixed_wh` is the size to fall back on."""
    hints, stride = hints | request.told, hints.stride or 1
    if hints.input_wh and padded_to(hints.input_wh, stride) != hints.input_wh:
        raise InputError(f"The sides of --shape must be multiples of {stride}.")

    def convert(size_wh: Size | None) -> Conversion:
        example_wh = size_wh or padded_to(TRACED_WH, math.lcm(stride, 32))
        graph = _trace(traced.eval(), example_wh, size_wh is None, request.name)
        reference = as_original(original.eval(), graph)
        return from_bare_graph(graph, replace(hints, input_wh=size_wh), request.name, reference)

    if hints.input_wh:
        return [lambda: convert(hints.input_wh)]
    fallback = [lambda: convert(padded_to(fixed_wh, stride))] if fixed_wh else []
    return [lambda: convert(None), *fallback]


def as_original(network: Outputs, graph: onnx.ModelProto) -> Original:
    names = [output.name for output in graph.graph.output]

    @torch.no_grad()
    def run(planes: np.ndarray) -> dict[str, np.ndarray]:
        made = network(torch.from_numpy(planes))
        return {name: tensor.numpy() for name, tensor in zip(names, made, strict=False)}

    return run


def _trace(network: Outputs, size_wh: Size, dynamic: bool, name: str) -> onnx.ModelProto:
    """These frameworks are written for torch's older exporter, which is also many times quicker."""
    example = torch.zeros(1, 3, size_wh[1], size_wh[0])
    axes = {INPUT: {0: "batch", 2: "rows", 3: "columns"}} if dynamic else None
    try:
        with quietly():
            torch.onnx.export(
                network,
                (example,),
                content := io.BytesIO(),  # type: ignore[arg-type]
                input_names=[INPUT],
                opset_version=OPSET,
                dynamic_axes=axes,
                dynamo=False,
            )
        return onnx.load_model_from_string(content.getvalue())
    except Exception as error:  # Whatever the network's own code raises.
        if dynamic:
            raise ModelError(
                f"{name} cannot be traced for any size ({error}). Fix one with --shape."
            ) from error
    return captured(network, (example,), name)
