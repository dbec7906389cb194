"""From what was observed to a proven INT8 model: the rule, the gate, the device and the timing."""

import logging
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from calibration.comparison import CPU, DRIFT_UNITS, Comparison
from calibration.frames import CalibrationFrames, evenly
from calibration.gate import Attempt, Gate
from calibration.insert import as_on_gpu, with_scales
from calibration.judges import ByAgreement, Judge
from calibration.observe import Observation
from calibration.outcome import Calibration, Details, Proof
from calibration.placement import quantisable_convolutions
from calibration.ranges import Ranges
from calibration.timing import time_precisions
from edge.backends.base import Backend
from edge.backends.choice import open_backend
from edge.errors import AccuracyError, ModelError
from edge.measure.agreement import COMPARED
from edge.measure.detection_metrics import EVAL_CONFIDENCE, EVAL_MAX_DETECTIONS
from edge.model.file import Model

JUDGED_ON = {True: 64, False: 16}
RULES_ON = {True: 24, False: 6}
RANKED_ON = {True: 6, False: 2}
"""The most frames, for detectors and for enhancers, whose every pixel is evidence."""
CURVE_SHARES = (1 / 8, 1 / 4, 1 / 2)
"""Of the layers, in float, at which the report shows accuracy and speed."""
log = logging.getLogger(__name__)


class Quantiser:
    def __init__(
        self,
        exact: Model,
        frames: CalibrationFrames,
        size: int,
        conf: float,
        classes: Sequence[str],
        judge: Judge | None,
    ) -> None:
        """Without a `judge`, agreement on the held-out frames decides."""
        self._exact, self._conf, self._detects = exact, conf, exact.description.task == "detect"
        self._layers = quantisable_convolutions(exact.onnx, exact.description.float_nodes)
        if not self._layers:
            raise ModelError(f"Every layer of {exact.name} must stay in FP32. Pass --no-int8.")
        shared = {"size": size, "classes": classes, "conf": min(conf, EVAL_CONFIDENCE)}

        def compared_on(most: dict[bool, int], **settings: Any) -> Comparison:
            samples = evenly(frames.checks, most[self._detects])
            return Comparison(exact, frames, samples, **shared, **settings)

        self._held_out = compared_on(JUDGED_ON, max_detections=EVAL_MAX_DETECTIONS)
        self._judge = judge or ByAgreement(exact, self._held_out, conf)
        # Without suppression, whose ties would drown a small drift.
        self._for_rules = compared_on(RULES_ON, iou=1, max_detections=2 * COMPARED)
        self._for_ranks = compared_on(RANKED_ON, iou=1, max_detections=2 * COMPARED)
        self._timed_input = next(frames.network_inputs(frames.checks))

    def __call__(
        self,
        so_far: Calibration,
        seen: Observation,
        rules: Sequence[str],
        max_drop: float,
        device: Backend,
        detailed: bool,
    ) -> tuple[Model, Calibration]:
        log.info("Trying %s ranges.", ", ".join(rules))
        errors = {rule: self._drift(seen.ranges(rule)) for rule in rules}
        rule = min(errors, key=errors.__getitem__)
        gate = Gate(self._exact, self._layers, seen.ranges(rule), self._judge, self._for_ranks)
        kept = gate.search(max_drop)
        model, judge = gate.model(kept.returned), self._judge
        if device.name != CPU:
            kept = self._confirmed(kept, model, device, max_drop)
        timing = time_precisions(model, device, self._timed_input, self._conf)
        return model, replace(
            so_far,
            int8_convolutions=len(self._layers) - len(kept.returned),
            rule=rule,
            errors=errors,
            error_unit=DRIFT_UNITS[self._detects],
            proof=Proof(judge.method, judge.images, max_drop, judge.exact, kept, timing),
            details=self._details(gate, model) if detailed else None,
        )

    def _drift(self, ranges: Ranges) -> float:
        """One file serves both backends, so both count."""
        model = with_scales(self._exact, self._layers, ranges)
        return (self._for_rules.drift(model) + self._for_rules.drift(as_on_gpu(model))) / 2

    def _confirmed(self, kept: Attempt, model: Model, device: Backend, max_drop: float) -> Attempt:
        """On the real engine, which may lose what no simulation does."""
        drops = {**kept.drops, device.device: self._judge.drops(model, device.name)}
        loss, words = (confirmed := replace(kept, drops=drops)).worst()
        if loss > max_drop:
            raise AccuracyError(
                f"{words}, which is beyond --max-drop {max_drop:g}, so nothing was written. "
                "ONNX Runtime kept within it, so the engine is at fault: fly this model in FP16."
            )
        return confirmed

    def _details(self, gate: Gate, model: Model) -> Details:
        for share in CURVE_SHARES:
            gate.attempt(round(share * len(self._layers)))
        cpu = open_backend(CPU)  # An engine for each point would take minutes to build.
        curve = [
            (each, time_precisions(gate.model(each.returned), cpu, self._timed_input, self._conf))
            for _, each in sorted(gate.attempts.items())
        ]
        changes = self._held_out.changes(as_on_gpu(model), self._conf)
        graph = self._exact.onnx.graph
        shapes = {each.name: f"{each.name} {tuple(each.dims)}" for each in graph.initializer}
        filters = {
            node.name: shapes[node.input[1]] for node in graph.node if node.name in gate.harms
        }
        return Details(gate.harms, filters, curve, changes)
