"""Opening torch's pickled checkpoints without running code from them.

torch's own allow-list would let a file call a listed class with any arguments, and YOLO's models
pass theirs to `eval`. So the file gets only inert stand-ins, which become layers afterwards.
"""

import pickle
import re
import zipfile
from importlib import import_module
from pathlib import Path
from typing import Any

import torch
from torch import nn

from edge.errors import ModelError
from edge.model.reading import MAX_MODEL_BYTES, check_size
from export.request import Request

ENDINGS = (".pt", ".pth", ".ckpt")
MAX_CHECKPOINT_BYTES = 4 * MAX_MODEL_BYTES
"""With room for an average of the weights, and for the optimiser's state."""
TORCH_LAYERS = r"torch\.nn\.modules\.\w+\.\w+"
RECORDS = (
    r"pathlib\.(_local\.)?\w*Path|argparse\.Namespace|numpy\.(dtype|ndarray)"
    r"|numpy\._?core\.multiarray\.(scalar|_reconstruct)"
    r"|ultralytics\.(yolo\.)?utils\.(IterableSimpleNamespace|(loss|tal)\.\w+)"
)
"""Notes on the training, which nothing here reads. They stay inert."""


def pickled_classes(request: Request) -> list[str]:
    """What the file names besides tensors and plain containers. Nothing is loaded."""
    if not (request.path and request.is_file(*ENDINGS)):
        return []
    check_size(request.path, request.path.stat().st_size, MAX_CHECKPOINT_BYTES)
    if not zipfile.is_zipfile(request.path):  # The older format, which is read as weights alone.
        return []
    try:
        with zipfile.ZipFile(request.path) as archive:
            unpacked_bytes = sum(member.file_size for member in archive.infolist())
        check_size(request.path, unpacked_bytes, MAX_CHECKPOINT_BYTES)
        return sorted(torch.serialization.get_unsafe_globals_in_checkpoint(request.path))
    except (ValueError, RuntimeError, pickle.UnpicklingError, zipfile.BadZipFile) as error:
        if request.trust:
            return []
        raise _unreadable(request) from error


def unpickle(request: Request, layers: str = TORCH_LAYERS) -> Any:
    """`layers` is a pattern for the full names of the family's own layers."""
    assert request.path
    try:
        if request.trust:
            return torch.load(request.path, "cpu", weights_only=False)
        return _restricted(request.path, pickled_classes(request), f"{TORCH_LAYERS}|{layers}")
    except ModelError:
        raise
    except (ImportError, AttributeError) as error:
        raise ModelError(
            f"{request.name} needs code that cannot be imported ({error}). Install the version "
            "that trained it, with its requirements."
        ) from error
    except Exception as error:  # A damaged pickle can raise anything.
        raise _unreadable(request) from error


def _restricted(path: Path, names: list[str], layers: str) -> Any:
    if unknown := [name for name in names if not re.fullmatch(f"{layers}|{RECORDS}", name)]:
        raise _refusal(path, unknown)
    real = {name: _imported(name) for name in names if re.fullmatch(layers, name)}
    if others := [
        name
        for name, found in real.items()
        # A module also holds whatever it imports.
        if not (isinstance(found, type) and issubclass(found, nn.Module))
        or not re.fullmatch(layers, f"{found.__module__}.{found.__name__}")
    ]:
        raise _refusal(path, others)
    built: list[tuple[Any, Any]] = []

    class StandIn:
        def __init__(self, *_: Any) -> None: ...

        def __setstate__(self, state: Any) -> None:
            built.append((self, state))

    stand_ins = {type(name, (StandIn,), {}): name for name in names}
    with torch.serialization.safe_globals(list(stand_ins.items())):
        loaded = torch.load(path, "cpu", weights_only=True)
    for part, state in built:
        if layer := real.get(stand_ins.get(type(part), "")):
            part.__class__ = layer
            layer.__setstate__(part, state)
    return loaded


def _imported(name: str) -> Any:
    module, _, attribute = name.rpartition(".")
    return getattr(import_module(module), attribute)


def _refusal(path: Path, names: list[str]) -> ModelError:
    return ModelError(
        f"{path} would run code that is not on the list of known layers: {', '.join(names[:5])}. "
        "If you trust whoever made the file, pass --trust."
    )


def _unreadable(request: Request) -> ModelError:
    remedy = "" if request.trust else " If you trust whoever made the file, try --trust."
    return ModelError(
        f"{request.name} is damaged, or holds more than weights and known layers.{remedy}"
    )


def network_in(checkpoint: Any, name: str) -> Any:
    """The YOLO families keep the average of the weights beside, or in place of, the last ones."""
    parts = [checkpoint]
    if isinstance(checkpoint, dict):
        parts = [checkpoint.get("ema"), checkpoint.get("model")]
    for part in parts:
        if isinstance(part, nn.Module):
            return part.float().eval().requires_grad_(False)
    raise ModelError(f"{name} holds no network. Give the file that its training wrote.")
