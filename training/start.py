"""Starting a run: afresh, from other weights, or where it was stopped."""

import logging
from collections.abc import Callable, Sequence
from contextlib import closing
from dataclasses import replace
from pathlib import Path

import numpy as np
import torch

from edge.errors import ModelError, OutputError
from edge.files import refuse_inputs
from edge.measure.pairs import find_pairs, read_pairs
from edge.sources.unreadable import Unreadable
from edge.stopping import Stop
from training import perceptron
from training.checkpoint import load_checkpoint, load_matching
from training.cluster import Cluster
from training.history import CURVES, TABLE, write_history
from training.loop import BEST, LAST, Plan, Trainer
from training.tasks.base import Task

log = logging.getLogger(__name__)


def train(
    make_task: Callable[[], Task],
    plan: Plan,
    *,
    weights: str | None = None,
    resume: bool = False,
    overwrite: bool = False,
    device: str = "auto",
) -> None:
    """The task is made here, after seeding, so that every process starts from the same weights."""
    if resume and not (plan.out / LAST).exists():
        raise ModelError(f"{plan.out} holds no run to resume. Check --out, or drop --resume.")
    _check_unused(plan.out, resume or overwrite)
    start = None
    if weights and not resume:
        refuse_inputs([plan.out / LAST, plan.out / BEST], [Path(weights)])
        start = load_checkpoint(weights)
    torch.manual_seed(plan.seed)
    task = make_task()
    if start:
        if start.network != task.network_name:
            raise ModelError(f"{weights} is {start.network}. Give weights of {task.network_name}.")
        if fresh := load_matching(task.network, start.weights):
            log.info(
                "%d tensors have other shapes than in %s, and start afresh.", len(fresh), weights
            )
        plan = replace(plan, licence=plan.licence or start.notes.get("licence"))
    plan.out.mkdir(parents=True, exist_ok=True)
    with closing(Cluster(device)) as cluster, Stop() as stop:
        trainer = Trainer(task, plan, cluster)
        if resume:
            trainer.resume()
        if not trainer.run(_log_row, stop):
            log.info("Stopped and saved. Add --resume to go on.")
            raise KeyboardInterrupt
        if cluster.is_leader:
            log.info("The best weights are in %s.", plan.out / BEST)
    task.skipped.raise_if_any()


def _log_row(row: dict[str, float]) -> None:
    log.info("  ".join(f"{name} {value:.5g}" for name, value in row.items()))


def train_perceptron(
    data: Sequence[Path], out: Path, search: str, seed: int, licence: str | None, overwrite: bool
) -> None:
    _check_unused(out, overwrite)
    twins = {path: twin for root in data for path, twin in find_pairs(root).items()}
    rng = np.random.default_rng(seed)
    skipped = Unreadable(log.warning)
    pairs = read_pairs(twins, skipped)
    samples = perceptron.Samples.draw(pairs, -(-perceptron.TRAINING_SAMPLES // len(twins)), rng)
    weights, curve = perceptron.fit(samples, search, rng)
    out.mkdir(parents=True, exist_ok=True)
    write_history(out, [{"step": epoch, "psnr_db": value} for epoch, value in enumerate(curve)])
    notes = {"steps": len(curve) - 1, "search": search, "licence": licence}
    perceptron.to_checkpoint(weights, notes).save(out / BEST)
    log.info(
        "%.2f dB after %d epochs. The weights are in %s.", curve[-1], len(curve) - 1, out / BEST
    )
    skipped.raise_if_any()


def _check_unused(out: Path, overwrite: bool) -> None:
    if not overwrite and any((out / name).exists() for name in (LAST, BEST, TABLE, CURVES)):
        raise OutputError(f"{out} holds a run. Pass --resume, --overwrite or another --out.")
