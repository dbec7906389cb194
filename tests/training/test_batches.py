import os
from itertools import islice

import torch

from training.batches import Batches


class Uncopyable:
    def batch(self, rng, size):
        return torch.from_numpy(rng.random(size)), torch.tensor(os.getpid())

    def __reduce__(self):
        raise AssertionError("A worker was sent its own copy of the task and its images.")


def test_workers_share_the_task_and_give_the_same_batches():
    batches = Batches(Uncopyable(), 3, (0,))
    values, makers = zip(*islice(batches.from_step(5, workers=2), 4), strict=True)
    assert torch.equal(torch.stack(values), torch.stack([batches[n][0] for n in range(5, 9)]))
    assert len({int(pid) for pid in makers} - {os.getpid()}) == 2
