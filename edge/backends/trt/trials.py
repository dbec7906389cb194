"""Getting an engine that can be trusted: from the cache, or built, checked and timed."""

import logging
import time
from collections.abc import Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from types import ModuleType

import numpy as np
from onnx import ModelProto

from edge.backends.agreement import compare
from edge.backends.base import Job, Outputs
from edge.backends.chain import Route, Step
from edge.backends.cuda.base import Cuda
from edge.backends.trt.builder import BuildError, build_engine
from edge.backends.trt.cache import EngineCache, Entry, Verdict
from edge.backends.trt.engine import Engine, LoadError
from edge.backends.trt.lowering import is_glue, lower, size_label
from edge.backends.trt.reference import Inputs, reference_outputs
from edge.backends.trt.runner import TensorRtChain, TensorRtRunner
from edge.backends.trt.samples import sample_inputs
from edge.device.isolation import IsolatedError
from edge.sources.base import Source
from edge.sources.demo.flight import DemoFlight

WORKSPACE_SHARE = 1 / 8
"""Of the GPU's memory, which on a 4 GB Jetson also holds the system and the builder itself."""
TIMED_S = 1.0
UNTRIED = Verdict("not yet tried")
log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Trial:
    job: Job
    dla: bool
    entry: Entry
    outputs: tuple[str, ...]
    verdict: Verdict = UNTRIED
    plan: bytes = b""
    """Empty if the engine failed to build or to agree."""


def title(job: Job) -> str:
    return f"{job.model.name} at {size_label(job)} in {job.precision}"


class Trials:
    def __init__(self, trt: ModuleType, cuda: Cuda) -> None:
        self._trt, self._cuda = trt, cuda
        self.cache = EngineCache(cuda.gpu, trt.__version__)
        self.held: dict[tuple[Job, bool], Trial] = {}
        self.recheck_on: Source | None = None
        """If set, engines are checked anew on its frames, and those that failed are built again."""

    def of(self, job: Job, dla: bool = False) -> Trial:
        if (job, dla) not in self.held:
            trial = self._tried(job, dla, dense=False)
            # TensorRT 10.3 is known to trip over TopK in INT8. The CPU can choose instead.
            if trial.verdict.unbuilt and job.model.description.task == "detect":
                log.info("Leaving TopK out of %s, since %s.", title(job), trial.verdict.finding)
                trial = self._tried(job, dla, dense=True)
            self.held[job, dla] = trial
        return self.held[job, dla]

    def runner(self, trial: Trial, lanes: int = 1) -> TensorRtRunner:
        route = Route((step := Step(trial.job),), trial.outputs)
        return TensorRtRunner(self.chain([route], {step: trial}, lanes), route)

    def chain(
        self, routes: Sequence[Route], trials: Mapping[Step, Trial], lanes: int
    ) -> TensorRtChain:
        plans = {step: (trial.plan, trial.dla) for step, trial in trials.items()}
        return TensorRtChain(self._trt, self._cuda, routes, plans, lanes)

    def _tried(self, job: Job, dla: bool, dense: bool) -> Trial:
        graph = lower(job, half=job.precision != "fp32", dense=dense)
        outputs = tuple(output.name for output in graph.graph.output)
        blank = Trial(job, dla, self.cache.entry(job, graph, dla), outputs)
        kept = None if self.recheck_on else self._kept(blank)
        return kept or self._renewed(blank, graph)

    def _kept(self, blank: Trial) -> Trial | None:
        if not (stored := blank.entry.read()):
            return None
        verdict, plan = stored
        if plan:
            try:
                with self._cuda.current():
                    Engine(self._trt, plan, blank.dla).close()
            except LoadError:  # Its key is right, yet it is refused, as after a driver upgrade.
                return None
        return replace(blank, verdict=verdict, plan=plan)

    def _renewed(self, blank: Trial, graph: ModelProto) -> Trial:
        with self.cache.building():
            kept = self._kept(blank)  # Another process may just have built it.
            if kept and not self.recheck_on:
                return kept
            plan = kept.plan if kept else b""
            try:
                plan = plan or self._build(blank, graph)
                verdict = self._check(replace(blank, plan=plan))
            except BuildError as error:
                verdict = Verdict(str(error), unbuilt=not plan)
            trial = replace(blank, verdict=verdict, plan=plan if verdict.latency_ms else b"")
            trial.entry.write(trial.verdict, trial.plan)
            return trial

    def _build(self, blank: Trial, graph: ModelProto) -> bytes:
        reason = blank.entry.why_missing()
        slow = "" if is_glue(blank.job) else " On a Jetson it takes minutes."
        log.info("Building %s, since %s.%s", title(blank.job), reason, slow)
        workspace_bytes = int(self._cuda.gpu.memory_bytes * WORKSPACE_SHARE)
        return build_engine(self._trt, graph, workspace_bytes, self.cache.timings, blank.dla)

    def _check(self, trial: Trial) -> Verdict:
        log.info("Checking %s.", title(trial.job))
        samples = sample_inputs(self.recheck_on or DemoFlight(), trial.job)
        reference = self._reference(trial.job, samples)
        with closing(self.runner(trial)) as runner:
            found = list(map(runner.feed, samples))
            if not all(np.isfinite(output).all() for outputs in found for output in outputs):
                return Verdict("its outputs are not finite")
            agrees, finding = True, "not compared, since ONNX Runtime failed"
            if reference:
                agrees, figure = compare(trial.job, found, reference[1])
                finding = f"against {reference[0]}, {figure}"
            if trial.dla:
                finding += f"; {runner.engine.placement()}"
            return Verdict(finding, _latency_ms(runner, samples[0]) if agrees else None)

    def _reference(self, job: Job, samples: list[Inputs]) -> tuple[str, list[Outputs]] | None:
        """Its name and answers. Always FP32, so that scales unsuited to these frames show too."""
        exact = replace(job, precision="fp32")
        try:
            return "ONNX Runtime", reference_outputs(lower(exact, half=False), samples)
        except IsolatedError as error:
            if job == exact:
                log.warning("ONNX Runtime failed (%s), so %s goes unchecked.", error, title(job))
                return None
        trial = self.of(exact)
        if not trial.plan:
            raise BuildError("neither ONNX Runtime nor an fp32 engine is there to check it")
        with closing(self.runner(trial)) as runner:
            return "the fp32 engine", list(map(runner.feed, samples))


def _latency_ms(runner: TensorRtRunner, inputs: Inputs) -> float:
    marks_s = [time.perf_counter()]
    while len(marks_s) < 5 or marks_s[-1] - marks_s[0] < TIMED_S:
        runner.feed(inputs)
        marks_s.append(time.perf_counter())
    # The first half lets a Jetson's governor raise the clocks.
    return 1000 * float(np.median(np.diff(marks_s[len(marks_s) // 2 :])))
