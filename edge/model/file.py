"""Reading and writing model files."""

from dataclasses import dataclass
from pathlib import Path

import onnx
from onnx import helper

from edge.errors import ModelError
from edge.files import write_atomically
from edge.graph.edit import clone
from edge.graph.packing import pack_weights, unpack_weights
from edge.model.description import IR_VERSION, METADATA_KEY, OPSET, Description
from edge.model.foreign import adopt
from edge.model.hints import read_hints
from edge.model.reading import read_onnx
from edge.model.standard import check_operators

BUNDLED = Path(__file__).with_name("bundled")


@dataclass(frozen=True, eq=False)
class Model:
    """A network and its description. Rewrites work on copies, and leave `onnx` as it is."""

    name: str
    onnx: onnx.ModelProto
    description: Description

    @property
    def has_int8(self) -> bool:
        return any(node.op_type == "QuantizeLinear" for node in self.onnx.graph.node)


def bundled_models() -> dict[str, Path]:
    return {file.stem: file for file in sorted(BUNDLED.glob("*.onnx"))}


def model_path(name_or_path: str | Path) -> Path:
    return bundled_models().get(str(name_or_path), Path(name_or_path))


def load_model(name_or_path: str | Path) -> Model:
    """Open a model file, a bundled model by its name, or another tool's ONNX file."""
    path = model_path(name_or_path)
    if not path.is_file():
        raise ModelError(
            f"{path}: no such file. Give a model file or one of: {', '.join(bundled_models())}."
        )
    proto = read_onnx(path)
    metadata = {entry.key: entry.value for entry in proto.metadata_props}
    if METADATA_KEY not in metadata:
        adopted = adopt(proto, read_hints(proto, path), str(path))
        return Model(str(name_or_path), adopted.graph, adopted.description)
    description = Description.from_json(metadata[METADATA_KEY], str(path))
    check_operators(proto, str(path))
    del proto.metadata_props[:]
    unpack_weights(proto)
    return Model(str(name_or_path), proto, description)


def save_model(model: Model, path: Path, half_weights: bool = False) -> None:
    """`half_weights` halves the file: weights are stored in 16 bits, and widened in the graph."""
    proto = clone(model.onnx)
    if half_weights:
        pack_weights(proto)
    helper.set_model_props(proto, {METADATA_KEY: model.description.to_json()})
    save_onnx(proto, path)


def save_onnx(proto: onnx.ModelProto, path: Path) -> None:
    opsets = {entry.domain: entry.version for entry in proto.opset_import}
    if opsets != {"": OPSET} or proto.ir_version != IR_VERSION:
        raise ModelError(
            f"The graph has opsets {opsets} and IR version {proto.ir_version}, not {OPSET} and "
            f"{IR_VERSION}, so a Jetson might refuse it. Upgrade torch and onnxscript."
        )
    onnx.checker.check_model(proto)
    write_atomically(path, proto.SerializeToString())
