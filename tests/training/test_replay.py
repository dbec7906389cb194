import pytest
import torch

from tests.support import assert_refused, uav_edge
from training import loop, replay
from training.cluster import Cluster
from training.tasks import deblurring, detection, upscaling

TASKS = {
    "detector": lambda data: detection.DetectionTask(data, None, {}, "siou", 192),
    "adversarial": lambda data: upscaling.AdversarialTask("srgan", {}, data, None, 16),
    "deblurrer": lambda data: deblurring.DeblurringTask(data, None),
}


def test_a_cpu_refuses_graphs(labelled, here):
    result = uav_edge("train", "lmafn", "--data", labelled, "--device", "cpu", "--cuda-graphs")
    assert_refused(result, "on a GPU")


@pytest.mark.gpu
@pytest.mark.parametrize("name", TASKS)
def test_replayed_steps_learn_what_plain_ones_do(name, labelled, here, monkeypatch):
    moves = []
    for plain_steps in (99, replay.PLAIN_STEPS):
        monkeypatch.setattr(replay, "PLAIN_STEPS", plain_steps)
        torch.manual_seed(0)
        task = TASKS[name]([labelled])
        plan = loop.Plan(here, steps=10, learning_rate=1e-4, mixed_precision=False)
        trainer = loop.Trainer(task, plan, Cluster("cuda"))
        start = torch.cat([each.detach().flatten() for each in trainer._averaged.parameters()])
        for step in range(10):
            trainer._learn(loop.Batches(task, 4, (0,))[step])
        moves.append(torch.cat([each.flatten() for each in trainer._averaged.parameters()]) - start)
    plain, replayed = moves
    assert trainer._descend._recordings
    assert (replayed - plain).norm() < 0.15 * plain.norm()
