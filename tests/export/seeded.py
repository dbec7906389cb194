"""Making real architectures with seeded weights answer, and comparing their answers."""

import numpy as np
import torch
from torch import nn

import edge

NAMES = ["car", "van", "vélo"]


def rgb_planes(images):
    return torch.from_numpy(np.stack(images)[..., ::-1].copy()).permute(0, 3, 1, 2) / 255


@torch.no_grad()
def enliven(network, planes):
    """Fresh weights give every image the same output, which would hide any mistake."""
    torch.manual_seed(0)
    network.eval()
    for layer in network.modules():
        if isinstance(layer, nn.BatchNorm2d):
            layer.train().momentum = 1.0
            layer.weight.fill_(0.7)
        elif isinstance(layer, nn.Conv2d | nn.Linear) and layer.bias is not None:
            layer.bias.clamp_(-1, 1)
            if not layer.weight.any():
                layer.weight.normal_(0, 0.02)
    network(planes)
    return network.eval()


def alike(ours, theirs):
    """Which pairs of rows agree to 0.1 pixel, to 0.001 in score, and in class."""
    return (np.abs(ours[:, None] - theirs) < (0.1, 0.1, 0.1, 0.1, 0.001, 0.5)).all(2)


def assert_detects(model, image, rows, both_ways=True, **settings):
    """`rows` are the framework's own results: corners, score and class.

    Suppression is off on both sides, since seeded boxes are large, and we clip them before it.
    """
    rows = np.array(rows)
    rows[:, :4] = rows[:, :4].clip(0, image.shape[1::-1] * 2)
    rows = rows[(rows[:, 2:4] > rows[:, :2]).all(1)]
    settings = {"size": max(image.shape), "conf": 0.01, "iou": 1, "precision": "fp32", **settings}
    with edge.Pipeline(model, max_detections=10_000, **settings) as pipeline:
        found = pipeline(image).detections
    ours = np.column_stack([found.xyxy, found.scores, found.class_ids])
    pairs = alike(ours, rows)
    best = np.argsort(-rows[:, 4])[:20]
    assert len(best) >= 5 and np.ptp(rows[:, 4]) > 0.005
    assert pairs[:20].any(1).all()
    assert not both_ways or pairs[:, best].any(0).all()
    return found
