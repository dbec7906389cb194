"""What other tools note about a network, in its file or beside it."""

import ast
import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from onnx import ModelProto

from edge.errors import ModelError
from edge.model.pixels import IMAGENET, Pixels

SOFTMAX_DETECTORS = ("detr", "table-transformer", "yolos")
"""The rest of the family score each class alone, and have no class for "no object"."""


@dataclass(frozen=True)
class Hints:
    """Whatever is None here is worked out from the graph, or taken from its layout."""

    layout: str | None = None
    class_names: tuple[str, ...] | None = None
    network: str | None = None
    stride: int | None = None
    size_px: int | None = None
    input_wh: tuple[int, int] | None = None
    pixels: Pixels | None = None
    stretches: bool | None = None
    licence: str | None = None

    def __or__(self, stronger: "Hints") -> "Hints":
        return replace(self, **{k: v for k, v in vars(stronger).items() if v is not None})


def read_hints(proto: ModelProto, path: Path) -> Hints:
    try:
        notes = {entry.key: entry.value for entry in proto.metadata_props}
        return _from_ultralytics(notes, path) if "names" in notes else _from_beside(proto, path)
    except (ValueError, SyntaxError, TypeError, KeyError, AttributeError) as error:
        raise ModelError(f"The notes on {path} are damaged ({error}). Export it again.") from error


def in_order(names: Mapping[Any, Any] | Sequence[Any]) -> tuple[str, ...]:
    """Class names from a list, or from a mapping whose keys are numbers or their text."""
    by_id = dict(names if isinstance(names, Mapping) else enumerate(names))
    by_id = {int(key): str(name) for key, name in by_id.items()}
    return tuple(by_id[index] for index in range(len(by_id)))


def check_task(task: str, name: object) -> None:
    if task != "detect":
        raise ModelError(f"{name} is a model for the task {task!r}. Give one that detects boxes.")


def from_transformers(config: Mapping[str, Any], processor: Mapping[str, Any]) -> Hints:
    size, pixels = processor.get("size"), IMAGENET
    size = size if isinstance(size, Mapping) else {"longest_edge": processor.get("max_size")}
    if not processor.get("do_normalize", True):
        pixels = Pixels()
    elif "image_mean" in processor:
        pixels = Pixels(mean=tuple(processor["image_mean"]), std=tuple(processor["image_std"]))
    fixed_wh = (size["width"], size["height"]) if size.get("height") else None
    return Hints(
        layout="detr" if config["model_type"] in SOFTMAX_DETECTORS else "deformable-detr",
        class_names=in_order(config["id2label"]) if "id2label" in config else None,
        network=config["model_type"],
        size_px=size.get("longest_edge"),
        input_wh=fixed_wh,
        pixels=pixels if processor.get("do_rescale", True) else replace(pixels, white=255),
        stretches=fixed_wh is not None,
    )


def _from_ultralytics(notes: dict[str, str], path: Path) -> Hints:
    check_task(notes.get("task", "detect"), path)
    return Hints(
        class_names=in_order(ast.literal_eval(notes["names"])),
        stride=int(notes["stride"]) if "stride" in notes else None,
        size_px=int(max(ast.literal_eval(notes["imgsz"]))) if "imgsz" in notes else None,
        licence=notes.get("license"),
    )


def _from_beside(proto: ModelProto, path: Path) -> Hints:
    """Hugging Face's exporter leaves the model's two settings files in the same folder."""
    files = [path.with_name(name) for name in ("config.json", "preprocessor_config.json")]
    theirs = any(output.name == "pred_boxes" for output in proto.graph.output)
    if not (theirs and all(file.is_file() for file in files)):
        return Hints()
    return from_transformers(*(json.loads(file.read_bytes()) for file in files))
