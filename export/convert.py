"""A checkpoint to a model file, or to a bare graph for other tools."""

from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
import onnx

from edge.errors import AccuracyError, BackendError, InputError, ModelError
from edge.files import check_target, replacing
from edge.model.file import Model, save_model, save_onnx
from edge.model.hints import Hints
from export.importers import attempts_for
from export.parity import check_parity, sample_images
from export.request import Conversion, Request


def export(
    checkpoint: Any,
    out: str | Path,
    *,
    layout: str | None = None,
    class_names: Sequence[str] | None = None,
    shape_hw: tuple[int, int] | None = None,
    repo: str | Path | None = None,
    trust: bool = False,
    plain: bool = False,
    half: bool = False,
    images: Sequence[np.ndarray] = (),
    overwrite: bool = False,
) -> dict[str, float]:
    """Write `out` if it agrees with the original, and return the largest differences.

    `checkpoint` is a path or a name, an `nn.Module`, or a `torch.export` program.
    """
    if half and plain:
        raise InputError("--half does not go with --plain. Drop one option.")
    if shape_hw and min(shape_hw) < 32:
        raise InputError("The sides of --shape must be 32 or more.")
    told = Hints(
        layout=layout,
        class_names=tuple(class_names) if class_names else None,
        input_wh=shape_hw and (shape_hw[1], shape_hw[0]),
    )
    request = Request(checkpoint, told, plain, Path(repo) if repo else None, trust)
    check_target(out := Path(out), overwrite, [request.path] if request.path else [])
    images = images if len(images) else sample_images()
    *hopeful, last = attempts_for(request)
    for attempt in hopeful:
        with suppress(AccuracyError, BackendError, ModelError):
            return _write(attempt(), out, half, images)
    return _write(last(), out, half, images)


def _write(
    conversion: Conversion, out: Path, half: bool, images: Sequence[np.ndarray]
) -> dict[str, float]:
    with replacing(out) as draft:
        if description := conversion.description:
            save_model(Model(out.name, conversion.graph, description), draft, half)
        else:
            save_onnx(conversion.graph, draft)
        return check_parity(onnx.load(draft), conversion, images)
