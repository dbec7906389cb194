"""A contrast stretch with a black level for each region. It has no weights.

It is written as a network so that it becomes a model file, and runs wherever those do.
"""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from training.networks.corrector import Corrector

REGION_PX = Corrector.working_size_px // 6
MAX_GAIN = 8.0


class Stretch(Corrector):
    def __init__(self) -> None:
        super().__init__()
        self.levels = Levels()

    def maps(self, small: Tensor) -> Tensor:
        return self.levels(small)


class Levels(nn.Module):
    in_float32 = True

    def forward(self, images: Tensor) -> Tensor:
        # The darkest value of a region and its neighbours, smoothed: hardly anything is clipped.
        black = -F.max_pool2d(F.max_pool2d(-images, REGION_PX), 3, 1, 1)
        black = F.avg_pool2d(F.pad(black, (1, 1, 1, 1), mode="replicate"), 3, 1)
        # One gain for all three colours, since haze dims them alike.
        span = (images.amax((2, 3), keepdim=True) - black).amax(1, keepdim=True)
        gain = 1 / span.clamp(min=1 / MAX_GAIN)
        # What the limit leaves unused keeps a featureless frame at its own brightness.
        offset = black * (1 - gain * span) - black * gain
        return torch.cat([gain, gain, gain, offset], 1)
