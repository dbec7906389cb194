"""Our own denoiser, for the grain and compression that dehazing amplifies."""

import torch
from torch import Tensor, nn

from training.networks.lmafn import residual_output

FILTERS = 24
WIDTH = 16
"""One block of channels on a CPU, which pads any more to 32."""
ZOOM = 8
"""Grain is a few grey levels, which would otherwise be too faint to learn from."""


class Differences(nn.Conv2d):
    """Filters that start by summing to zero, so that they answer to grain and not to brightness."""

    # Their taps nearly cancel, which leaves FP16 too few digits.
    in_float32 = True

    def __init__(self) -> None:
        super().__init__(3, FILTERS, 4, 2, 1, padding_mode="replicate")
        with torch.no_grad():
            self.weight -= self.weight.mean((2, 3), keepdim=True)

    def forward(self, images: Tensor) -> Tensor:
        with torch.autocast(images.device.type, enabled=False):
            return super().forward(ZOOM * images - ZOOM / 2)


class GrainNet(nn.Module):
    task = "dehaze"
    stride = 2
    # Finer grain averages out when a frame is reduced for the detector.
    max_side_px = 640

    def __init__(self) -> None:
        super().__init__()
        self.first = Differences()
        self.rest = nn.Sequential(
            nn.ReLU(),
            nn.Conv2d(FILTERS, WIDTH, 3, padding=1), nn.ReLU(),
            nn.Conv2d(WIDTH, WIDTH, 3, padding=1), nn.ReLU(),
            residual_output(WIDTH, 3, outputs=12), nn.PixelShuffle(2),
        )  # fmt: skip

    def forward(self, images: Tensor) -> Tensor:
        return images + self.rest(self.first(images)) / ZOOM
