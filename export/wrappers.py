"""Networks dressed in the inputs and outputs that a file promises."""

import torch
from torch import Tensor, nn

from edge.model.description import CORRECTION, DETECTOR_OUTPUTS, ENHANCER_OUTPUT, Gate
from training.networks.corrector import apply_correction
from training.networks.uav_det import (
    ANCHORS_PER_CELL,
    ANCHORS_WH_PX,
    UavDet,
    cell_grid,
    decode,
    decode_boxes,
)


class Wrapper(nn.Module):
    outputs: tuple[str, ...]
    inner: tuple[str, ...] = ()
    """Further tensors that `forward` returns, only so that they have these names in the file."""
    gates: tuple[Gate, ...] = ()

    def __init__(self, network: nn.Module) -> None:
        super().__init__()
        self.network = network


class FromPixels(nn.Module):
    def forward(self, images: Tensor) -> Tensor:
        # TensorRT cannot transpose uint8, so the cast comes first.
        planes = images.float().permute(0, 3, 1, 2)
        return planes.index_select(1, torch.tensor([2, 1, 0])) / 255


class ToPixels(nn.Module):
    def forward(self, images: Tensor) -> Tensor:
        levels = (images.index_select(1, torch.tensor([2, 1, 0])) * 255 + 0.5).clamp(0, 255)
        return levels.permute(0, 2, 3, 1).to(torch.uint8)


class CellDecoder(nn.Module):
    """A head's last layer and box decoding, cell by cell, so that a runtime can skip cells."""

    # Pixel coordinates and scores lose too much in fewer bits.
    in_float32 = True
    weight: Tensor
    bias: Tensor

    def __init__(self, weight: Tensor, bias: Tensor, stride: int) -> None:
        super().__init__()
        self.stride = stride
        self.register_buffer("weight", weight.detach().view(ANCHORS_PER_CELL, -1, weight.shape[1]))
        self.register_buffer("bias", bias.detach().view(ANCHORS_PER_CELL, -1))

    def forward(self, planes: Tensor) -> tuple[Tensor, ...]:
        batch, _, rows, columns = planes.shape
        features = planes.permute(0, 2, 3, 1).flatten(1, 2)
        cell_xy = cell_grid(rows, columns, planes.device)[None, :, None]
        objectness = self._terms(features, 4, 5).sigmoid()
        # The number of cells is left as -1 below, since a runtime may have dropped most.
        terms = self._terms(features, 0, 4).reshape(batch, -1, ANCHORS_PER_CELL, 4)
        anchors_wh_px = torch.tensor(ANCHORS_WH_PX[self.stride], dtype=torch.float32)
        boxes = decode_boxes(terms, cell_xy, anchors_wh_px, self.stride).reshape(batch, -1, 4)
        logits = self._terms(features, 5, None).reshape(batch, -1, self.bias.shape[1] - 5)
        shares = logits.softmax(2)
        scores = objectness.reshape(batch, -1) * shares.amax(2)
        return boxes, scores, shares.argmax(2).int(), objectness, features, cell_xy

    def _terms(self, features: Tensor, start: int, stop: int | None) -> Tensor:
        weight, bias = self.weight[:, start:stop].flatten(0, 1), self.bias[:, start:stop].flatten()
        return features @ weight.T + bias


class Detector(Wrapper):
    network: UavDet
    outputs = DETECTOR_OUTPUTS

    def __init__(self, network: UavDet) -> None:
        super().__init__(network)
        self.from_pixels = FromPixels()
        self.decoders = nn.ModuleList(
            CellDecoder(*head.affine(), stride)  # type: ignore[operator, call-arg]
            for head, stride in zip(network.heads, network.strides, strict=True)
        )
        rows = [(f"objectness{s}", f"features{s}", f"cells{s}") for s in network.strides]
        self.gates = tuple(Gate(names[0], names) for names in rows)
        self.inner = sum(rows, ())

    def forward(self, images: Tensor) -> tuple[Tensor, ...]:
        necks = self.network.neck(self.from_pixels(images))
        levels = [
            decoder(head.get_submodule("features")(x))
            for decoder, head, x in zip(self.decoders, self.network.heads, necks, strict=True)
        ]
        dense = [torch.cat([level[index] for level in levels], 1) for index in range(3)]
        return *dense, *(tensor for level in levels for tensor in level[3:])


class PlainDetector(Wrapper):
    """Ultralytics' layout: (batch, 4 + classes, anchors), with boxes as centre and size."""

    network: UavDet
    outputs = ("output0",)

    def forward(self, images: Tensor) -> tuple[Tensor, ...]:
        xyxy, scores = decode(self.network(images), self.network.strides)
        low, high = xyxy.split(2, 2)
        return (torch.cat([(low + high) / 2, high - low, scores], 2).transpose(1, 2),)


class Enhancer(Wrapper):
    outputs = (ENHANCER_OUTPUT,)

    def __init__(self, network: nn.Module) -> None:
        super().__init__(network)
        self.from_pixels, self.to_pixels = FromPixels(), ToPixels()
        self.inner = (CORRECTION,) if hasattr(network, "correction") else ()

    def forward(self, images: Tensor) -> tuple[Tensor, ...]:
        planes = self.from_pixels(images)
        if not self.inner:
            return (self.to_pixels(self.network(planes)),)
        correction = self.network.correction(planes)  # type: ignore[operator]
        return self.to_pixels(apply_correction(planes, correction)), correction


class PlainEnhancer(Wrapper):
    outputs = ("output0",)

    def forward(self, images: Tensor) -> tuple[Tensor, ...]:
        return (self.network(images).clamp(0, 1),)
