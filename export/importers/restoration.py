"""The restoration checkpoints that spandrel knows, as enhancers."""

from typing import Any

import safetensors.torch
from torch import Tensor

from edge.errors import ModelError
from edge.model.hints import Hints
from edge.model.reading import check_size
from export.network import Outputs, framework, network_attempts
from export.request import Attempts, Request
from export.unpickle import ENDINGS, unpickle

FIXED_WH = (256, 256)
"""The tile of a network that cannot be traced for any size, as with attention in windows."""


def recognises(request: Request) -> bool:
    """Weights alone do not say whose they are, so this importer is asked last."""
    return request.is_file(*ENDINGS, ".safetensors")


def attempts(request: Request) -> Attempts:
    assert request.path
    if request.is_file(".safetensors"):
        check_size(request.path, request.path.stat().st_size)
        weights = safetensors.torch.load_file(request.path)
    else:
        weights = unpickle(request)  # spandrel's own loader would run TorchScript.
    spandrel = framework("spandrel", request)
    try:
        found = spandrel.ModelLoader().load_from_state_dict(
            spandrel.canonicalize_state_dict(weights)
        )
    except Exception as error:  # Each architecture fails in its own way.
        raise ModelError(
            f"{request.name} has weights of no network that spandrel knows. Export the network "
            "to ONNX with its own code, or pass its nn.Module to export.convert.export."
        ) from error
    channels = found.input_channels, found.output_channels
    if found.purpose not in ("SR", "Restoration") or channels not in ((1, 1), (3, 3)):
        raise ModelError(
            f"{request.name} is for {found.purpose}, from {channels[0]} channels to {channels[1]}. "
            "Give a model that restores or enlarges whole RGB or grey frames."
        )

    def restore(_: Any, images: Tensor) -> Tensor:
        if channels == (3, 3):
            return found(images)
        restored = found(images.flatten(0, 1)[:, None])  # Each colour as a grey image.
        return restored.reshape(-1, 3, *restored.shape[2:])

    needs = found.size_requirements
    hints = Hints(
        layout="image",
        network=found.architecture.name,
        stride=max(needs.multiple_of, needs.minimum),  # The minimum is such a multiple too.
        input_wh=FIXED_WH if needs.square else None,
    )
    outputs = Outputs(found.model.float(), restore)
    return network_attempts(request, hints, outputs, outputs, FIXED_WH)
