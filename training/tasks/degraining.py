"""Training the denoiser, so that the detector sees a dehazed frame as it would a clear one."""

from collections.abc import Sequence
from pathlib import Path
from typing import cast

import cv2
import numpy as np
from torch import Tensor, nn

from edge.measure import degrade
from edge.measure.labels import IGNORED, LabelledImage
from edge.pipeline.geometry import resize, size_of
from training.checkpoint import load_checkpoint
from training.data import stack, to_network
from training.losses.agreement import Judge
from training.losses.images import charbonnier
from training.networks.uav_det import UavDet
from training.tasks.base import Batch, Task
from training.tasks.labelled import load_sets, split
from training.tasks.restoration import Pair

SIDE_PX = 128
WEIGHTS = {"answers": 1, "features": 3, "charbonnier": 4}
"""Pixels alone would teach it to smooth small objects away; the detector alone, to paint."""
VALIDATION_BATCHES = 32


class DegrainingTask(Task):
    """Labels only say where the objects are, and so where to cut."""

    batch_size = 8
    learning_rate = 1.5e-3

    def __init__(self, data: Sequence[Path], val: Path | None) -> None:
        super().__init__("grainnet", {})
        images, names = load_sets(data)
        self._store, *parts = split(images, names, data[0], val, self.skipped)
        self._training, self._held_out = (
            [image for image in part if (image.class_ids != IGNORED).any()] for part in parts
        )
        self._judge = Judge(cast(UavDet, load_checkpoint("uav-det").build()))

    def batch(self, rng: np.random.Generator, size: int) -> Batch:
        return self._draw(rng, size, self._training)

    def losses(self, batch: Batch) -> dict[str, Tensor]:
        return {name: WEIGHTS[name] * x for name, x in self._errors(self.network, batch).items()}

    def validate(self, network: nn.Module) -> dict[str, float]:
        rng, device = np.random.default_rng(0), next(network.parameters()).device
        divergences = []
        for _ in range(VALIDATION_BATCHES):
            batch = tuple(x.to(device) for x in self._draw(rng, self.batch_size, self._held_out))
            divergences.append(float(self._errors(network, batch)["answers"]))
        return {"agreement": -float(np.mean(divergences))}

    def _errors(self, network: nn.Module, batch: Batch) -> dict[str, Tensor]:
        grainy, clear = map(to_network, batch)
        made = network(grainy)
        seen = made + (made.clamp(0, 1) - made).detach()
        return {**self._judge(seen, clear), "charbonnier": charbonnier(made, clear)}

    def _draw(self, rng: np.random.Generator, size: int, images: list[LabelledImage]) -> Batch:
        shares = np.sqrt([len(image.class_ids) for image in images])
        chosen = rng.choice(len(images), size, p=shares / shares.sum())
        pairs = [_pair(rng, self._window(rng, images[index])) for index in chosen]
        return tuple(map(stack, zip(*pairs, strict=True)))

    def _window(self, rng: np.random.Generator, labels: LabelledImage) -> np.ndarray:
        image = self._store[labels.path]
        image_wh = np.array(size_of(image))
        side = min(round(SIDE_PX * rng.uniform(1.5, 2.5)), *image_wh)
        xyxy = rng.choice(labels.xyxy_px(size_of(image))[labels.class_ids != IGNORED])
        corner = (xyxy[:2] + xyxy[2:]) / 2 - rng.uniform(0.25, 0.75, 2) * side
        x, y = np.clip(corner, 0, image_wh - side).astype(int)
        return image[y : y + side, x : x + side][:, :: rng.choice((1, -1))]


def _pair(rng: np.random.Generator, clear: np.ndarray) -> Pair:
    """The haze is undone exactly, so all that is left is what the camera added to it."""
    curve = np.linspace(0, 1, 256)[:, None] ** np.exp(rng.uniform(-0.15, 0.15))
    gains = rng.uniform(0.88, 1.1) * rng.uniform(0.97, 1.03, 3)
    clear = cv2.LUT(clear, degrade.to_uint8(255 * curve * gains)[None])
    transmission, airlight = 1 / rng.uniform(2, 5.5), degrade.random_airlight(rng)
    hazy = degrade.noise(degrade.haze(clear, transmission, airlight), rng, rng.uniform(0.5, 3))
    if rng.random() < 0.85:
        hazy = degrade.jpeg(hazy, int(rng.integers(82, 98)))
    grainy = degrade.haze(hazy, 1 / transmission, airlight)
    return resize(grainy, (SIDE_PX, SIDE_PX)), resize(clear, (SIDE_PX, SIDE_PX))
