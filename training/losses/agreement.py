"""How differently a detector sees two versions of the same images."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

from training.networks.uav_det import Conv, UavDet

BOX_WEIGHT = 4
MIN_OBJECTS = 5
"""For each image. A batch with fewer does not count the more for it."""


class Judge:
    """Freezes the detector that it is given."""

    def __init__(self, detector: UavDet) -> None:
        for conv in [module for module in detector.eval().modules() if isinstance(module, Conv)]:
            conv[0], conv[1] = nn.utils.fuse_conv_bn_eval(conv[0], conv[1]), nn.Identity()  # type: ignore[type-var, arg-type]
        self._detector = detector.requires_grad_(False)

    def __call__(self, images: Tensor, clear: Tensor) -> dict[str, Tensor]:
        self._detector.to(images.device, memory_format=torch.channels_last)  # type: ignore[call-overload]
        (features, raws), (clear_features, clear_raws) = self._look(images), self._look(clear)
        errors = [
            (own - wanted).square().mean() / wanted.square().mean()
            for own, wanted in zip(features, clear_features, strict=True)
        ]
        return {"answers": _divergence(raws, clear_raws), "features": torch.stack(errors).mean()}

    def _look(self, images: Tensor) -> tuple[list[Tensor], list[Tensor]]:
        features = self._detector.neck(images)
        raws = [head(x).float() for head, x in zip(self._detector.heads, features, strict=True)]
        return [x.float() for x in features], raws


def _divergence(raws: Sequence[Tensor], clear_raws: Sequence[Tensor]) -> Tensor:
    """Symmetric Kullback-Leibler, for each object. Boxes and classes count only where one is."""
    own, wanted = (torch.cat([raw.flatten(1, 3) for raw in each], 1) for each in (raws, clear_raws))
    gap, objectness = own - wanted, wanted[..., 4].sigmoid()
    singles = (own[..., :5].sigmoid() - wanted[..., :5].sigmoid()) * gap[..., :5]
    classes = ((own[..., 5:].softmax(2) - wanted[..., 5:].softmax(2)) * gap[..., 5:]).sum(2)
    total = singles[..., 4] + objectness * (classes + BOX_WEIGHT * singles[..., :4].sum(2))
    return total.sum() / objectness.sum().clamp(min=MIN_OBJECTS * len(own))
