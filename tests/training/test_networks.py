import pytest
import torch
from torch import nn
from torch.utils.flop_counter import FlopCounterMode

from edge.measure import image_metrics
from training.checkpoint import load_checkpoint
from training.data import input_for
from training.losses.agreement import Judge
from training.losses.boxes import BOX_LOSSES, Overlap
from training.losses.detection import detection_loss
from training.losses.images import ssim
from training.networks.icsbp import IcsBp
from training.networks.ldanet import LdaNet
from training.networks.lmafn import Lmafn
from training.networks.uav_det import UavDet, decode


def parameters(network):
    """With batch norm folded, which leaves one bias for its two vectors."""
    norms = sum(m.num_features for m in network.modules() if isinstance(m, nn.BatchNorm2d))
    return sum(p.numel() for p in network.parameters()) - norms


@pytest.mark.parametrize(
    ("pconv", "stride4_head", "se", "published"),
    [
        (False, False, False, 6_031_950),
        (True, False, False, 4_813_390),
        (False, True, False, 4_063_150),
        (False, False, True, 6_075_854),
        (True, True, True, 2_888_494),
    ],
)
def test_the_detector_has_the_papers_parameter_counts(pconv, stride4_head, se, published):
    network = UavDet(list("abcdefghij"), pconv, stride4_head, se, "leaky")
    assert parameters(network) == published
    sides = [raw.shape[1] for raw in network(torch.zeros(2, 3, 64, 64))]
    assert sides == [64 // stride for stride in network.strides]


def test_the_other_networks_have_their_papers_sizes():
    assert parameters(Lmafn(2)) == pytest.approx(190_100, rel=0.03)
    assert parameters(Lmafn(3)) == pytest.approx(262_300, rel=0.03)
    assert parameters(IcsBp()) == 221
    with FlopCounterMode(display=False) as counter:
        LdaNet()(torch.zeros(1, 3, 256, 256))
    assert parameters(LdaNet()) <= 260_000 and counter.get_total_flops() <= 4.2e9


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        # An IoU of 1/7, a 3x3 hull, centres (1, 1) apart, and equal shapes.
        ("giou", 6 / 7 + 2 / 9),
        ("ciou", 6 / 7 + 2 / 18),
        ("eiou", 6 / 7 + 2 / 18),
        ("focal-eiou", (6 / 7 + 2 / 18) / 7**0.5),
        ("wiou", 6 / 7 * 2.71828 ** (2 / 18)),
        ("siou", 6 / 7 + 1 - 2.71828 ** (-1 / 9)),
    ],
)
def test_box_losses(name, expected):
    boxes = torch.tensor([[0.0, 0, 2, 2], [1, 1, 3, 3]], requires_grad=True)
    losses = BOX_LOSSES[name](Overlap.of(boxes, torch.tensor([1.0, 1, 3, 3])))
    assert losses.tolist() == pytest.approx([expected, 0], abs=1e-4)
    losses.sum().backward()
    assert boxes.grad.isfinite().all()


def test_descending_the_loss_puts_the_best_box_on_the_object():
    strides, box = (4, 8, 16), [20.0, 9, 34, 31]
    raws = [torch.zeros(1, 64 // s, 64 // s, 3, 7, requires_grad=True) for s in strides]
    optimiser, ignored = torch.optim.Adam(raws, 0.05), torch.zeros(1, 64, 64, dtype=torch.bool)
    ignored[:, 48:] = True
    for _ in range(120):
        optimiser.zero_grad()
        losses = detection_loss(
            raws, strides, torch.tensor([[0, 1, *box]]), ignored, BOX_LOSSES["siou"]
        )
        sum(losses.values()).backward()
        optimiser.step()
    boxes, scores = decode(raws, strides)
    assert boxes[0, scores[0, :, 1].argmax()].tolist() == pytest.approx(box, abs=1)
    assert not raws[0][0, 12:].any() and (raws[0][0, 11, :, :, 4] < -1).all()


def test_the_judge_finds_no_fault_with_the_clear_image_and_shows_the_way_to_it(scene):
    judge, clear = Judge(load_checkpoint("uav-det").build()), input_for(IcsBp(), scene[:256, :256])
    assert not any(judge(clear, clear).values())
    contrast = torch.tensor(0.3, requires_grad=True)
    for error in judge(clear * contrast, clear).values():
        assert error > 0 > torch.autograd.grad(error, contrast, retain_graph=True)[0]


def test_the_ssim_loss_follows_the_metric(small_frames):
    first, second = small_frames[:2]
    index = ssim(input_for(IcsBp(), first), input_for(IcsBp(), second))
    assert float(index) == pytest.approx(image_metrics.ssim(first, second), abs=0.01)
