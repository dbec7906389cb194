"""Our own deblurrer, for blur too wide for a 3x3 window."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from training.networks.lmafn import residual_output

WINDOW_PX = 11
PROBES, FILTERS, WIDTH = 48, 20, 24


class Bank(nn.Conv2d):
    """Wide filters on brightness. Each sums to zero, so a flat area gives nothing."""

    # Their taps nearly cancel, which leaves FP16 too few digits.
    in_float32 = True

    def __init__(self, count: int) -> None:
        super().__init__(1, count, WINDOW_PX, bias=False)

    def taps(self) -> Tensor:
        return self.weight - self.weight.mean((2, 3), keepdim=True)


class MixedBank(Bank):
    """The mean of its filters' weighted answers, as one filter applied to blocks of 4x4 pixels.

    Each image has its own filter, so this is a matrix product: a tenth of the time of convolving.
    """

    def forward(self, grey: Tensor, shares: Tensor) -> Tensor:  # type: ignore[override]
        batch, rows, columns = grey.shape[0], grey.shape[2] // 4, grey.shape[3] // 4
        # All that a block's pixels can reach lies in 4x4 blocks of the padded image.
        reach, spare, taps = WINDOW_PX // 2, 16 - WINDOW_PX, self.taps()
        blocks = F.pixel_unshuffle(F.pad(grey, (reach, 12 - reach) * 2, mode="replicate"), 4)
        blocks = torch.cat([blocks[..., shift : shift + columns] for shift in range(4)], 1)
        placed = [F.pad(taps, (x, spare - x, y, spare - y)) for y in range(4) for x in range(4)]
        by_block = torch.cat(placed, 1).reshape(-1, 4, 4, 4, 4).transpose(2, 3)
        mixed = shares.reshape(batch, FILTERS) @ by_block.reshape(FILTERS, -1) / FILTERS
        # Each row of blocks answers for the four rows that it reaches, which are then summed.
        by_row = mixed.reshape(batch, 16, 4, 64).transpose(1, 2).reshape(batch, 64, 64)
        parts = (by_row @ blocks.reshape(batch, 64, -1)).reshape(batch, 64, rows + 3, columns)
        shifted = [parts[:, 16 * row : 16 * row + 16, row : row + rows] for row in range(4)]
        return F.pixel_shuffle(sum(shifted[1:], shifted[0]), 4)


class Spectrum(nn.Module):
    """How strongly the whole frame answers each probe. Blur shows as dips, whatever the scene."""

    in_float32 = True

    def __init__(self) -> None:
        super().__init__()
        self.probes = Bank(PROBES)

    def forward(self, grey: Tensor) -> Tensor:
        # A whole frame has samples to spare. Both steps are odd, to miss JPEG's grid.
        answers = F.conv2d(grey, self.probes.taps(), stride=3 if self.training else 5)
        strengths = (F.adaptive_avg_pool2d(answers.abs(), 1) + 1e-4).log()
        return 2 * (strengths - strengths.mean(1, keepdim=True))


class DeblurNet(nn.Module):
    """Reads the frame's blur from its spectrum, mixes filters that undo it, and tidies up."""

    task = "deblur"
    stride = 4
    # Blur that costs detections leaves nothing finer than this size can hold.
    max_side_px = 640

    def __init__(self) -> None:
        super().__init__()
        self.spectrum = Spectrum()
        self.mix = nn.Sequential(
            nn.Conv2d(PROBES, 128, 1), nn.ReLU(),
            nn.Conv2d(128, 128, 1), nn.ReLU(),
            nn.Conv2d(128, FILTERS, 1),
        )  # fmt: skip
        self.filters = MixedBank(FILTERS)
        self.tidy = nn.Sequential(
            nn.Conv2d(4, WIDTH, 4, 2, 1), nn.ReLU(),
            nn.Conv2d(WIDTH, WIDTH, 3, padding=1), nn.ReLU(),
            residual_output(WIDTH, 3, outputs=12), nn.PixelShuffle(2),
        )  # fmt: skip

    def forward(self, images: Tensor) -> Tensor:
        red, green, blue = images.split(1, 1)
        grey = (red + green + blue) / 3  # ONNX Runtime is slow at a mean over channels.
        detail = self.filters(grey, self.mix(self.spectrum(grey)))
        return images + detail + self.tidy(torch.cat([2 * images - 1, 8 * detail], 1)) / 4
