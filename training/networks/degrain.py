"""Smooths away the grain that a contrast stretch amplifies, and spares edges. It has no weights."""

from torch import Tensor, nn
from torch.nn import functional as F

REACH_PX = 2
STEPS_XY = ((1, 0), (0, 1), (1, 1), (-1, 1), (2, 0), (0, 2))
"""With their opposites, they lead to every pixel within reach."""
GRAIN_LEVELS = 5
"""A difference in brightness up to this is grain. One of twice as much is wholly an edge."""


class Degrain(nn.Module):
    """Each pixel's brightness moves to the mean of its neighbours', as far as they are alike."""

    task = "dehaze"
    # Finer grain averages out when a frame is reduced for the detector.
    max_side_px = 640

    def forward(self, images: Tensor) -> Tensor:
        red, green, blue = images.split(1, 1)
        grey = F.pad((red + green + blue) / 3, (2 * REACH_PX,) * 4, mode="replicate")
        centres, limit, pulls = _shifted(grey, 0, 0), GRAIN_LEVELS / 255, []
        # Slices, since convolutions of so few channels take twice as long on a CPU.
        for x, y in STEPS_XY:
            step = _shifted(grey, x, y) - centres
            grain = step.clamp(-limit, limit) - step.clamp(-2 * limit, 2 * limit) / 2
            # What one pixel of a pair gains, the other loses, so each step is taken once.
            pulls.append(_shifted(grain, 0, 0) - _shifted(grain, -x, -y))
        return images + sum(pulls[1:], pulls[0]) * (2 / (2 * len(STEPS_XY) + 1))


def _shifted(planes: Tensor, x: int, y: int) -> Tensor:
    """Each pixel's neighbour in this direction, for all but a border as wide as the reach."""
    return planes[..., REACH_PX + y : (y - REACH_PX) or None, REACH_PX + x : (x - REACH_PX) or None]
