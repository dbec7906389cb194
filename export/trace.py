"""A wrapped network to an ONNX graph."""

import ast
import logging
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
import onnx
import torch
from torch import Tensor

from edge.errors import ModelError
from edge.graph.edit import constants, consumers, tidy
from edge.model.description import INPUT, IR_VERSION, OPSET
from edge.model.pixels import fold_normalisation
from edge.model.standard import strip_notes
from export.wrappers import Wrapper


@contextmanager
def quietly() -> Iterator[None]:
    logging.getLogger("torch.onnx").setLevel(logging.ERROR)
    with warnings.catch_warnings(), torch.no_grad():
        warnings.simplefilter("ignore")  # Notes between torch's own parts; parity is checked later.
        yield


def captured(network: Any, examples: tuple, name: str, **options: Any) -> onnx.ModelProto:
    """The graph of a module or a program, by way of `torch.export`."""
    try:
        with quietly():
            program = torch.onnx.export(
                network,
                examples,
                input_names=[INPUT],
                opset_version=OPSET,
                dynamo=True,
                verbose=False,
                **options,
            )
    except torch.onnx.OnnxExporterError as error:
        cause = str(error.__cause__ or error).strip().partition("\n")[0]
        raise ModelError(f"torch cannot write {name} as ONNX: {cause}") from error
    assert program is not None
    return program.model_proto


def trace(
    wrapper: Wrapper, example: Tensor, dynamic: dict[int, object] | None
) -> tuple[onnx.ModelProto, tuple[str, ...]]:
    """The graph, and the names of its nodes that come from modules marked `in_float32`."""
    model = captured(
        wrapper.eval(),
        (example,),
        type(wrapper.network).__name__,
        output_names=[*wrapper.outputs, *wrapper.inner],
        dynamic_shapes=(dynamic,) if dynamic else None,
    )
    del model.graph.output[len(wrapper.outputs) :]
    fold_normalisation(model)
    _name_global_pools(model)
    float_nodes = _float_nodes(tidy(model), wrapper)
    strip_notes(model)
    model.ir_version = IR_VERSION
    return model, float_nodes


def _float_nodes(model: onnx.ModelProto, wrapper: Wrapper) -> tuple[str, ...]:
    marked = {name for name, part in wrapper.named_modules() if getattr(part, "in_float32", False)}
    readers, names = consumers(model), set[str]()
    for node in reversed(model.graph.node):
        notes = {entry.key: entry.value for entry in node.metadata_props}
        scopes = ast.literal_eval(notes.get("pkg.torch.onnx.name_scopes", "[]"))
        # A node that the exporter's optimiser made has no scope: it goes with its readers.
        after = [reader.name for name in node.output for reader in readers[name]]
        if marked.intersection(scopes) or (not scopes and after and names.issuperset(after)):
            names.add(node.name)
    return tuple(node.name for node in model.graph.node if node.name in names)


def _name_global_pools(model: onnx.ModelProto) -> None:
    """torch writes a global average as ReduceMean, for which there is no integer kernel."""
    values = constants(model)
    for node in model.graph.node:
        if node.op_type == "ReduceMean" and len(node.input) == 2:
            drops_axes = any(each.name == "keepdims" and not each.i for each in node.attribute)
            # These are the axes, in this order, that adaptive pooling gives.
            if not drops_axes and np.array_equal(values.get(node.input[1], ()), (-1, -2)):
                node.op_type = "GlobalAveragePool"
                del node.input[1:], node.attribute[:]
