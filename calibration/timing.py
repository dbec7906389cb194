"""Whether INT8 is faster than float, here."""

import time
from contextlib import ExitStack, closing
from dataclasses import dataclass

import numpy as np

from edge.backends.base import Backend, Job
from edge.backends.onnxrt.cpu import cpu_kind
from edge.model.file import Model

LEAST_ROUNDS, TIMED_S = 4, 1.0
WORTHWHILE_SPEEDUP = 1.1


@dataclass(frozen=True)
class Timing:
    backend: str
    device: str
    architecture: str
    float_precision: str
    float_ms: float
    int8_ms: float

    @property
    def speedup(self) -> float:
        return self.float_ms / self.int8_ms

    @property
    def worthwhile(self) -> bool:
        return self.speedup >= WORTHWHILE_SPEEDUP

    def verdict(self) -> str:
        where = "one CPU core" if self.device == "CPU" else self.device
        worth = "" if self.worthwhile else " INT8 is not worth having here."
        return (
            f"On {where}, the network takes {self.int8_ms:.1f} ms in INT8 and {self.float_ms:.1f} "
            f"ms in {self.float_precision.upper()}.{worth}"
        )


def time_precisions(model: Model, backend: Backend, images: np.ndarray, min_score: float) -> Timing:
    """The quickest run of each. They take turns, so that heat and other programs slow both."""
    on_cpu = backend.device == "CPU"
    clock, lanes = (time.process_time, backend.lanes) if on_cpu else (time.perf_counter, 1)
    shape = images.shape if backend.fixed_shapes else None
    jobs = [Job(model, each, shape, min_score) for each in (backend.float_precision, "int8")]
    with ExitStack() as stack:
        runners = [stack.enter_context(closing(backend.load(job, lanes))) for job in jobs]
        marks_s = [clock()]
        while len(marks_s) <= 2 * LEAST_ROUNDS or marks_s[-1] - marks_s[0] < TIMED_S:
            for runner in runners:
                runner(images)
                marks_s.append(clock())
    float_ms, int8_ms = (1000 * np.diff(marks_s).reshape(-1, 2).min(0)).tolist()
    where = backend.name, backend.device, cpu_kind()
    return Timing(*where, backend.float_precision, float_ms, int8_ms)
