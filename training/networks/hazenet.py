"""Our own dehazer, for dense haze. It learns what the contrast stretch gets wrong.

The stretch takes a region's darkest level for its haze, and so mistakes pale ground for more of it.
"""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from training.networks.corrector import Corrector
from training.networks.ldanet import Context
from training.networks.lmafn import residual_output
from training.networks.stretch import MAX_GAIN, REGION_PX, Levels
from training.networks.uav_det import Conv

WIDTH, CELL_PX, CLUES = 32, REGION_PX // 2, 13
TYPICAL_LEVEL = 0.4
"""Contrast changes about this level, so that brightness is a separate thing to learn."""


class Survey(nn.Module):
    """The stretch's correction, the frame stretched as a whole, and clues to each cell's haze."""

    in_float32 = True

    def __init__(self) -> None:
        super().__init__()
        self.levels = Levels()

    def forward(self, images: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        levels = F.interpolate(self.levels(images), scale_factor=2.0, mode="bilinear")
        gain, offset = levels.split(3, 1)
        mean_gain, mean_offset = F.adaptive_avg_pool2d(levels, 1).split(3, 1)
        even = images * (2 * mean_gain) + (2 * mean_offset - 1)
        clues = [
            -F.max_pool2d(-even, CELL_PX),  # `Amend` reads these first two.
            F.max_pool2d(even, CELL_PX),
            F.avg_pool2d(even, CELL_PX),
            4 * (mean_offset / mean_gain - offset / gain),
            gain[:, :1].log() - 1,
        ]
        return levels, even, torch.cat(clues, 1)


class Amend(nn.Module):
    in_float32 = True

    def forward(self, levels: Tensor, clues: Tensor, terms: Tensor) -> Tensor:
        # A featureless frame gives no clue, and is left as it is.
        span = clues[:, 3:6].amax((2, 3), keepdim=True) + (-clues[:, :3]).amax((2, 3), keepdim=True)
        contrast, shift = (terms.float() * span.amax(1, keepdim=True).clamp(max=1)).split([1, 3], 1)
        gain, offset = levels.split(3, 1)
        amended = (gain * (contrast / 2).exp()).clamp(max=MAX_GAIN)
        offset = (offset - TYPICAL_LEVEL) * (amended / gain) + TYPICAL_LEVEL + shift / 4
        return torch.cat([amended, offset], 1)


class HazeNet(Corrector):
    def __init__(self) -> None:
        super().__init__()
        self.survey, self.amend = Survey(), Amend()
        self.texture = nn.Sequential(
            Conv(3, 16, 3, 2), Conv(16, WIDTH, 3, 2),
            Conv(WIDTH, WIDTH, 3, 2), Conv(WIDTH, WIDTH, 3, 2),
        )  # fmt: skip
        wide = 2 * WIDTH
        self.near = Conv(WIDTH + CLUES, wide, 3)
        self.far = nn.Sequential(
            Conv(wide, wide, 3, 2), Context(wide),
            Conv(wide, wide, 3), Conv(wide, wide, 3), Context(wide),
        )  # fmt: skip
        self.out = nn.Sequential(Conv(wide, WIDTH, 3), residual_output(WIDTH, 3, outputs=4))

    def maps(self, small: Tensor) -> Tensor:
        levels, even, clues = self.survey(small)
        near = self.near(torch.cat([self.texture(even), clues], 1))
        far = F.interpolate(self.far(near), scale_factor=2.0, mode="bilinear")
        return self.amend(levels, clues, self.out(near + far))
