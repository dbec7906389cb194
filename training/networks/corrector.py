"""Dehazers that look at a small square, and give smooth maps that correct a frame of any size."""

from abc import ABC, abstractmethod

from torch import Tensor, nn
from torch.nn import functional as F


class Corrector(nn.Module, ABC):
    """RGB in 0..1, of any size, to the same without haze."""

    task = "dehaze"
    working_size_px = 192

    @abstractmethod
    def maps(self, small: Tensor) -> Tensor:
        """Gains for R, G and B, then offsets."""

    def correction(self, images: Tensor) -> Tensor:
        side = self.working_size_px
        return self.maps(F.interpolate(images, (side, side), mode="bilinear"))

    def forward(self, images: Tensor) -> Tensor:
        return apply_correction(images, self.correction(images))


def apply_correction(images: Tensor, correction: Tensor) -> Tensor:
    gain, offset = F.interpolate(correction, images.shape[2:], mode="bilinear").split(3, 1)
    return images * gain + offset
