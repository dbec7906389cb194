"""A model file to a model file that is safe in FP16, with INT8 scales that kept its accuracy."""

import logging
import tempfile
from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path

from calibration import DEFAULT_FRAMES, MAX_DROP_DB, MAX_DROP_MAP50, RULE_NAMES
from calibration.comparison import CPU
from calibration.frames import CHECK_EVERY, CalibrationFrames
from calibration.judges import ByLabels
from calibration.observe import observe
from calibration.outcome import Calibration
from calibration.overflow import unfit_for_half
from calibration.placement import decoding, place, quantisable_convolutions
from calibration.quantiser import Quantiser
from edge.backends.choice import open_backend
from edge.errors import InputError, ModelError, OutputError
from edge.files import check_target, write_atomically
from edge.graph.edit import clone
from edge.graph.packing import pack_weights, unpack_weights
from edge.graph.precision import strip_quantisation
from edge.model.file import Model, load_model, model_path, save_model
from edge.pipeline.detector import settings_for
from edge.pipeline.pipeline import Pipeline
from edge.pipeline.settings import BackendChoice, Settings
from edge.sources.unreadable import OnUnreadable

log = logging.getLogger(__name__)


def calibrate(
    model: str | Path,
    data: Sequence[str | Path],
    out: Path,
    *,
    val: Path | None = None,
    max_drop: float | None = None,
    ranges: str = "auto",
    frames: int = DEFAULT_FRAMES,
    size: int | None = None,
    conf: float = Settings.conf,
    classes: Sequence[str] = (),
    backend: BackendChoice = "auto",
    int8: bool = True,
    report: Path | None = None,
    half: bool = False,
    overwrite: bool = False,
    on_unreadable: OnUnreadable = None,
) -> Calibration:
    """`data` lists folders and videos. Scales that the model already has are replaced."""
    _check_choices(frames, ranges, max_drop)
    if not int8 and (val or report):
        raise InputError("--val and --report are about INT8. Drop them, or drop --no-int8.")
    for target in filter(None, (out, report)):
        check_target(target, overwrite, [model_path(model), *map(Path, data), *filter(None, [val])])
    if report:
        if report.resolve() == out.resolve():
            raise OutputError(f"{out} cannot be both the model and the report. Rename one.")
        from calibration.report import report_page  # Before the work, as it needs an extra.

    exact = final = _float_model(load_model(model), half)
    graph, float_nodes = exact.onnx, exact.description.float_nodes
    layers = quantisable_convolutions(graph, float_nodes) if int8 else []
    if int8 and not layers:
        raise ModelError(f"{model} has no convolution that INT8 suits. Run it as it is.")
    size = settings_for(exact, size).size
    if max_drop is None:
        max_drop = MAX_DROP_MAP50 if exact.description.task == "detect" else MAX_DROP_DB
    device = open_backend(Settings(backend=backend).backend if int8 else CPU)
    (stage,) = Pipeline(exact, backend=CPU, size=size, conf=conf, classes=classes).stages
    judged = {"size": size, "conf": conf, "classes": classes, "on_unreadable": on_unreadable}
    judge = ByLabels(exact, val, **judged) if val else None

    with tempfile.TemporaryDirectory(prefix="uav-edge-") as folder:
        log.info("Choosing frames.")
        chosen = CalibrationFrames(data, frames, stage, size, Path(folder), on_unreadable)
        log.info("Measuring ranges.")
        observed = chosen.for_ranges if int8 else chosen.samples
        groups, inputs = place(graph, layers, float_nodes), chosen.network_inputs(observed)
        seen = observe(graph, layers, groups, inputs, stage.backend.lanes)
        unfit = {n: x for n, x in unfit_for_half(graph, seen.peaks).items() if n not in float_nodes}
        exact = final = _with_float_nodes(exact, unfit)
        result = Calibration(len(chosen.samples), len(observed), unfit)
        if int8:
            quantiser = Quantiser(exact, chosen, size, conf, classes, judge)
            rules = RULE_NAMES if ranges == "auto" else [ranges]
            final, result = quantiser(result, seen, rules, max_drop, device, detailed=bool(report))

    page = report_page(Path(model).name, result) if report else ""
    accuracy = {**final.description.accuracy, **result.notes()}
    save_model(replace(final, description=replace(final.description, accuracy=accuracy)), out, half)
    if report:
        write_atomically(report, page.encode(errors="replace"))
    return result


def _check_choices(frames: int, ranges: str, max_drop: float | None) -> None:
    if frames < CHECK_EVERY:
        raise InputError(f"--frames cannot be {frames}. Give at least {CHECK_EVERY}.")
    if ranges not in ("auto", *RULE_NAMES):
        raise InputError(f"--ranges cannot be {ranges!r}. Use auto, {', '.join(RULE_NAMES)}.")
    if max_drop is not None and not 0 <= max_drop <= 100:
        raise InputError(f"--max-drop cannot be {max_drop}. Give a value from 0 to 100.")


def _float_model(model: Model, half: bool) -> Model:
    """Without any earlier scales and their figures, and with any box decoding in FP32."""
    accuracy = {key: value for key, value in model.description.accuracy.items() if key != "int8"}
    graph = strip_quantisation(clone(model.onnx))
    if half:  # So that the weights that are judged are those that will be read back.
        pack_weights(graph)
        unpack_weights(graph)
    model = replace(model, onnx=graph, description=replace(model.description, accuracy=accuracy))
    return _with_float_nodes(model, decoding(graph) if model.description.task == "detect" else ())


def _with_float_nodes(model: Model, more: Iterable[str]) -> Model:
    names = tuple(dict.fromkeys([*model.description.float_nodes, *more]))
    return replace(model, description=replace(model.description, float_nodes=names))
