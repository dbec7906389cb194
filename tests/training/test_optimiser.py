import pytest
import torch

from training.muon import Muon


@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float32])
def test_muon_steps_as_torchs_does(dtype):
    torch.manual_seed(0)
    ours = [torch.randn(shape) for shape in ((16, 40), (16, 40), (48, 12))]
    starts, theirs = ([matrix.clone() for matrix in ours] for _ in range(2))
    optimisers = (
        Muon(ours, weight_decay=0.1, dtype=dtype),
        torch.optim.Muon(theirs, weight_decay=0.1, adjust_lr_fn="match_rms_adamw"),
    )
    for _ in range(3):
        for first, second in zip(ours, theirs, strict=True):
            first.grad = second.grad = torch.randn_like(first)
        for optimiser in optimisers:
            optimiser.param_groups[0]["lr"] = 0.01
            optimiser.step()
    for start, first, second in zip(starts, ours, theirs, strict=True):
        assert (first - second).norm() < 0.05 * (second - start).norm()
