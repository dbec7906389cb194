"""YOLOv5, YOLOv7 and YOLOX, each with its own decoding as the reference."""

import cv2
import numpy as np
import pytest
import torch

from edge.model.file import load_model
from export.convert import export
from export.importers.yolov5 import _importing_from
from tests.export.building import assert_builds
from tests.export.seeded import NAMES, assert_detects, enliven, rgb_planes
from tests.support import assert_refused, uav_edge

pytestmark = pytest.mark.frameworks

# The packaged YOLOv7 has no configurations, so this small one uses its particular layers.
YOLOV7 = {
    "nc": 3,
    "depth_multiple": 1,
    "width_multiple": 1,
    "anchors": [[10, 13, 16, 30, 33, 23], [30, 61, 62, 45, 59, 119], [90, 90, 150, 190, 300, 300]],
    "backbone": [
        [-1, 1, "Conv", [16, 3, 2]],
        [-1, 1, "Conv", [32, 3, 2]],
        [-1, 1, "Conv", [32, 3, 2]],
        [-1, 1, "MP", []],
        [-1, 1, "Conv", [48, 3, 1]],
        [-1, 1, "MP", []],
        [-1, 1, "SPPCSPC", [64]],
    ],
    "head": [
        [-1, 1, "nn.Upsample", [None, 2, "nearest"]],
        [[-1, 4], 1, "Concat", [1]],
        [2, 1, "RepConv", [32, 3, 1]],
        [8, 1, "RepConv", [48, 3, 1]],
        [6, 1, "RepConv", [64, 3, 1]],
        [[9, 10, 11], 1, "IDetect", ["nc", "anchors"]],
    ],
}


def write_onnx(network, planes, path, dynamic=False):
    axes = {"images": {0: "n", 2: "h", 3: "w"}} if dynamic else None
    torch.onnx.export(
        network, (planes,), path, input_names=["images"], opset_version=12, dynamic_axes=axes,
        dynamo=False,
    )  # fmt: skip


@pytest.mark.parametrize("family", ["yolov5", "yolov7"])
def test_a_checkpoint_and_an_onnx_file_detect_alike(family, installed, aerial, stills, here):
    repo, planes = installed / family, rgb_planes(aerial)
    with _importing_from(repo), torch.no_grad():
        from models.yolo import Model
        from utils.general import non_max_suppression

        torch.manual_seed(0)
        config = YOLOV7 if family == "yolov7" else str(repo / "models/yolov5n.yaml")
        network = enliven(Model(config, nc=3), planes)
        for last in network.model[-1].m:
            last.weight *= 8  # Or all scores would lie close together.
        network.names = NAMES
        torch.save({"model": network.half(), "best_fitness": np.array([0.5])}, "a.pt")
        rows = non_max_suppression(network.float()(planes[:1])[0], 0.01, 1.0)[0]
        write_onnx(network.fuse(), planes[:1], "theirs.onnx")

    assert_refused(uav_edge("export", "a.pt", "-o", "a.onnx"), "--repo")
    export("a.pt", "a.onnx", repo=repo)
    assert load_model("a.onnx").description.input_wh is None
    assert list(assert_detects("a.onnx", aerial[0], rows).class_names) == NAMES
    assert_detects("theirs.onnx", aerial[0], rows)
    assert_builds(here / "a.onnx", stills)
    assert_builds(here / "theirs.onnx", stills)


@pytest.mark.parametrize(("legacy", "dynamic"), [(False, False), (False, True), (True, False)])
def test_yolox_onnx_detects_as_yolox_does_and_builds(legacy, dynamic, aerial, stills, here):
    from yolox.config import YoloxConfig
    from yolox.data import ValTransform
    from yolox.utils import postprocess

    torch.manual_seed(0)
    config = YoloxConfig.get_named_config("yolox_tiny")
    config.num_classes, config.model = 3, None
    # A frame that has to be padded, since YOLOX pads as we do.
    images = [cv2.resize(image, (320, 180)) for image in aerial]
    prepared = [ValTransform(legacy=legacy)(image, None, (192, 320))[0] for image in images]
    planes = torch.from_numpy(np.stack(prepared)).float()
    network = enliven(config.get_model(), planes)
    with torch.no_grad():
        found = postprocess(network(planes[:1]), 3, 0.01, 1.0)[0].numpy()
    network.head.decode_in_inference = False
    write_onnx(network, planes[:1], "theirs.onnx", dynamic)
    if legacy:
        assert_refused(uav_edge("run", "demo", "--model", "theirs.onnx"), "yolox|yolox-legacy")
    export("theirs.onnx", "a.onnx", class_names=NAMES, layout="yolox-legacy" if legacy else None)
    rows = np.column_stack([found[:, :4], found[:, 4] * found[:, 5], found[:, 6]])
    assert_detects("a.onnx", images[0], rows)
    assert_builds(here / "a.onnx", stills)
