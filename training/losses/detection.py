"""Which anchors answer for which object, and what they pay for being wrong."""

from collections.abc import Callable, Sequence
from functools import cache
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional as F

from training.losses.boxes import Overlap
from training.networks.uav_det import ANCHORS_PER_CELL, ANCHORS_WH_PX, decode_boxes

MAX_SIDE_RATIO = 3.0
"""An anchor takes an object whose sides are within this factor of its own. It can reach 4."""
BOX_WEIGHT = 2.5
CLASS_WEIGHT = 0.8
# Boxes a few pixels wide seldom overlap their labels by more, yet deserve a confident score.
FULL_MARKS_IOU = 0.85


class Matches(NamedTuple):
    """One row for each object, anchor and near cell. No shape depends on where the objects are."""

    objects: Tensor
    anchors: Tensor
    cells_xy: Tensor
    answering: Tensor


@cache
def _constant(values: tuple, device: torch.device) -> Tensor:
    """Uploaded once, since a CUDA graph cannot."""
    return torch.tensor(values, device=device)


def fitting_anchors(xyxy: Tensor, anchors_wh_px: Tensor) -> Tensor:
    """(objects, anchors): those of a like shape, and always the nearest."""
    ratio = (xyxy[:, None, 2:] - xyxy[:, None, :2]) / anchors_wh_px
    misfit = ratio.maximum(1 / ratio).amax(2)
    return (misfit < MAX_SIDE_RATIO) | (misfit == misfit.amin(1, keepdim=True))


def match(xyxy: Tensor, fitting: Tensor, stride: int, grid_wh: Sequence[int]) -> Matches:
    """The fitting anchors of an object's own cell and of its two nearest neighbours."""
    counts = (torch.arange(count, device=xyxy.device) for count in (*fitting.shape, 3))
    objects, anchors, sides = (x.flatten() for x in torch.meshgrid(*counts, indexing="ij"))
    centres = (xyxy[objects, :2] + xyxy[objects, 2:]) / (2 * stride)
    own = centres.floor()
    towards = 2 * (centres - own >= 0.5) - 1
    cells_xy = own.long() + _constant(((0, 0), (1, 0), (0, 1)), xyxy.device)[sides] * towards
    inside_xy = cells_xy.clamp(min=0).minimum(_constant(tuple(grid_wh), xyxy.device) - 1)
    answering = fitting[objects, anchors] & (cells_xy == inside_xy).all(1)
    return Matches(objects, anchors, inside_xy, answering)


def detection_loss(
    predictions: Sequence[Tensor],
    strides: Sequence[int],
    objects: Tensor,
    ignored: Tensor,
    box_loss: Callable[[Overlap], Tensor],
) -> dict[str, Tensor]:
    """`objects` has rows of image, class and corners; those of a negative class only fill it up.

    `ignored` marks pixels with no verdict.
    """
    anchors_wh_px = _constant(tuple(ANCHORS_WH_PX[stride] for stride in strides), objects.device)
    xyxy, real = objects[:, 2:], objects[:, 1:2] >= 0
    fitting = (fitting_anchors(xyxy, anchors_wh_px.flatten(0, 1)) & real).split(ANCHORS_PER_CELL, 1)
    box = kind = presence = matched = objects.new_zeros(())
    for level, (raw, stride) in enumerate(zip(predictions, strides, strict=True)):
        _, rows, columns, _, width = raw.shape
        found = match(xyxy, fitting[level], stride, (columns, rows))
        image, class_ids = objects[found.objects, :2].long().unbind(1)
        cell = (image * rows + found.cells_xy[:, 1]) * columns + found.cells_xy[:, 0]
        slot = cell * ANCHORS_PER_CELL + found.anchors
        picked = raw.reshape(-1, width).index_select(0, slot).float()
        anchor_wh_px = anchors_wh_px[level, found.anchors]
        boxes = decode_boxes(picked[:, :4], found.cells_xy, anchor_wh_px, stride)
        overlap = Overlap.of(boxes, xyxy[found.objects])

        # In a crowd, an anchor keeps the object that it already covers best.
        iou = overlap.iou.detach() * found.answering
        logits = raw[..., 4].float().flatten()
        best = torch.zeros_like(logits).scatter_reduce_(0, slot, iou, "amax")
        kept = found.answering & (iou == best[slot])
        wrong_class = F.cross_entropy(picked[:, 5:], class_ids.clamp(min=0), reduction="none")
        box = box + (box_loss(overlap) * kept).sum()
        kind = kind + (wrong_class * kept).sum()
        matched = matched + kept.sum()

        centres = ignored[:, stride // 2 :: stride, stride // 2 :: stride, None]
        judged = ~centres.expand(-1, -1, -1, ANCHORS_PER_CELL).flatten() | (best > 0)
        target = (best / FULL_MARKS_IOU).clamp(max=1)
        presence = presence + F.binary_cross_entropy_with_logits(
            logits, target, judged.float(), reduction="sum"
        )
    # The floor keeps a batch of nearly empty crops from making a huge step.
    count = matched.clamp(min=10 * len(ignored))
    return {
        "box": BOX_WEIGHT * box / count,
        "class": CLASS_WEIGHT * kind / count,
        "objectness": presence / count,
    }
