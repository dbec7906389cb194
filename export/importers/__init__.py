"""The registry: a module for each family, with `recognises(request)` and `attempts(request)`."""

from importlib import import_module

from edge.errors import InputError, ModelError
from export.request import Attempts, Request

FAMILIES = ("onnx_file", "own", "hugging_face", "ultralytics", "yolov5", "module", "restoration")
"""Asked in this order, and imported only then, so that an ONNX file needs no torch."""


def attempts_for(request: Request) -> Attempts:
    for family in FAMILIES:
        importer = import_module(f"{__name__}.{family}")
        if importer.recognises(request):
            if request.plain and family != "own":
                raise InputError("--plain is only for checkpoints of `uav-edge train`. Drop it.")
            return importer.attempts(request)
    from training.checkpoint import BUNDLED

    exists = request.path and request.path.exists()
    bundled = ", ".join(sorted(file.stem for file in BUNDLED.glob("*.safetensors")))
    raise ModelError(
        f"{request.name}: {'unknown kind of' if exists else 'no such'} checkpoint. Give a .pt, "
        f".pth, .safetensors or .onnx file, a Hugging Face name or folder, or one of: {bundled}."
    )
