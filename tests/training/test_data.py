"""Training goes on past a bad image, and the exit status says so."""

import pytest

from tests.support import assert_went_on, uav_edge

BRIEFLY = "--steps=2 --batch-size=2"


@pytest.mark.parametrize(
    "arguments",
    [
        f"uav-det --crop=64 {BRIEFLY}",
        f"deblurnet --val=data {BRIEFLY}",
        f"ldanet {BRIEFLY}",
        f"grainnet {BRIEFLY}",
        "icsbp --search=none",
    ],
)
def test_training_goes_on_without_a_bad_image(here, one_damaged, caplog, monkeypatch, arguments):
    monkeypatch.setattr("training.perceptron.MAX_EPOCHS", 2)
    monkeypatch.setattr("training.tasks.degraining.VALIDATION_BATCHES", 1)
    monkeypatch.setattr("training.tasks.restoration.VALIDATION_PAIRS", 4)
    assert_went_on(uav_edge("train", *arguments.split(), "--data=data", "--out=run"), caplog)
    assert (here / "run/best.safetensors").stat().st_size


@pytest.mark.parametrize("network", ["ldanet", "icsbp"])
def test_a_set_of_nothing_but_bad_images_is_refused(all_damaged, network):
    result = uav_edge("train", network, "--data", all_damaged)
    assert result.exit_code == 1 and result.stderr.splitlines()[-1].startswith("Error: No")
