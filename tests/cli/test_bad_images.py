"""One bad image in a data set is named, the rest is done, and the exit status says so."""

import json
import shutil

import pytest

from tests.support import uav_edge

TRAIN = ("--steps=2", "--batch-size=2", "--out=run")


@pytest.fixture
def data(here, labelled):
    shutil.copytree(labelled, "data")
    bad = here / "data/images/3.jpg"
    bad.write_bytes(bad.read_bytes()[:2000])
    return bad.parents[1].relative_to(here)


@pytest.mark.parametrize(
    ("arguments", "made"),
    [
        (("eval", "icsbp", "--json=a.json"), "a.json"),
        (("calibrate", "uav-det", "-oa.onnx", "--size=96", "--no-int8"), "a.onnx"),
        (("train", "uav-det", "--crop=64", *TRAIN), "run/best.safetensors"),
        (("train", "deblurnet", "--val=data", *TRAIN), "run/best.safetensors"),
        (("train", "icsbp", "--search=none", "--out=run"), "run/best.safetensors"),
    ],
)
def test_a_command_goes_on_without_it(here, data, caplog, arguments, made):
    result = uav_edge(*arguments, "--data", data / "images" if "calibrate" in arguments else data)
    assert result.exit_code == 1 and "1 of the images could not be read" in result.stderr
    assert (result.stderr + caplog.text).count("3.jpg is damaged") == 1
    assert (here / made).stat().st_size


def test_the_images_after_it_keep_their_own_labels(here, data):
    assert uav_edge("eval", "uav-det", "--data=data", "--json=with.json").exit_code == 1
    (data / "images/3.jpg").unlink()
    assert uav_edge("eval", "uav-det", "--data=data", "--json=without.json").exit_code == 0
    skipping, clean = (json.loads((here / x).read_text()) for x in ("with.json", "without.json"))
    assert skipping == clean and clean["images"] == 11 and clean["scores"]["map50"] > 20


@pytest.mark.parametrize(
    "arguments", [("eval", "uav-det"), ("eval", "icsbp"), ("train", "ldanet"), ("train", "icsbp")]
)
def test_a_set_of_nothing_but_bad_images_is_refused(data, arguments):
    for image in data.glob("images/*"):
        image.write_bytes(b"")
    result = uav_edge(*arguments, "--data=data")
    assert result.exit_code == 1 and result.stderr.splitlines()[-1].startswith("Error: No")
