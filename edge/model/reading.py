"""Opening an ONNX file that anybody may have made."""

from collections.abc import Iterator
from pathlib import Path

import onnx
from google.protobuf.message import DecodeError, Message
from onnx import ModelProto, TensorProto, external_data_helper

from edge.errors import ModelError

MAX_MODEL_BYTES = 1 << 30
"""Four times the largest YOLO or DETR. Loading needs several times as much memory."""
ENGINE_MARKS = (b"ftrt", b"ptrt")


def read_onnx(path: Path) -> ModelProto:
    """The graph with all its weights, which may lie in files beside it, and nowhere else."""
    check_size(path, path.stat().st_size)
    content = path.read_bytes()
    try:
        proto = onnx.load_model_from_string(content)
    except DecodeError:
        proto = ModelProto()
    if not proto.graph.node:
        raise ModelError(f"{path} {_what_else(content)}")
    _take_in_weights(proto, path)
    return proto


def check_size(path: Path | str, size_bytes: int, limit_bytes: int = MAX_MODEL_BYTES) -> None:
    if size_bytes > limit_bytes:
        raise ModelError(
            f"{path} takes {size_bytes / 2**30:.1f} GiB, and the limit is "
            f"{limit_bytes / 2**30:.0f} GiB. Give a smaller model."
        )


def _what_else(content: bytes) -> str:
    # Ultralytics puts a length and so many bytes of JSON before an engine.
    start = 4 + int.from_bytes(content[:4], "little") if content[4:5] == b"{" else 0
    if content.startswith(ENGINE_MARKS, start):
        return (
            "is a TensorRT engine, which suits only one GPU and one TensorRT. Give the ONNX file "
            "that it was built from, or run `uav-edge export` on its checkpoint."
        )
    if content.startswith(b"PK") or content[8:10] == b'{"':  # torch's zip, or safetensors.
        return "is a checkpoint. Make a model file of it with `uav-edge export`."
    return "is damaged or not an ONNX file. Make one with `uav-edge export CHECKPOINT`."


def _take_in_weights(proto: ModelProto, path: Path) -> None:
    """A tensor may name any file for the backend to read, so none is left to do that."""
    folder, total_bytes = path.parent.resolve(), path.stat().st_size
    external = list(filter(external_data_helper.uses_external_data, _tensors(proto)))
    try:
        for tensor in external:
            place = external_data_helper.ExternalDataInfo(tensor)
            file = (folder / place.location).resolve()
            if file.parent != folder or not file.is_file():
                raise ModelError(
                    f"{path} keeps weights in other files, and {place.location!r} is not a file "
                    "in its own folder. Copy the weights there, or export it as one file."
                )
            total_bytes += place.length or file.stat().st_size
        check_size(path, total_bytes)
        for tensor in external:
            external_data_helper.load_external_data_for_tensor(tensor, str(folder))
            tensor.ClearField("data_location")
            tensor.ClearField("external_data")
    except (ValueError, onnx.checker.ValidationError) as error:
        raise ModelError(f"The weights of {path} cannot be read: {error}") from error


def _tensors(message: Message) -> Iterator[TensorProto]:
    """Wherever they are: in attributes, subgraphs, functions and sparse tensors too."""
    if isinstance(message, TensorProto):
        yield message
        return
    for field, value in message.ListFields():
        if field.message_type:
            for part in [value] if isinstance(value, Message) else value:
                yield from _tensors(part)
