"""A model on a backend, loaded once for each way in which it is run."""

import threading
from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from edge.backends.base import Backend, Job, Runner
from edge.pipeline.geometry import Size
from edge.pipeline.overlap import overlapped
from edge.sources.yuv import Yuv420


@dataclass(frozen=True)
class Flow:
    """How frames arrive."""

    lanes: int
    """How many are worked on at once."""
    size_wh: Size | None
    """The size to prepare for. None if it is unknown or varies."""
    size_px: int
    """The long side that the detector sees."""
    yuv: Yuv420 | None = None
    """If they come like that from a decoder."""

    def scaled(self, scale: int) -> "Flow":
        size_wh = self.size_wh and (self.size_wh[0] * scale, self.size_wh[1] * scale)
        return replace(self, size_wh=size_wh)


class Stage(ABC):
    def __init__(self, backend: Backend, job: Job) -> None:
        self.backend, self.job = backend, job
        self.description = job.model.description
        self._jobs: dict[tuple[int, ...] | None, Job] = {}
        self._runners: dict[tuple[tuple[int, ...] | None, int], Runner] = {}
        self._loading = threading.Lock()

    @abstractmethod
    def canvas_wh(self, flow: Flow) -> Size:
        """The input size for a backend whose shapes are fixed."""

    def batch(self, flow: Flow) -> int:
        """And the number of images in that input."""
        return 1

    def job_for(self, flow: Flow) -> Job:
        """With its shape and precision settled, and whatever it needs built."""
        shape = None
        if self.backend.fixed_shapes:
            width, height = self.canvas_wh(flow)
            shape = (self.batch(flow), height, width, 3)
        with self._loading:
            if shape not in self._jobs:
                job = replace(self.job, shape=shape)
                if job.any_precision:
                    job = replace(job, precision=self.backend.best_precision(job))
                self.backend.ready(job)
                self._jobs[shape] = job
            return self._jobs[shape]

    def runner(self, flow: Flow) -> Runner:
        job = self.job_for(flow)
        with self._loading:
            if (job.shape, flow.lanes) not in self._runners:
                self._runners[job.shape, flow.lanes] = self.backend.load(job, flow.lanes)
            return self._runners[job.shape, flow.lanes]

    def run_all(
        self, inputs: Iterator[np.ndarray], count: int, flow: Flow
    ) -> Iterator[list[np.ndarray]]:
        """The outputs for a frame's `count` inputs. Its tiles take the cores that no frame has."""
        cores = self.backend.lanes
        if self.backend.fixed_shapes or count < cores or cores < 2 * flow.lanes:
            return map(self.runner(flow), inputs)
        return overlapped(inputs, self.runner(replace(flow, lanes=cores)), cores // flow.lanes)

    def describe(self) -> str:
        """Its name and precision. Each shape may have come to a different one."""
        precisions = dict.fromkeys(job.precision for job in [*self._jobs.values()] or [self.job])
        return f"{self.job.model.name} ({', '.join(precisions)})"

    def close(self) -> None:
        while self._runners:
            self._runners.popitem()[1].close()
