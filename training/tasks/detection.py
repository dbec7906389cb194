"""Training the detector."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from edge.detections import Detections
from edge.errors import InputError
from edge.measure.detection_metrics import EVAL_CONFIDENCE, EVAL_MAX_DETECTIONS, DetectionScorer
from edge.measure.labels import IGNORED, LabelledImage, load_labels
from edge.pipeline.geometry import Fit, size_of
from edge.pipeline.settings import Settings
from edge.pipeline.suppress import suppress
from edge.pipeline.views import Views
from edge.sources.base import ArrayPicture
from training.data import ImageStore, hold_out, input_for, stack, to_network
from training.losses.boxes import BOX_LOSSES
from training.losses.detection import detection_loss
from training.networks.uav_det import UavDet, decode
from training.tasks.base import Batch, Task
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
        images, names = _load_sets(data)
        super().__init__("uav-det", {**settings, "classes": list(names)})
        if val:
            held_out, _ = _load_sets([val], names)
        else:
            held = hold_out([image.path for image in load_labels(data[0]).images])
            held_out = [image for image in images if image.path in held]
            images = [image for image in images if image.path not in held]
        store = self._store = ImageStore([x.path for x in (*images, *held_out)], self.skipped)
        images, self._held_out = (
            [image for image in part if image.path in store.readable] for part in (images, held_out)
        )
        for part, role in ((images, "training"), (self._held_out, "validation")):
            if not any((image.class_ids != IGNORED).any() for image in part):
                raise InputError(f"No {role} image has a labelled object. Check --data and --val.")
        self._sampler = SceneSampler(images, store, crop_px)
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


def _load_sets(
    paths: Sequence[Path], names: tuple[str, ...] | None = None
) -> tuple[list[LabelledImage], tuple[str, ...]]:
    images = []
    for path in paths:
        labelled = load_labels(path)
        names = names or labelled.class_names
        if not names or not labelled.class_names:
            raise InputError(f"{path} names no classes. List them in classes.txt, one a line.")
        if labelled.class_names != names:
            raise InputError(f"{path} has other classes than {', '.join(names)}. Make them agree.")
        for image in labelled.images:
            crowd = False if image.crowd is None else image.crowd
            images.append(replace(image, class_ids=np.where(crowd, IGNORED, image.class_ids)))
    return images, names or ()
