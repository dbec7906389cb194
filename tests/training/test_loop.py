import csv
import os
import shutil
import signal
import subprocess
import sys

import numpy as np
import pytest
import torch

from edge.measure.image_metrics import psnr_db
from edge.measure.pairs import spoil_as_in_papers
from tests.support import assert_refused, uav_edge
from training import loop, muon
from training.checkpoint import load_checkpoint
from training.cuckoo import SEARCHES
from training.data import hold_out, input_for, to_image


def train(network, data, out, *more):
    return uav_edge("train", network, "--data", data, "--out", out, "--batch-size", 2, *more)


@pytest.mark.parametrize(("network", "options"), [("uav-det", ["--crop=128"]), ("hazenet", [])])
def test_a_killed_run_resumes_to_the_same_weights(here, labelled, monkeypatch, network, options):
    def run(out, *more):
        return train(network, labelled, out, "--steps", 4, *options, *more)

    assert run("whole").exit_code == 0
    learn = loop.Trainer._learn
    with monkeypatch.context() as patch, pytest.raises(ZeroDivisionError):
        patch.setattr(loop, "SAVE_EVERY_S", 0)
        patch.setattr(loop.Trainer, "_learn", lambda t, b: learn(t, b) if t._step < 2 else 1 / 0)
        run("cut")
    assert_refused(run("cut"), "--resume")
    assert run("cut", "--resume").exit_code == 0
    whole, cut = (load_checkpoint(here / name / "last.safetensors") for name in ("whole", "cut"))
    for expected, got in ((whole.weights, cut.weights), (whole.state, cut.state)):
        torch.testing.assert_close(got, expected, rtol=0, atol=0)


@pytest.mark.parametrize(
    ("native", "option", "expected"),
    [
        (True, "--mixed-precision", torch.bfloat16),
        (False, "--mixed-precision", torch.float32),
        (True, "--float32", torch.float32),
    ],
)
def test_the_optimiser_never_emulates_bfloat16(
    here, labelled, monkeypatch, native, option, expected
):
    used = set()
    monkeypatch.setattr(torch.cpu, "_is_avx512_bf16_supported", lambda: native)
    monkeypatch.setattr(muon, "_orthogonal", lambda matrices, dtype: used.add(dtype) or matrices)
    small = ("--steps", 1, "--crop", 16, "--device", "cpu")
    assert train("lmafn", labelled, "run", *small, option).exit_code == 0
    assert used == {expected}


def test_a_time_budget_ends_the_run_with_a_table_and_curves(here, labelled):
    assert train("lmafn", labelled, "run", "--hours", 0.0003).exit_code == 0
    (row,) = csv.DictReader((here / "run/history.csv").read_text().splitlines())
    assert float(row["hours"]) >= 0.0003 and float(row["psnr_db"]) > 20
    assert (here / "run/curves.png").read_bytes().startswith(b"\x89PNG")
    assert (
        load_checkpoint(here / "run/best.safetensors").weights["first.weight"].dtype == torch.half
    )


def test_fine_tuning_takes_the_users_classes_and_keeps_the_rest(here, labelled):
    shutil.copytree(labelled, "own")
    (here / "own/classes.txt").write_text("\n".join("abcdefghijkl"))
    briefly = ("--steps", 1, "--crop", 128)
    assert train("uav-det", "own", "run", *briefly, "--weights", "uav-det").exit_code == 0
    tuned, bundled = load_checkpoint(here / "run/best.safetensors"), load_checkpoint("uav-det")
    assert tuned.build().classes == tuple("abcdefghijkl")
    assert tuned.notes["licence"] == bundled.notes["licence"]
    name = "stem.1.0.weight"
    torch.testing.assert_close(tuned.weights[name], bundled.weights[name], rtol=0, atol=2e-3)
    assert_refused(train("ldanet", "own", "other", "--weights", "uav-det"), "is uav-det")


def test_the_adversarial_stage_trains_both_networks(here, labelled):
    assert train("srgan", labelled, "run", "--steps", 1, "--adversarial").exit_code == 0
    last = load_checkpoint(here / "run/last.safetensors")
    assert {"critic_fake_loss", "adversarial_loss", "l1_loss"} < set(last.notes["history"][0])
    for name in ("critic", "network"):
        assert last.state[f"{name}/optimiser/0/0/momentum_buffer"].any()


WORKER = """
import os, sys, torch
from pathlib import Path
from training import loop, start
from training.tasks import dehazing, restoration
restoration.VALIDATION_PAIRS = 2
torch.manual_seed(0)
task = dehazing.DehazingTask([Path(sys.argv[1])], None)
start.train(lambda: task, loop.Plan(Path("run"), steps=2, batch_size=2), device="cpu")
torch.save(task.network.state_dict(), os.environ["RANK"] + ".pt")
"""


def test_two_processes_see_different_data_and_learn_the_same_weights(here, labelled):
    (here / "worker.py").write_text(WORKER)
    launch = (
        "-m torch.distributed.run --nproc-per-node 2 --rdzv-backend c10d --local-addr 127.0.0.1"
    )
    command = [
        sys.executable,
        *launch.split(),
        "--rdzv-endpoint",
        "127.0.0.1:0",
        "worker.py",
        labelled,
    ]
    subprocess.run(command, check=True, timeout=300, env=os.environ | {"GLOO_SOCKET_IFNAME": "lo"})
    first, second = torch.load("0.pt"), torch.load("1.pt")
    assert torch.equal(first["stem.0.0.weight"], second["stem.0.0.weight"])
    assert not torch.equal(first["stem.0.1.running_mean"], second["stem.0.1.running_mean"])
    assert load_checkpoint(here / "run/best.safetensors").notes["steps"] == 2


def test_whole_scenes_are_held_out(tmp_path):
    paths = [tmp_path / f"{scene}_{index}.jpg" for scene in range(100) for index in range(4)]
    held = hold_out(paths)
    assert len(held) == 20 and len({path.name.split("_")[0] for path in held}) == 5


@pytest.mark.parametrize("name", ["ics", "cs", "pso"])
def test_each_search_improves_on_chance(name):
    def fitness(rows):
        return np.square(rows - 0.2).sum(-1)

    assert fitness(SEARCHES[name](fitness, 10, np.random.default_rng(0))) < 0.01


def test_the_perceptron_learns_to_deblur(here, labelled, small_frames, monkeypatch):
    monkeypatch.setattr("training.perceptron.TRAINING_SAMPLES", 8000)
    monkeypatch.setattr("training.perceptron.MAX_EPOCHS", 15)
    assert uav_edge("train", "icsbp", "--data", labelled, "--search", "none").exit_code == 0
    network = load_checkpoint(here / "runs/icsbp/best.safetensors").build().requires_grad_(False)
    sharp = small_frames[0]
    blurred = spoil_as_in_papers(sharp, 1)
    restored = to_image(network(input_for(network, blurred))[0])
    assert psnr_db(restored, sharp) > psnr_db(blurred, sharp) + 1.5


def test_sigterm_saves_the_step_that_it_interrupts(here, labelled, monkeypatch):
    learn = loop.Trainer._learn

    def interrupted(trainer, batch):
        if trainer._step == 1:
            signal.raise_signal(signal.SIGTERM)
        return learn(trainer, batch)

    monkeypatch.setattr(loop.Trainer, "_learn", interrupted)
    assert train("deblurnet", labelled, "run", "--steps", 9).exit_code != 0
    assert load_checkpoint(here / "run/last.safetensors").notes["steps"] == 2


def test_a_diverged_run_is_not_saved(here, labelled):
    result = train("lmafn", labelled, "run", "--steps", 9, "--crop", 16, "--learning-rate", 1e30)
    assert_refused(result, "diverged")
    assert not list((here / "run").iterdir())
