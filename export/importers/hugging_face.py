"""Hugging Face's detectors of the DETR family, by name or folder."""

import re
from dataclasses import replace
from typing import Any

from torch import Tensor

from edge.errors import ModelError
from edge.model.hints import from_transformers
from export.network import Outputs, framework, network_attempts
from export.request import Attempts, Request
from export.unpickle import ENDINGS

FIXED_WH = (1333, 750)
"""What DETR's own processor makes of a 16:9 frame."""


def recognises(request: Request) -> bool:
    path = request.path
    if path is None or path.exists():
        return bool(path and (path / "config.json").is_file())
    is_missing_file = path.suffix.lower() in (*ENDINGS, ".pt2", ".safetensors", ".onnx")
    return bool(re.fullmatch(r"\w[\w.-]*/[\w.-]+", request.name)) and not is_missing_file


def attempts(request: Request) -> Attempts:
    library = framework("transformers", request, "transformers timm")
    name, trust = request.name, request.trust
    try:
        processor = library.AutoImageProcessor.from_pretrained(name, trust_remote_code=trust)
        # A file may ask for an attention kernel, which is code from the hub.
        network, report = library.AutoModelForObjectDetection.from_pretrained(
            name, trust_remote_code=trust, attn_implementation="eager", output_loading_info=True
        )
    except (OSError, ValueError, ImportError, RuntimeError) as error:
        advice = str(error).replace("`trust_remote_code=True`", "--trust")
        raise ModelError(f"transformers cannot load {name} as a detector: {advice}") from error
    if missing := sorted(report["missing_keys"]):
        raise ModelError(f"{name} has no weights for {missing[0]}. Give a trained detector.")
    hints = from_transformers(network.config.to_dict(), processor.to_dict())
    outputs = Outputs(network.float(), _logits_and_boxes)
    return network_attempts(request, replace(hints, stride=1), outputs, outputs, FIXED_WH)


def _logits_and_boxes(network: Any, images: Tensor) -> tuple[Tensor, Tensor]:
    made = network(pixel_values=images)
    return made.logits, made.pred_boxes
