"""Training the detector."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from edge.detections import Detections
from edge.measure.detection_metrics import EVAL_CONFIDENCE, EVAL_MAX_DETECTIONS, DetectionScorer
from edge.measure.labels import IGNORED
from edge.pipeline.geometry import Fit, size_of
from edge.pipeline.settings import Settings
from edge.pipeline.suppress import suppress
from edge.pipeline.views import Views
from edge.sources.base import ArrayPicture
from training.data import input_for, stack, to_network
from training.losses.boxes import BOX_LOSSES
from training.losses.detection import detection_loss
from training.networks.uav_det import UavDet, decode
from training.tasks.base import Batch, Task
from training.tasks.labelled import load_sets, split
from training.tasks.scenes import SceneSampler


class DetectionTask(Task):
    network: UavDet
    batch_size = 12
    weight_decay = 0.08

    def __init__(
        self,
        data: Sequence[Path],
        val: Path | None,
        settings: dict[str, Any],
        box_loss: str,
        crop_px: int,
    ) -> None:
        images, names = load_sets(data)
        super().__init__("uav-det", {**settings, "classes": list(names)})
        self._store, images, self._held_out = split(images, names, data[0], val, self.skipped)
        self._sampler = SceneSampler(images, self._store, crop_px)
        self._box_loss = BOX_LOSSES[box_loss]

    def batch(self, rng: np.random.Generator, size: int) -> Batch:
        images, rows = [], []
        ignored = np.zeros((size, *[self._sampler.crop_px] * 2), bool)
        for index in range(size):
            image, objects = self._sampler.sample(rng)
            vague = objects[:, 0] == IGNORED
            for left, top, right, bottom in np.rint(objects[vague, 1:]).astype(int):
                ignored[index, top:bottom, left:right] = True
            images.append(image)
            rows.append(np.insert(objects[~vague], 0, index, axis=1))
        return stack(images), torch.from_numpy(_filled(np.vstack(rows))), torch.from_numpy(ignored)

    def losses(self, batch: Batch) -> dict[str, Tensor]:
        images, objects, ignored = batch
        predictions = self.network(to_network(images))
        return detection_loss(predictions, self.network.strides, objects, ignored, self._box_loss)

    def validate(self, network: nn.Module) -> dict[str, float]:
        scorer = DetectionScorer(self.network.classes)
        for labels in self._held_out:
            image = self._store[labels.path]
            fit = Fit.to_long_side(size_of(image), Settings.size, UavDet.stride)
            views = Views(fit)
            (canvas,) = views.canvases(ArrayPicture(image))
            boxes, by_class = decode(network(input_for(network, canvas)), self.network.strides)
            scores, class_ids = by_class[0].max(1)
            rows = scores >= EVAL_CONFIDENCE
            xyxy, score, class_id = (x[rows].cpu().numpy() for x in (boxes[0], scores, class_ids))
            candidates = Detections(xyxy, score, class_id, self.network.classes)
            found = suppress(views.merge([candidates]), Settings.iou)
            scorer.add(labels, fit.frame_wh, found[:EVAL_MAX_DETECTIONS])
        result = scorer.scores(Settings.conf)
        return {"map50": result.map50, "map50_95": result.map50_95, "f1": result.f1}


def _filled(rows: np.ndarray) -> np.ndarray:
    """With void rows up to a power of two, so that a few CUDA graphs serve every batch."""
    filled = np.resize(rows, (1 << len(rows).bit_length(), rows.shape[1]))
    filled[len(rows) :, 1] = -1
    return filled
