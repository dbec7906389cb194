"""Training the wide deblurrer."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
from torch import Tensor

from edge.measure import degrade
from edge.pipeline.geometry import resize
from training.data import to_network
from training.losses.images import charbonnier
from training.tasks.base import Batch
from training.tasks.restoration import Pair, RestorationTask, random_window

SIDE_PX = 96
SIGMAS_PX = (0.4, 1.7)
"""At the size that the network sees: 1.2 to 5.1 pixels of a 1080p frame."""
SHARP_SHARE = 0.12
MAX_REDUCTION = 1.9
"""Before it is spoilt. That gives a compressed image back the fine detail that a camera sees."""


class DeblurringTask(RestorationTask):
    max_side_px = 1920
    batch_size = 24
    learning_rate = 6e-3

    def __init__(self, data: Sequence[Path], val: Path | None) -> None:
        super().__init__("deblurnet", {}, data, val)

    def losses(self, batch: Batch) -> dict[str, Tensor]:
        blurred, sharp = map(to_network, batch)
        return {"charbonnier": charbonnier(self.network(blurred), sharp)}

    def make_pair(
        self, rng: np.random.Generator, clear: np.ndarray, twin: np.ndarray | None
    ) -> Pair:
        # A frame is spoilt at full size and only then reduced, which averages its noise.
        window_px = min(round(SIDE_PX * rng.uniform(1.5, 2.4)), *clear.shape[:2])
        cut_px = min(round(window_px * rng.uniform(1, MAX_REDUCTION)), *clear.shape[:2])
        window = random_window(rng, clear, cut_px, cut_px)
        spoilt = clear = resize(clear[window], (window_px, window_px))
        if twin is not None:
            spoilt = resize(twin[window], (window_px, window_px))
        elif rng.random() > SHARP_SHARE:
            spoilt = degrade.random_blur(clear, rng, rng.uniform(*SIGMAS_PX) * window_px / SIDE_PX)
            spoilt = degrade.noise(spoilt, rng, rng.uniform(0, 4))
            if rng.random() < 0.6:
                spoilt = degrade.jpeg(spoilt, int(rng.integers(75, 98)))
        turns = int(rng.integers(4))
        spoilt, clear = (np.rot90(resize(x, (SIDE_PX, SIDE_PX)), turns) for x in (spoilt, clear))
        return spoilt, clear
