"""Training the dehazers, on real pairs and on haze added to clear images."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np
from torch import Tensor
from torch.nn import functional as F

from edge.measure import degrade
from edge.pipeline.geometry import resize
from training.data import to_network
from training.losses.images import charbonnier, ssim
from training.networks.corrector import Corrector, apply_correction
from training.tasks.base import Batch
from training.tasks.restoration import Pair, RestorationTask, random_window

SIDE_PX = Corrector.working_size_px
SSIM_WEIGHT = 0.15
EVENNESS_WEIGHT = 5


@dataclass(frozen=True)
class Climate:
    """The haze that is added."""

    transmissions: tuple[float, float]
    max_unevenness: float
    ahead_share: float
    """Of samples that look ahead rather than down, so that the top is further away."""
    clear_share: float
    """Of samples without haze, from which a network learns to leave a good frame alone."""
    tinted_share: float = 0
    """Of samples whose haze is coloured, and differently across the frame, as under a low sun."""


class DehazingTask(RestorationTask):
    max_side_px = 600
    learning_rate = 4e-3
    weight_decay = 0.05
    network_name = "ldanet"
    climate = Climate((0.17, 0.9), max_unevenness=1, ahead_share=0.55, clear_share=0.12)

    def __init__(self, data: Sequence[Path], val: Path | None) -> None:
        super().__init__(self.network_name, {}, data, val)

    def losses(self, batch: Batch) -> dict[str, Tensor]:
        hazy, clear = map(to_network, batch)
        restored = self.network(hazy)
        return {
            "charbonnier": charbonnier(restored, clear),
            "ssim": SSIM_WEIGHT * (1 - ssim(restored, clear)),
        }

    def make_pair(
        self, rng: np.random.Generator, clear: np.ndarray, twin: np.ndarray | None
    ) -> Pair:
        # Most of an image, squeezed into a square, as a frame is in flight.
        height, width = np.rint(rng.uniform(0.5, 1, 2) * clear.shape[:2]).astype(int)
        window, mirror = random_window(rng, clear, height, width), rng.choice((1, -1))
        clear = resize(clear[window], (SIDE_PX, SIDE_PX))
        if twin is not None and rng.random() < 0.7:
            density = min(1, rng.uniform(0.4, 1.6))  # A blend with the original is thinner haze.
            hazy = resize(twin[window], (SIDE_PX, SIDE_PX))
            hazy, turns = (
                cv2.addWeighted(hazy, density, clear, 1 - density, 0),
                int(rng.integers(4)),
            )
            return np.rot90(hazy[:, ::mirror], turns), np.rot90(clear[:, ::mirror], turns)
        hazy, clear = _synthetic_pair(rng, _expose(rng, clear), self.climate)
        return hazy[:, ::mirror], clear[:, ::mirror]


class DenseHazeTask(DehazingTask):
    """For `auto`, which dehazes only where the haze is dense."""

    network_name = "hazenet"
    climate = Climate(
        (0.15, 0.55), max_unevenness=0.7, ahead_share=0.3, clear_share=0.02, tinted_share=0.25
    )

    def losses(self, batch: Batch) -> dict[str, Tensor]:
        hazy, clear = map(to_network, batch)
        maps = self.network.maps(hazy)  # type: ignore[operator]
        # The maps are smooth, so a sixteenth of the pixels judge them as well.
        hazy, clear = (F.avg_pool2d(images, 4).contiguous() for images in (hazy, clear))
        restored = apply_correction(hazy, maps.contiguous())
        return {
            "charbonnier": charbonnier(restored, clear),
            "evenness": EVENNESS_WEIGHT * charbonnier(_exposed_like(restored, clear), clear),
        }


def _exposed_like(images: Tensor, others: Tensor) -> Tensor:
    """Exposure can only be guessed, and errors in it would drown those between regions."""
    mean, wanted_mean = (x.mean((2, 3), keepdim=True) for x in (images, others))
    power, wanted_power = (
        x.square().mean((1, 2, 3), keepdim=True) + 1e-6
        for x in (images - mean, others - wanted_mean)
    )
    return (images - mean) * (wanted_power / power).sqrt() + wanted_mean


def _expose(rng: np.random.Generator, image: np.ndarray) -> np.ndarray:
    """Many aerial images are slightly hazy already. A target should have its blacks."""
    black = rng.uniform(0.3, 1) * min(np.percentile(image[::4, ::4].min(2), 1), 60)
    levels = np.clip((np.arange(256) - black) / (255 - black), 0, 1) ** np.exp(
        rng.uniform(-0.3, 0.2)
    )
    gains = rng.uniform(0.85, 1.2) * rng.uniform(0.95, 1.05, 3)
    return cv2.LUT(image, degrade.to_uint8(255 * levels[:, None] * gains)[None])


def _synthetic_pair(rng: np.random.Generator, clear: np.ndarray, climate: Climate) -> Pair:
    size_wh, rows = (SIDE_PX, SIDE_PX), np.linspace(0, 1, SIDE_PX, dtype=np.float32)[:, None]
    depth = 1 + rng.uniform(0, climate.max_unevenness) * (
        degrade.smooth_field(rng, size_wh, int(rng.integers(2, 6))) - 0.5
    )
    if rng.random() < climate.ahead_share:
        depth = depth * (1 + rng.uniform(0, 1.1) * (0.5 - rows))
        if rng.random() < 0.65:
            sky = rows < _skyline(rng)
            clear = np.where(sky[..., None], _sky(rng, rows), clear)
            depth = np.where(sky, depth * np.float32(rng.uniform(1, 1.4)), depth)
    if rng.random() < climate.clear_share:
        return clear, clear
    transmission = rng.uniform(*climate.transmissions) ** depth
    airlight = degrade.random_airlight(rng)
    if rng.random() < climate.tinted_share:
        glow = degrade.smooth_field(rng, size_wh, 2)[..., None]
        first, second = (airlight * (1 - rng.uniform(0, 0.35) * rng.random(3)) for _ in range(2))
        airlight = first + (second - first) * glow
    hazy = degrade.haze(clear, transmission, airlight)
    if rng.random() < 0.15:  # A camera exposes for the bright haze, and so darkens everything.
        exposure = rng.uniform(0.65, 1)
        hazy, clear = (cv2.convertScaleAbs(image, alpha=exposure) for image in (hazy, clear))
    if rng.random() < 0.2:
        hazy = degrade.jpeg(
            degrade.noise(hazy, rng, rng.uniform(0, 1.5)), int(rng.integers(85, 100))
        )
    return hazy, clear


def _skyline(rng: np.random.Generator) -> np.ndarray:
    """For each column, the share of the height that is sky: roofs, or hills and trees."""
    knots = rng.normal(
        rng.uniform(0.1, 0.6), rng.uniform(0.01, 0.15), (1, int(rng.integers(2, 24)))
    )
    shape = cv2.INTER_NEAREST if rng.random() < 0.5 else cv2.INTER_CUBIC
    return cv2.resize(knots, (SIDE_PX, 1), interpolation=shape) + rng.normal(0, 0.003, SIDE_PX)


def _sky(rng: np.random.Generator, rows: np.ndarray) -> np.ndarray:
    """Drone data sets show little sky, and a dehazer that never saw one paints it dark."""
    horizon_bgr = rng.uniform(185, 255) - rng.uniform(0, 45) * np.array((0, 0.45, 1))
    zenith_bgr = horizon_bgr - rng.uniform(0, 1) ** 2 * np.array((45, 120, 190))
    sky = zenith_bgr + (horizon_bgr - zenith_bgr) * np.minimum(1.6 * rows[..., None], 1)
    clouds = np.clip(
        3 * degrade.smooth_field(rng, (SIDE_PX, SIDE_PX), 9) - rng.uniform(1.2, 4), 0, 1
    )
    return degrade.to_uint8(sky + (rng.uniform(195, 250) - sky) * clouds[..., None])
