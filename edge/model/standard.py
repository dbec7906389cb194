"""Another tool's graph, respelt in the plain form that our rewrites and TensorRT expect."""

import tempfile
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from onnx import ModelProto, TensorProto, helper, inliner, numpy_helper, version_converter

from edge.errors import ModelError
from edge.graph.edit import rename
from edge.model.description import IR_VERSION, OPSET

PREFIX = "network/"
SAMPLING_MODES = {b"linear": b"bilinear", b"cubic": b"bicubic"}
"""GridSample's, as opset 20 renamed them."""


def standardise(proto: ModelProto, name: str) -> ModelProto:
    """Our opset, in FP32, with constants folded, and no names that ours could clash with."""
    if any("Quant" in node.op_type or "QLinear" in node.op_type for node in proto.graph.node):
        raise ModelError(
            f"{name} is quantised by another tool's rules. Give the float model, and add INT8 "
            "with `uav-edge calibrate`."
        )
    model = inliner.inline_local_functions(proto) if proto.functions else proto
    check_operators(model, name)
    weights = {tensor.name for tensor in model.graph.initializer}
    inputs = [value for value in model.graph.input if value.name not in weights]
    del model.graph.input[:], model.graph.value_info[:], model.metadata_props[:]
    model.graph.input.extend(inputs)
    model.ir_version = IR_VERSION
    _widen(model)
    try:
        model = _folded(_at_our_opset(model))
    except Exception as error:  # Neither library's exceptions share a narrower base.
        raise ModelError(
            f"{name} cannot be read at opset {OPSET}: {error} Export it again, with that opset."
        ) from error
    if any(each.HasField("g") for node in model.graph.node for each in node.attribute):
        raise ModelError(
            f"{name} branches or loops as it runs. Export it with a fixed shape and without NMS."
        )
    _name_anew(model)
    return model


def check_operators(model: ModelProto, name: str) -> None:
    for node in model.graph.node:
        if node.domain not in ("", "ai.onnx") or node.op_type.endswith("_TRT"):
            raise ModelError(
                f"{name} uses {node.op_type}, which is not standard ONNX. Export it again, "
                "without plugins or NMS."
            )


def session(model: ModelProto, folded: Path | None = None) -> Any:
    """One that only folds constants, and writes that graph to `folded`."""
    import onnxruntime  # Late, since a flight on TensorRT should not pay for its memory.

    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_BASIC
    options.log_severity_level = 4
    options.optimized_model_filepath = str(folded or "")
    content = model.SerializeToString()
    return onnxruntime.InferenceSession(content, options, ["CPUExecutionProvider"])


def _widen(model: ModelProto) -> None:
    graph, half = model.graph, TensorProto.FLOAT16
    attributes = [each for node in graph.node for each in node.attribute]
    for tensor in (*graph.initializer, *(each.t for each in attributes)):
        if tensor.data_type == half:
            wide = numpy_helper.to_array(tensor).astype(np.float32)
            tensor.CopyFrom(numpy_helper.from_array(wide, tensor.name))
    for each in attributes:
        if each.name == "to" and each.i == half:
            each.i = TensorProto.FLOAT
    for value in (*graph.input, *graph.output):
        if value.type.tensor_type.elem_type == half:
            value.type.tensor_type.elem_type = TensorProto.FLOAT


def _at_our_opset(model: ModelProto) -> ModelProto:
    opset = max(entry.version for entry in model.opset_import if entry.domain in ("", "ai.onnx"))
    if opset < OPSET:
        model = version_converter.convert_version(model, OPSET)
    elif opset > OPSET:
        # The converter knows few ways down, but later opsets mostly add types. What else differs
        # is refused when the graph is folded.
        for node in model.graph.node:
            for each in node.attribute:
                if node.op_type == "GridSample" and each.name == "mode":
                    each.s = SAMPLING_MODES.get(each.s, each.s)
    return _with_our_opset(model)


def _with_our_opset(model: ModelProto) -> ModelProto:
    del model.opset_import[:]
    model.opset_import.append(helper.make_opsetid("", OPSET))
    model.ir_version = IR_VERSION
    return model


def _folded(model: ModelProto) -> ModelProto:
    with tempfile.TemporaryDirectory(prefix="uav-edge-") as folder:
        session(model, file := Path(folder, "folded.onnx"))
        return _with_our_opset(onnx.load(file))


def _name_anew(model: ModelProto) -> None:
    graph = model.graph
    named = [*graph.initializer, *graph.input, *graph.output]
    tensors = {name for node in graph.node for name in node.output if name}
    names = {name: PREFIX + name.lstrip("/") for name in tensors | {each.name for each in named}}
    if len(set(names.values())) < len(names):
        names = {name: PREFIX + name for name in names}
    rename(model, names)
    for each in named:
        each.name = names[each.name]
    for node in graph.node:
        node.name = node.output[0]
    del graph.value_info[:]
    strip_notes(model)


def strip_notes(model: ModelProto) -> None:
    """An exporter's notes hold stack traces, and with them paths of the exporting machine."""
    graph = model.graph
    parts: list[Any] = [model, graph, *graph.node, *graph.initializer, *graph.input, *graph.output]
    for part in parts:
        part.ClearField("metadata_props")
        part.ClearField("doc_string")
    model.producer_name = "uav-edge"
    model.ClearField("producer_version")
