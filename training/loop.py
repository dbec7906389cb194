"""The one training loop."""

import copy
import os
import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from edge.errors import InputError, ModelError
from edge.stopping import Stop
from training.batches import Batches
from training.checkpoint import Checkpoint, load_checkpoint
from training.cluster import Cluster
from training.history import write_history
from training.optimiser import Optimiser
from training.replay import Replayed, Step
from training.tasks.base import Batch, Task

LAST, BEST = "last.safetensors", "best.safetensors"
WARM_UP_STEPS = 100
DECAY_SHARE = 0.6
"""The last part of a run, over which the learning rate falls to nothing."""
AVERAGED_STEPS = 300
SAVE_EVERY_S = 60


@dataclass(frozen=True)
class Plan:
    """A run ends at `steps` or after `hours`, whichever comes first."""

    out: Path
    steps: int | None = None
    hours: float | None = None
    batch_size: int | None = None
    learning_rate: float | None = None
    validate_every: int = 1000
    seed: int = 0
    mixed_precision: bool = True
    licence: str | None = None
    cuda_graphs: bool | None = None
    """None uses them wherever they work."""


def _floats(module: nn.Module) -> list[Tensor]:
    return [value for value in module.state_dict().values() if value.is_floating_point()]


class Trainer:
    """Trains a task into `plan.out`. The same plan gives the same weights, killed or not."""

    def __init__(self, task: Task, plan: Plan, cluster: Cluster) -> None:
        self._task, self._plan, self._cluster = task, plan, cluster
        self._mixed = plan.mixed_precision and cluster.has_bfloat16
        self._optimisers = {}
        for name, learner in task.learners.items():
            learner.module.to(cluster.device, memory_format=torch.channels_last)  # type: ignore[call-overload]
            self._optimisers[name] = Optimiser(learner.module, task.weight_decay, self._mixed)
        self._averaged = copy.deepcopy(task.network).eval().requires_grad_(False)
        self._step, self._elapsed_s = 0, 0.0
        self._history: list[dict[str, float]] = []
        self._best: float | None = None
        alone_on_gpu = cluster.device.type == "cuda" and not cluster.is_shared
        replayed = alone_on_gpu if plan.cuda_graphs is None else plan.cuda_graphs
        if replayed and not alone_on_gpu:
            raise InputError("--cuda-graphs is for one process on a GPU. Drop it here.")
        self._descend: Step = Replayed(self._one_step) if replayed else self._one_step

    def resume(self) -> None:
        last = load_checkpoint(self._plan.out / LAST)
        if (last.network, last.settings) != (self._task.network_name, self._task.settings):
            raise InputError(
                f"{self._plan.out} holds {last.network} with {last.settings}. "
                "Resume with the options that started it."
            )
        self._averaged.load_state_dict(last.weights)
        for prefix, part in self._parts().items():
            own = {k.removeprefix(prefix): v for k, v in last.state.items() if k.startswith(prefix)}
            part.load_state_dict(own)
        self._step, self._elapsed_s = last.notes["steps"], last.notes["hours"] * 3600
        self._history, self._best = last.notes["history"], last.notes["best"]
        self._plan = replace(self._plan, licence=self._plan.licence or last.notes["licence"])

    def run(self, report: Callable[[dict[str, float]], None], stop: Stop) -> bool:
        """False if `stop` cut the run short."""
        totals: dict[str, list[float]] = defaultdict(list)
        clock_s = saved_s = time.monotonic()
        batches = self._batches()
        while self._progress() < 1:
            for name, value in self._learn(next(batches)).items():
                totals[name].append(value)
            spent_s, clock_s = time.monotonic() - clock_s, time.monotonic()
            self._elapsed_s += self._cluster.leaders(spent_s)
            due = self._step % self._plan.validate_every == 0 or self._progress() >= 1
            if self._cluster.is_leader and due:
                report(self._validate({name: float(np.mean(v)) for name, v in totals.items()}))
            stopped = self._cluster.leaders(stop.number or 0)
            if self._cluster.is_leader and (due or stopped or clock_s - saved_s > SAVE_EVERY_S):
                self._save_last()
                saved_s = clock_s
            if due:
                totals.clear()
            if stopped:
                break
        return self._progress() >= 1

    def _progress(self) -> float:
        by_steps = self._step / self._plan.steps if self._plan.steps else 0
        return max(by_steps, self._elapsed_s / 3600 / self._plan.hours if self._plan.hours else 0)

    def _batches(self) -> Iterator[Batch]:
        size = self._plan.batch_size or self._task.batch_size
        batches = Batches(self._task, size, (self._plan.seed, self._cluster.rank))
        # On a CPU, workers would only take cores from the network.
        on_gpu = self._cluster.device.type == "cuda"
        return batches.from_step(self._step, min(16, os.cpu_count() or 1) if on_gpu else 0)

    def _learn(self, batch: Batch) -> dict[str, float]:
        rate = self._plan.learning_rate or self._task.learning_rate
        rate *= min((self._step + 1) / WARM_UP_STEPS, 1, (1 - self._progress()) / DECAY_SHARE)
        self._step += 1
        share = 1 / min(AVERAGED_STEPS, 1 + self._step / 20)
        inputs = (torch.tensor([rate, share]), *batch)
        terms = self._descend(*(x.to(self._cluster.device, non_blocking=True) for x in inputs))
        values = torch.stack(list(terms.values())).tolist()
        if not np.isfinite(values).all():
            raise ModelError(
                f"Training diverged at step {self._step}. "
                "Resume with a lower --learning-rate, or with --float32."
            )
        return dict(zip(terms, values, strict=True))

    def _one_step(self, schedule: Tensor, *batch: Tensor) -> dict[str, Tensor]:
        """All of a step that happens on the device. `schedule` is a rate and an averaging share."""
        rate, share = schedule
        terms: dict[str, Tensor] = {}
        for name, learner in self._task.learners.items():
            with torch.autocast(self._cluster.device.type, torch.bfloat16, self._mixed):
                losses = learner.losses(batch)
            torch.stack(list(losses.values())).sum().backward(
                inputs=list(learner.module.parameters())
            )
            self._cluster.average_gradients(learner.module)
            terms[f"{name}_gradient"] = self._optimisers[name].step(rate)
            terms |= {f"{term}_loss": value.detach() for term, value in losses.items()}
        averages, current = _floats(self._averaged), _floats(self._task.network)
        gaps = torch._foreach_sub(current, averages)
        torch._foreach_mul_(gaps, share)
        torch._foreach_add_(averages, gaps)
        return terms

    def _validate(self, losses: dict[str, float]) -> dict[str, float]:
        with torch.no_grad():
            scores = self._task.validate(self._averaged)
        self._history.append(
            {"step": self._step, "hours": self._elapsed_s / 3600, **losses, **scores}
        )
        write_history(self._plan.out, self._history)
        score = next(iter(scores.values()))
        if self._best is None or score >= self._best:
            self._best = score
            weights = {
                name: value.half() if value.is_floating_point() else value
                for name, value in self._averaged.state_dict().items()
            }
            self._checkpoint(weights, {}, held_out=scores).save(self._plan.out / BEST)
        return self._history[-1]

    def _save_last(self) -> None:
        state = {
            prefix + name: value
            for prefix, part in self._parts().items()
            for name, value in part.state_dict().items()
        }
        weights = self._averaged.state_dict()
        last = self._checkpoint(weights, state, history=self._history, best=self._best)
        last.save(self._plan.out / LAST)

    def _parts(self) -> dict[str, Any]:
        """All that has a state to resume from, by its prefix in the checkpoint."""
        modules = {f"{name}/weights/": each.module for name, each in self._task.learners.items()}
        return modules | {f"{name}/optimiser/": each for name, each in self._optimisers.items()}

    def _checkpoint(
        self, weights: dict[str, Tensor], state: dict[str, Tensor], **notes: Any
    ) -> Checkpoint:
        notes |= {
            "steps": self._step,
            "hours": self._elapsed_s / 3600,
            "licence": self._plan.licence,
        }
        return Checkpoint(self._task.network_name, self._task.settings, weights, notes, state)
