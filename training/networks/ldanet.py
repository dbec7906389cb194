"""Xu's dual-branch dehazer, which here predicts a gain and an offset for each pixel."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from training.networks.corrector import Corrector
from training.networks.uav_det import Conv


class TiedConv(nn.Module):
    """A 3x3 convolution whose blocks of channels share one filter bank, then a 1x1 to mix them."""

    def __init__(self, inputs: int, outputs: int, stride: int = 1, blocks: int = 2) -> None:
        super().__init__()
        self.stride, self.blocks = stride, blocks
        self.bank = nn.Conv2d(inputs // blocks, outputs // blocks, 3, bias=False)
        self.norm = nn.BatchNorm2d(outputs, eps=1e-3, momentum=0.03)
        self.mix = Conv(outputs, outputs)

    def forward(self, x: Tensor) -> Tensor:
        filters = torch.cat([self.bank.weight] * self.blocks)
        tied = F.conv2d(x, filters, None, self.stride, 1, groups=self.blocks)
        return self.mix(self.norm(tied).relu())


class SimAm(nn.Module):
    """Attention without parameters: a value counts the more, the more it stands out."""

    in_float32 = True

    def forward(self, x: Tensor) -> Tensor:
        centred = x - F.adaptive_avg_pool2d(x, 1)
        spread = centred * centred
        return x * (spread / (4 * (F.adaptive_avg_pool2d(spread, 1) + 1e-4)) + 0.5).sigmoid()


class Context(nn.Module):
    """Tells every place about the whole scene, since airlight and density are global."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.layers = nn.Sequential(
            nn.Conv2d(width, width, 1), nn.ReLU(), nn.Conv2d(width, width, 1)
        )

    def forward(self, x: Tensor) -> Tensor:
        return x + self.layers(F.adaptive_avg_pool2d(x, 1))


class Association(nn.Module):
    """Each branch gates the other; together they give the correction."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.gate_detail, self.gate_haze = nn.Conv2d(width, width, 1), nn.Conv2d(width, width, 1)
        self.fuse = Conv(width, width, 3)
        self.predict = nn.Conv2d(width, 6, 1)
        with torch.no_grad():  # Start near the identity.
            self.predict.weight.mul_(0.05)
            nn.init.zeros_(self.predict.get_parameter("bias"))

    def forward(self, haze: Tensor, detail: Tensor) -> Tensor:
        joint = haze * self.gate_haze(detail).sigmoid() + detail * self.gate_detail(haze).sigmoid()
        return self.predict(self.fuse(joint))


class Correction(nn.Module):
    """Haze pulls pixels towards the airlight, so undoing it pushes them away from a pivot."""

    in_float32 = True

    def forward(self, terms: Tensor) -> Tensor:
        log_gain, shift = terms.float().split(3, 1)
        gain = log_gain.clamp(-1.0, 2.7).exp()
        return torch.cat([gain, (1 - gain) * 0.8 + gain * shift * 0.25], 1)


class LdaNet(Corrector):
    def __init__(self) -> None:
        super().__init__()
        self.stem = nn.Sequential(Conv(3, 16, 3, 2), Conv(16, 32, 3, 2))
        widths = ((32, 48), (48, 64), (64, 96))
        self.encoder = nn.ModuleList(TiedConv(fine, coarse, 2) for fine, coarse in widths)
        self.middle = nn.Sequential(TiedConv(96, 96), Context(96), TiedConv(96, 96))
        self.narrow = nn.ModuleList(Conv(coarse, fine) for fine, coarse in widths[::-1])
        self.decoder = nn.ModuleList(TiedConv(fine, fine) for fine, _ in widths[::-1])
        self.enhancement = nn.Sequential(Conv(32, 32, 3), SimAm())
        self.association = Association(32)
        self.finish = Correction()

    def maps(self, small: Tensor) -> Tensor:
        skips = [self.stem(small)]
        detail = self.enhancement(skips[0])
        for step in self.encoder:
            skips.append(step(skips[-1]))
        x = self.middle(skips.pop())
        for narrow, step in zip(self.narrow, self.decoder, strict=True):
            x = step(F.interpolate(narrow(x), scale_factor=2.0) + skips.pop())
        return self.finish(self.association(x, detail))
