"""uav-det in Ultralytics' layout, spelt as its backends run it fastest.

`export --plain` decodes cell by cell, which would cost them about 10 ms a frame more.
"""

from pathlib import Path

import onnx
import torch
from torch import Tensor

from export.trace import trace
from export.wrappers import PlainDetector
from training.checkpoint import load_checkpoint
from training.networks.uav_det import ANCHORS_PER_CELL, ANCHORS_WH_PX, cell_grid


class PlanarDetector(PlainDetector):
    def __init__(self, network: torch.nn.Module) -> None:
        super().__init__(network)
        self.last_layers = torch.nn.ModuleList()
        for head in self.network.heads:
            weight, bias = head.affine()
            by_term = torch.arange(len(bias)).view(ANCHORS_PER_CELL, -1).T.flatten()
            self.last_layers.append(conv := torch.nn.Conv2d(weight.shape[1], len(bias), 1))
            conv.load_state_dict({"weight": weight[by_term, :, None, None], "bias": bias[by_term]})

    def forward(self, images: Tensor) -> tuple[Tensor, ...]:
        network, levels, grids, scales = self.network, [], [], []
        parts = network.heads, self.last_layers, network.neck(images), network.strides
        for head, last_layer, x, stride in zip(*parts, strict=True):
            cells = cell_grid(*x.shape[2:], x.device).T
            levels.append(last_layer(head.features(x)).view(len(x), -1, 3 * cells.shape[1]))
            grids.append((cells.repeat(1, ANCHORS_PER_CELL) - 0.5) * stride)
            sizes = torch.tensor(
                [(2 * stride,) * 2 + (4 * w, 4 * h) for w, h in ANCHORS_WH_PX[stride]]
            )
            scales.append(sizes.T.float().repeat_interleave(cells.shape[1], 1))
        raw, grid, scale = (torch.cat(each, -1) for each in (levels, grids, scales))
        # ONNX Runtime's Softmax is slow along this axis. Logits are far too small to overflow.
        odds, size = raw[:, 5:].exp(), raw[:, 2:4].sigmoid()
        scores = odds * (raw[:, 4:5].sigmoid() / odds.sum(1, keepdim=True))
        boxes = raw[:, :2].sigmoid() * scale[:2] + grid, size * size * scale[2:]
        return (torch.cat([*boxes, scores], 1),)


def write_planar(path: Path, shape: tuple[int, ...]) -> None:
    network, example = load_checkpoint("uav-det").build(), torch.rand(shape)
    with torch.no_grad():
        # They list the anchors in different orders.
        ours, plain = (x(network)(example)[0].sort()[0] for x in (PlanarDetector, PlainDetector))
    torch.testing.assert_close(ours, plain, atol=1e-3, rtol=1e-3)
    graph, _ = trace(PlanarDetector(network), example, None)
    names = dict(enumerate(network.classes))
    told = {
        "task": "detect",
        "names": names,
        "stride": 32,
        "batch": shape[0],
        "imgsz": [*shape[2:]],
    }
    onnx.helper.set_model_props(graph, {key: str(value) for key, value in told.items()})
    onnx.save(graph, path)
