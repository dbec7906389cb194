"""A task's batches, step after step."""

import itertools
import sys
from collections.abc import Iterator

import cv2
import numpy as np
import torch
from torch.utils.data import DataLoader, Dataset

from training.tasks.base import Batch, Task


class Batches(Dataset[Batch]):
    def __init__(self, task: Task, size: int, seed: tuple[int, ...]) -> None:
        self._task, self._size, self._seed = task, size, seed

    def __getitem__(self, step: int) -> Batch:
        return self._task.batch(np.random.default_rng([*self._seed, step]), self._size)

    def from_step(self, step: int, workers: int) -> Iterator[Batch]:
        yield from DataLoader(
            self,
            None,
            sampler=itertools.count(step),
            num_workers=workers,
            pin_memory=bool(workers) and torch.cuda.is_available(),
            worker_init_fn=_start_worker,
            # Forked workers share the decoded images. Python 3.14's default would copy them all.
            multiprocessing_context="fork" if workers and sys.platform == "linux" else None,
        )


def _start_worker(_index: int) -> None:
    cv2.setNumThreads(0)  # There is a worker for each core already.
