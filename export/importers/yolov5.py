"""Checkpoints of the YOLOv5 and YOLOv7 repositories, through the user's own checkout."""

import io
import sys
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stdout
from copy import deepcopy
from pathlib import Path

import torch

from edge.errors import InputError
from edge.model.hints import Hints, in_order
from export.network import Outputs, network_attempts
from export.request import Attempts, Request
from export.unpickle import network_in, pickled_classes, unpickle

LAYERS = r"models\.(yolo|common|experimental)\.(?!AutoShape|autoShape|DetectMultiBackend)\w+"
"""Those left out are no layers: they open files and addresses."""
PACKAGES = ("models", "utils")


def recognises(request: Request) -> bool:
    return any(name.startswith("models.yolo.") for name in pickled_classes(request))


def attempts(request: Request) -> Attempts:
    if not (request.repo and (request.repo / "models/yolo.py").is_file()):
        raise InputError(
            f"{request.name} is from YOLOv5 or YOLOv7, and needs that repository's code. "
            "Pass --repo with the checkout that trained it: the folder that has models/yolo.py."
        )
    with _importing_from(request.repo), redirect_stdout(io.StringIO()), torch.no_grad():
        checkpoint = unpickle(request, LAYERS)
        original = network_in(checkpoint, request.name)
        head = original.model[-1]
        head.grid = [torch.zeros(1)] * head.nl  # Training's would be traced as a constant.
        traced = deepcopy(original).fuse()
    vars(traced.model[-1]).update(dynamic=True, onnx_dynamic=True, inplace=False)
    options = checkpoint.get("opt") if isinstance(checkpoint, dict) else None
    size_px = options.get("imgsz", 640) if isinstance(options, dict) else 640
    hints = Hints(
        layout="yolov5",
        class_names=in_order(original.names),
        network="yolo",
        stride=max(32, int(max(original.stride))),
        size_px=size_px,
    )
    return network_attempts(request, hints, Outputs(traced), Outputs(original), (size_px, size_px))


@contextmanager
def _importing_from(repo: Path) -> Iterator[None]:
    """Its packages have such common names that the caller, or another checkout, may use them."""

    def take_out() -> dict:
        names = [name for name in sys.modules if name.partition(".")[0] in PACKAGES]
        return {name: sys.modules.pop(name) for name in names}

    modules, folders = take_out(), sys.path.copy()
    sys.path.insert(0, str(repo.resolve()))
    try:
        yield
    finally:
        take_out()
        sys.modules.update(modules)
        sys.path[:] = folders
