"""Other tools' ONNX files."""

import numpy as np
from onnx import helper

from edge.errors import InputError, ModelError
from edge.graph.edit import clone
from edge.model.description import METADATA_KEY
from edge.model.hints import read_hints
from edge.model.reading import read_onnx
from edge.model.standard import session
from export.bare import from_bare_graph
from export.request import Attempts, Request


def recognises(request: Request) -> bool:
    return request.is_file(".onnx", ".engine", ".plan", ".trt")  # Reading explains the last three.


def attempts(request: Request) -> Attempts:
    assert request.path
    proto = read_onnx(request.path)
    if any(entry.key == METADATA_KEY for entry in proto.metadata_props):
        raise ModelError(f"{request.name} is a model file already. Pass it to --model.")
    hints = read_hints(proto, request.path) | request.told
    declared = {value.name: value.type.tensor_type for value in proto.graph.input}
    outputs = [value.name for value in proto.graph.output]

    def original(planes: np.ndarray) -> dict[str, np.ndarray]:
        runner, feed = session(proto), {}
        for name in (each.name for each in runner.get_inputs()):
            values, sides = planes, [side.dim_value for side in declared[name].shape.dim]
            if len(sides) == 3:
                values = np.ones(np.where(np.array(sides) > 0, sides, planes[:, 0].shape))
            feed[name] = values.astype(helper.tensor_dtype_to_np_dtype(declared[name].elem_type))
        return dict(zip(outputs, runner.run(outputs, feed), strict=True))

    conversion = from_bare_graph(clone(proto), hints, request.name, original)
    if request.told.input_wh not in (None, conversion.sizes_wh[0]):
        raise InputError(f"{request.name} has a fixed size, which --shape cannot change. Drop it.")
    return [lambda: conversion]
