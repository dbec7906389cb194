import ast
from dataclasses import replace

import cv2
import numpy as np
import onnx
import pytest
import torch

import edge
from edge.backends.onnxrt.runner import OnnxRuntimeRunner
from edge.errors import AccuracyError
from edge.model.file import load_model
from export import trace
from export.convert import export
from tests.support import assert_refused, share_found, uav_edge
from training.checkpoint import Checkpoint, load_checkpoint
from training.data import input_for, to_image
from training.networks import NETWORKS


def test_the_bundled_checkpoint_exports_to_the_bundled_model(here, scene):
    assert uav_edge("export", "uav-det", "-o", "a.onnx").exit_code == 0
    ours, bundled = (
        edge.Pipeline(m, precision="fp32")(scene).detections for m in ("a.onnx", "uav-det")
    )
    assert share_found(bundled[bundled.scores > 0.3].xyxy, ours.xyxy, 0.98) == 1
    assert_refused(uav_edge("run", "demo", "--model", "a.onnx", "--precision", "int8"), "calibrate")

    runner = OnnxRuntimeRunner(load_model("a.onnx").onnx)
    batch = np.stack([scene[:96, :160], scene[200:296, 500:660]])
    np.testing.assert_allclose(runner(batch)[1][1], runner(batch[1:])[1][0], atol=1e-5)
    assert b"site-packages" not in (here / "a.onnx").read_bytes()


def test_plain_has_the_layout_and_the_metadata_that_ultralytics_reads(here):
    export("uav-det", here / "a.onnx", plain=True, shape_hw=(64, 96))
    proto = onnx.load("a.onnx")
    notes = {entry.key: entry.value for entry in proto.metadata_props}
    assert ast.literal_eval(notes["names"])[3] == "car" and notes["imgsz"] == "[64, 96]"
    (output,) = OnnxRuntimeRunner(proto)(np.zeros((1, 3, 64, 96), np.float32))
    assert output.shape == (1, 14, 3 * (16 * 24 + 8 * 12 + 4 * 6))
    assert load_model("a.onnx").description.class_names[3] == "car"


def test_the_runtime_dehazes_as_pytorch_does(scene):
    image, network = cv2.resize(scene, (384, 300)) // 2 + 110, load_checkpoint("ldanet").build()
    with torch.no_grad():
        expected = to_image(network(input_for(network, image))[0])
    assert cv2.absdiff(edge.Pipeline("ldanet")(image).image(), expected).mean() < 1


@pytest.mark.parametrize(
    ("name", "settings"), [("lmafn", {"scale": 3}), ("srgan", {}), ("icsbp", {})]
)
def test_a_restorer_exports_and_runs_in_tiles_as_it_does_whole(here, scene, name, settings):
    torch.manual_seed(0)
    network = NETWORKS[name](**settings).eval()
    Checkpoint(name, settings, network.state_dict()).save(here / "a.safetensors")
    export(here / "a.safetensors", here / "a.onnx")
    image = scene[300:340, :500].copy()
    with torch.no_grad():
        whole = to_image(network(input_for(network, image))[0])
    assert cv2.absdiff(edge.Pipeline("a.onnx")(image).image(), whole).max() <= 2


def test_a_graph_that_disagrees_with_pytorch_is_not_written(here, monkeypatch):
    fold = trace.fold_normalisation

    def forget_the_channel_order(model):
        fold(model)
        filters = model.graph.initializer[-1]
        swapped = onnx.numpy_helper.to_array(filters)[:, ::-1]
        filters.CopyFrom(onnx.numpy_helper.from_array(swapped, filters.name))

    monkeypatch.setattr(trace, "fold_normalisation", forget_the_channel_order)
    with pytest.raises(AccuracyError, match="differs from the original"):
        export("uav-det", here / "a.onnx")
    assert not list(here.iterdir())


def test_a_bad_checkpoint_is_named(here):
    (here / "junk.safetensors").write_text("junk")
    replace(load_checkpoint("ldanet"), network="lmafn").save(here / "odd.safetensors")
    assert_refused(
        uav_edge("export", "none.safetensors", "-o", "a.onnx"), "none.safetensors", "uav-det"
    )
    assert_refused(
        uav_edge("export", "junk.safetensors", "-o", "a.onnx"), "junk.safetensors", "train"
    )
    assert_refused(uav_edge("export", "odd.safetensors", "-o", "a.onnx"), "lmafn")
    assert_refused(
        uav_edge("export", "uav-det", "-o", "a.onnx", "--plain", "--shape", "100x100"), "32"
    )
    assert not (here / "a.onnx").exists()
