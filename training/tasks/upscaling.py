"""Training the super-resolvers."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import cv2
import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from edge.measure import degrade
from edge.measure.pairs import spoil_as_in_papers
from training.data import to_network
from training.networks.srgan import Discriminator
from training.tasks.base import Batch, Learner
from training.tasks.restoration import Pair, RestorationTask, random_window

ADVERSARIAL_WEIGHT = 0.001


class UpscalingTask(RestorationTask):
    max_side_px = 2048
    learning_rate = 2e-3

    def __init__(
        self,
        network_name: str,
        settings: dict[str, Any],
        data: Sequence[Path],
        val: Path | None,
        crop_px: int,
    ) -> None:
        super().__init__(network_name, settings, data, val)
        self._crop_px = crop_px

    def losses(self, batch: Batch) -> dict[str, Tensor]:
        small, clear = map(to_network, batch)
        return {"l1": F.l1_loss(self.network(small), clear)}

    def make_pair(
        self, rng: np.random.Generator, clear: np.ndarray, twin: np.ndarray | None
    ) -> Pair:
        scale = getattr(self.network, "scale", 1)
        side_px = self._crop_px * scale
        # Reducing a crop gives new scales, and hides the compression of large photographs.
        least = 1.6 if max(clear.shape) > 1000 else 1
        shrink = max(least, rng.uniform(0.5, 2))
        window_hw = np.minimum(round(side_px * shrink), clear.shape[:2])
        clear = clear[random_window(rng, clear, *window_hw)]
        height, width = np.clip(np.rint(window_hw / shrink), 1, side_px).astype(int).tolist()
        clear = cv2.resize(clear, (width, height), interpolation=cv2.INTER_AREA)
        # A small image is mirrored to size. Enlarged, it would teach that soft is right.
        clear = cv2.copyMakeBorder(
            clear, 0, side_px - height, 0, side_px - width, cv2.BORDER_REFLECT
        )
        if rng.random() < 0.3:  # Few images hold few colours.
            clear = clear[..., rng.permutation(3)]
        clear = np.ascontiguousarray(
            np.rot90(clear[:, :: rng.choice((1, -1))], int(rng.integers(4)))
        )
        small = spoil_as_in_papers(clear, scale)
        if rng.random() < 0.05:  # Real cameras are noisy and compressed; do not sharpen that.
            small = degrade.jpeg(
                degrade.noise(small, rng, rng.uniform(0, 4)), int(rng.integers(60, 95))
            )
        return small, clear


class AdversarialTask(UpscalingTask):
    """SRGAN's second stage: a discriminator and the generator, updated in turn."""

    learning_rate = 2e-4

    def __init__(
        self,
        network_name: str,
        settings: dict[str, Any],
        data: Sequence[Path],
        val: Path | None,
        crop_px: int,
    ) -> None:
        super().__init__(network_name, settings, data, val, crop_px)
        self._critic = Discriminator()
        self.learners = {"critic": Learner(self._critic, self._critic_losses), **self.learners}

    def losses(self, batch: Batch) -> dict[str, Tensor]:
        small, clear = map(to_network, batch)
        enlarged = self.network(small)
        believed = self._critic(enlarged).float().sigmoid().mean()
        return {
            "l1": F.l1_loss(enlarged, clear),
            "adversarial": ADVERSARIAL_WEIGHT * (1 - believed),
        }

    def _critic_losses(self, batch: Batch) -> dict[str, Tensor]:
        small, clear = map(to_network, batch)
        with torch.no_grad():
            enlarged = self.network(small)
        # Cross-entropy: each term is the negative logarithm of a right verdict's probability.
        return {
            "critic_real": F.softplus(-self._critic(clear).float()).mean(),
            "critic_fake": F.softplus(self._critic(enlarged).float()).mean(),
        }
