from importlib import import_module

import cv2
import pytest
import safetensors.torch
import torch

import edge
from edge.backends.base import Job
from edge.backends.onnxrt.backend import OnnxRuntimeBackend
from edge.errors import ModelError
from edge.model.file import load_model
from export.convert import export
from tests.export.building import assert_builds
from tests.export.seeded import rgb_planes
from training.data import to_image

pytestmark = pytest.mark.frameworks
SWIN = {"embed_dim": 24, "depths": [2], "num_heads": [2], "window_size": 8, "upscale": 2}


@pytest.mark.parametrize(
    ("name", "settings", "file"),
    [
        ("Compact", {"num_conv": 4, "upscale": 4}, "a.safetensors"),
        ("ESRGAN", {"num_blocks": 1, "scale": 2}, "a.pth"),
        ("SPAN", {"num_in_ch": 3, "num_out_ch": 3, "upscale": 2}, "a.pth"),
        ("NAFNet", {"enc_blk_nums": [1, 1], "dec_blk_nums": [1, 1]}, "a.pth"),
        ("DnCNN", {"in_nc": 1, "out_nc": 1, "nb": 5}, "a.pth"),
        ("SwinIR", {**SWIN, "upsampler": "pixelshuffledirect"}, "a.pth"),
    ],
)
def test_pixels_match_spandrel_and_the_file_builds(name, settings, file, aerial, stills, here):
    from spandrel import ModelLoader

    torch.manual_seed(0)
    weights = getattr(import_module(f"spandrel.architectures.{name}"), name)(
        **settings
    ).state_dict()
    if file == "a.pth":
        torch.save({"params_ema": weights}, file)
    else:
        safetensors.torch.save_file(weights, file)
    export(file, "a.onnx")
    description = load_model("a.onnx").description
    image = cv2.resize(aerial[0], description.input_wh or (96, 64))
    original, planes = ModelLoader().load_from_file(file), rgb_planes([image])
    expected = to_image(torch.cat([*map(original, planes.split(original.input_channels, 1))], 1)[0])
    assert description.network == original.architecture.name
    assert expected.std() > 1
    # The file alone: seeded weights can make a picture that a pipeline drops as broken.
    (made,) = OnnxRuntimeBackend().load(Job(load_model("a.onnx"), "fp32"), 1)(image[None])
    assert cv2.absdiff(made[0], expected).max() <= 1
    odd = edge.Pipeline("a.onnx")(aerial[0][:75, :301]).image()
    assert odd.shape == (75 * description.scale, 301 * description.scale, 3)
    assert_builds(here / "a.onnx", stills, (96, 64))


def test_weights_of_an_unknown_network_are_refused(here):
    torch.save(torch.nn.Linear(2, 2).state_dict(), "a.pth")
    with pytest.raises(ModelError, match="no network that spandrel knows"):
        export("a.pth", "a.onnx")
