"""One bad image in a data set is named, the rest is done, and the exit status says so."""

import json

import pytest

from tests.support import assert_went_on, uav_edge


@pytest.mark.parametrize(
    ("arguments", "made"),
    [
        ("eval icsbp --data=data --json=a.json", "a.json"),
        ("calibrate uav-det --data=data/images -oa.onnx --size=96 --no-int8", "a.onnx"),
    ],
)
def test_a_command_goes_on_without_it(here, one_damaged, caplog, arguments, made):
    assert_went_on(uav_edge(*arguments.split()), caplog)
    assert (here / made).stat().st_size


def test_the_images_after_it_keep_their_own_labels(here, one_damaged):
    assert uav_edge("eval", "uav-det", "--data=data", "--json=with.json").exit_code == 1
    (one_damaged / "images/3.jpg").unlink()
    assert uav_edge("eval", "uav-det", "--data=data", "--json=without.json").exit_code == 0
    skipping, clean = (json.loads((here / x).read_text()) for x in ("with.json", "without.json"))
    assert skipping == clean and clean["images"] == 11 and clean["scores"]["map50"] > 20


@pytest.mark.parametrize("model", ["uav-det", "icsbp"])
def test_a_set_of_nothing_but_bad_images_is_refused(all_damaged, model):
    result = uav_edge("eval", model, "--data", all_damaged)
    assert result.exit_code == 1 and result.stderr.splitlines()[-1].startswith("Error: No")
