"""A password stays unseen, even in an address that was typed where none belongs."""

import json
from pathlib import Path

import pytest

from edge.address import without_secrets
from tests.support import uav_edge

PLACES = [
    "{}",
    "--{}",
    "run demo {}",
    "run demo --{}",
    "run demo --size {}",
    "run demo --backend {}",
    "run demo --model {}",
    "run demo --enhance {}",
    "run demo --classes {}",
    "run demo --config {}",
    "run demo --record {}",
    "run demo --telemetry {}",
    "run demo --mount-angles {}",
    "enhance demo a.mp4 {} --model ldanet",
    "bench absent.mp4 --json {}",
    "bench demo --sweep {}",
    "eval uav-det --data {}",
    "locate {} --out a.jsonl",
    "service {}",
    "service start {}",
]
ADDRESSES = [
    "rtsp://me:s3cret@127.0.0.1:1/a",
    "rtsp://me@home:s3cret s3cret/?#'@s3cret@127.0.0.1:1",
    "rtsp://127.0.0.1:1/a?p=s3cret",
    "rtsp://127.0.0.1:1/user=me_password=s3cret",
    "me:s3cret@127.0.0.1",
    "user-pw=s3cret",
]


@pytest.mark.parametrize("place", PLACES)
def test_no_error_repeats_a_password(here, caplog, place):
    for address in ADDRESSES:
        run = uav_edge(*(word.format(address) for word in place.split()))
        assert run.exit_code and "s3cret" not in run.output + caplog.text


@pytest.mark.parametrize("text", ["source = {}", "size = {}", "track = {}", "{} = 1", "{}"])
def test_no_error_in_a_settings_file_repeats_one(here, text):
    Path("a.toml").write_text(text.format(json.dumps("ftp://me:s3cret@127.0.0.1")))
    run = uav_edge("run", "--config", "a.toml")
    assert run.exit_code and "s3cret" not in run.output


@pytest.mark.parametrize(
    "message",
    [
        "rtsp://cam:554/a refuses the login. Write it as rtsp://USER:PASSWORD@HOST/PATH.",
        "Write http://:8080, or http://0.0.0.0:8080?token=SECRET for other machines.",
        "csi://0: size cannot be 'big'. Write ?size=1280x720&fps=30.",
        "shots/a@2x.jpg: No such file. Did you mean car?",
        "It takes token=.",
    ],
)
def test_advice_and_file_names_are_left_alone(message):
    assert without_secrets(message) == message
