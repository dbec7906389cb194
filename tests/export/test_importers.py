import os
import sys
from pathlib import Path

import cv2
import numpy as np
import pytest
import torch
from torch import nn

import edge
from edge.errors import AccuracyError, ModelError
from edge.model import foreign
from edge.model.file import load_model
from export.convert import export
from export.importers.yolov5 import _importing_from
from tests.doubles.foreign import NAMES, graph, saved
from tests.export.building import assert_builds
from tests.export.seeded import assert_detects, rgb_planes
from tests.support import assert_refused, uav_edge
from training.data import to_image

pytestmark = pytest.mark.usefixtures("here")


class Cells(nn.Module):
    """A box on each cell of two levels, in YOLOv8's layout."""

    def __init__(self, fixed=False):
        super().__init__()
        torch.manual_seed(0)
        self.stem, self.fixed = nn.Sequential(nn.Conv2d(3, 8, 4, 4), nn.SiLU()), fixed
        self.heads = nn.ModuleList(nn.Conv2d(8, 7, side, side) for side in (4, 8))

    def forward(self, images):
        features = self.stem(20 * images - 10)
        terms = torch.cat([head(features).flatten(2) for head in self.heads], 2).sigmoid()
        width = int(images.shape[3]) if self.fixed else images.shape[3]
        return torch.cat([terms[:, :2] * width, terms[:, 2:4] * 30, terms[:, 4:]], 1)


@torch.no_grad()
def rows_of(network, image):
    x, y, width, height, *scores = network(rgb_planes([image]))[0].numpy()
    corners = x - width / 2, y - height / 2, x + width / 2, y + height / 2
    return np.column_stack([*corners, np.max(scores, 0), np.argmax(scores, 0)])


def upscaler():
    torch.manual_seed(0)
    layers = nn.Conv2d(3, 16, 3, 1, 1), nn.ReLU(), nn.Conv2d(16, 12, 3, 1, 1), nn.PixelShuffle(2)
    return nn.Sequential(*layers, nn.Sigmoid())


@torch.no_grad()
def assert_enlarges_as(network, image):
    expected = to_image(network(rgb_planes([image]))[0])
    assert cv2.absdiff(edge.Pipeline("a.onnx")(image).image(), expected).max() <= 1


def test_a_module_detects_as_in_torch_at_any_size_and_builds(here, scene, clip):
    export(network := Cells(), "a.onnx", class_names=NAMES)
    assert network.training
    for image in (scene[:192, :320], scene[:256, :160]):
        assert_detects("a.onnx", image, rows_of(network, image))
    assert_builds(here / "a.onnx", clip)
    assert load_model("int8.onnx").description.class_names == NAMES


def test_a_size_that_tracing_froze_is_caught_and_can_be_fixed(here, scene):
    with pytest.raises(AccuracyError, match="differs from the original"):
        export(network := Cells(fixed=True), "a.onnx", class_names=NAMES)
    assert not list(here.iterdir())
    export(network, "a.onnx", class_names=NAMES, shape_hw=(96, 160))
    assert_detects("a.onnx", scene[:96, :160], rows_of(network, scene[:96, :160]))


def test_an_import_that_mixes_up_the_channels_is_not_written(here, monkeypatch):
    def forget_the_swap(model):
        swap = next(node for node in model.graph.node if node.name == "images/rgb")
        swap.op_type = "Identity"
        del swap.input[1:], swap.attribute[:]

    monkeypatch.setattr(foreign, "fold_normalisation", forget_the_swap)
    for checkpoint in (Cells(), saved(graph("yolov8"))):
        with pytest.raises(AccuracyError):
            export(checkpoint, "a.onnx", class_names=NAMES)
    assert not (here / "a.onnx").exists()


def test_a_program_enlarges_as_in_torch_and_its_file_needs_trust(here, scene, clip):
    program = torch.export.export(network := upscaler().eval(), (torch.zeros(1, 3, 64, 96),))
    torch.export.save(program, "a.pt2")
    assert_refused(uav_edge("export", "a.pt2", "-o", "a.onnx"), "--trust")
    result = uav_edge("export", "a.pt2", "-o", "a.onnx", "--trust")
    assert "fixed at 96x64" in result.output
    assert_enlarges_as(network, scene[:64, :96])
    assert_builds(here / "a.onnx", clip)


def test_a_pickle_of_torchs_own_layers_needs_no_trust(scene):
    network = upscaler()
    torch.save({"model": network, "folder": Path("runs"), "best": np.float64(1)}, "a.pt")
    assert_refused(uav_edge("run", "demo", "--model", "a.pt"), "is a checkpoint", "uav-edge export")
    export("a.pt", "a.onnx")
    assert_enlarges_as(network, scene[:96, :64])


class Call:
    """Pickled, it calls this on loading."""

    def __init__(self, function, *arguments):
        self.call = function, arguments

    def __reduce__(self):
        return self.call


@pytest.mark.parametrize("zipped", [True, False])
def test_a_checkpoint_runs_no_code_unless_it_is_trusted(here, zipped):
    checkpoint = {"model": upscaler(), "more": Call(os.makedirs, "ran")}
    torch.save(checkpoint, "a.pt", _use_new_zipfile_serialization=zipped)
    reason = "os.makedirs" if zipped else "more than weights"
    assert_refused(uav_edge("export", "a.pt", "-o", "a.onnx"), reason, "--trust")
    assert not (here / "ran").exists()
    uav_edge("export", "a.pt", "-o", "a.onnx", "--trust")
    assert (here / "ran").exists()


@pytest.mark.parametrize(
    ("name", "words"), [("Model", "holds no network"), ("helper", "models.yolo.helper")]
)
def test_not_even_a_listed_layer_is_called_by_a_file(here, name, words):
    """YOLO's constructors evaluate text from their arguments."""
    (here / "repo/models").mkdir(parents=True)
    (here / "repo/models/yolo.py").write_text(
        "import os, torch\n"
        "def helper(name): os.mkdir(name)\n"
        "class Model(torch.nn.Module):\n"
        "    def __init__(self, name): helper(name)\n"
    )
    with _importing_from(here / "repo"):
        from models import yolo

        torch.save({"model": Call(getattr(yolo, name), "ran")}, "a.pt")
    assert_refused(uav_edge("export", "a.pt", "-o", "a.onnx"), "--repo")
    assert_refused(uav_edge("export", "a.pt", "-o", "a.onnx", "--repo", "repo"), words)
    assert not (here / "ran").exists() and "models" not in sys.modules


def test_a_missing_framework_is_named_with_its_install_line(monkeypatch):
    for package in ("spandrel", "transformers"):
        monkeypatch.setitem(sys.modules, package, None)
    torch.save(upscaler().state_dict(), "a.pth")
    assert_refused(uav_edge("export", "a.pth", "-o", "a.onnx"), "pip install spandrel")
    assert_refused(uav_edge("export", "some/detr", "-o", "a.onnx"), "pip install transformers")
    assert_refused(uav_edge("export", "runs/best.pt", "-o", "a.onnx"), "no such checkpoint")


def test_a_damaged_or_oversized_checkpoint_is_refused(here):
    torch.save(upscaler(), "a.pt")
    with (here / "a.pt").open("r+b") as file:
        for size_bytes, words in ((2000, "damaged"), (100 << 30, "limit is 4 GiB")):
            file.truncate(size_bytes)
            with pytest.raises(ModelError, match=words):
                export("a.pt", "a.onnx")
