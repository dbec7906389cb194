"""What a model file says about itself."""

import json
from dataclasses import asdict, dataclass, field
from typing import Any, Literal

from edge.errors import ModelError

FORMAT_VERSION = 2
METADATA_KEY = "uav_edge"
OPSET = 19
"""The first in which FP16 and Q/DQ go together."""
IR_VERSION = 9
"""ONNX Runtime for Python 3.10 reads up to 10."""

INPUT = "images"
"""uint8 BGR: (batch, height, width, 3)."""
DETECTOR_OUTPUTS = ("boxes", "scores", "classes")
"""Corners in input pixels (batch, n, 4), float scores (batch, n), int32 classes (batch, n)."""
ENHANCER_OUTPUT = "enhanced"
"""uint8 BGR: (batch, height * scale, width * scale, 3)."""
CORRECTION = "correction"
"""Float (batch, 6, rows, columns): gains for R, G and B, then their offsets in 0..1."""

Task = Literal["detect", "dehaze", "deblur", "upscale", "restore", "glue"]
"""Glue is made at load, to feed a network on the GPU, and is never a file."""


@dataclass(frozen=True)
class Gate:
    """A place where cells that cannot score are dropped before they are decoded."""

    bound: str
    """A tensor (batch, cells, k). No score of a cell exceeds the largest of its k values."""
    rows: tuple[str, ...]
    """All the tensors (batch, cells, ...) that decoding reads. Each cell is decoded alone."""


@dataclass(frozen=True)
class Description:
    task: Task
    network: str
    stride: int = 1
    """Height and width of the input are multiples of this."""
    scale: int = 1
    class_names: tuple[str, ...] = ()
    needs_suppression: bool = False
    size_px: int | None = None
    """The long side that a detector was made for, if that is known."""
    input_wh: tuple[int, int] | None = None
    """If set, the graph takes no other size."""
    batches: bool = True
    """Whether the graph takes more than one image at a time."""
    stretches: bool = False
    """Whether a frame is stretched over the whole input, rather than padded."""
    gates: tuple[Gate, ...] = ()
    working_size_px: int | None = None
    """If set, the network sees a square of this side, and computes the tensor `correction`."""
    max_side_px: int | None = None
    """If set, a larger frame is reduced to this, and the change made there is carried back."""
    float_nodes: tuple[str, ...] = ()
    """The nodes that stay in FP32 at every precision."""
    licence: str | None = None
    accuracy: dict[str, Any] = field(default_factory=dict)

    def to_json(self) -> str:
        return json.dumps({"format_version": FORMAT_VERSION, **asdict(self)})

    @classmethod
    def from_json(cls, text: str, file_name: str) -> "Description":
        try:
            fields = json.loads(text, object_hook=_lists_as_tuples)
            if fields.pop("format_version") > FORMAT_VERSION:
                raise ModelError(f"{file_name} needs a newer uav-edge. Upgrade to open it.")
            gates = tuple(Gate(**gate) for gate in fields.pop("gates", ()))
            return cls(**fields, gates=gates)
        except (ValueError, TypeError, KeyError, AttributeError) as error:
            raise ModelError(
                f"{file_name} has a damaged description ({error}). Export it again."
            ) from error


def _lists_as_tuples(fields: dict[str, Any]) -> dict[str, Any]:
    return {
        key: tuple(value) if isinstance(value, list) else value for key, value in fields.items()
    }
