"""No command replaces a file unasked, nor ever one that it reads."""

import os
import shutil
import stat
from pathlib import Path

import click
import pytest

from edge.cli.main import cli
from edge.cli.own_inputs import OUTPUT_NAMES
from edge.files import write_atomically
from edge.model.file import model_path
from tests.support import assert_refused, uav_edge

TAKEN = {
    "run": "run in.mp4 --out old.geojson",
    "enhance": "enhance set/images/0.jpg old.png --model ldanet",
    "locate": "locate a.jsonl --out old.kml",
    "bench": "bench in.mp4 --json old.json",
    "eval": "eval uav-det --data set --json old.json",
    "export": "export ldanet -o old.onnx --data in.mp4",
    "calibrate": "calibrate ldanet --data in.mp4 -o old.onnx",
    "service unit": "service unit flight.toml -o old.service",
    "train ldanet": "train ldanet --data set/images --out curves --steps 1",
    "train icsbp": "train icsbp --data set/images --out weights",
}
OWN = [
    "run in.mp4 --out hard.mp4",
    "run set/images/0.jpg --elevation ground.tif --out ground.tif",
    "run f_crops --out f.geojson",
    "run links --out set/images",
    "run filesrc\tlocation=in.mp4\t!\tdecodebin --record in.mp4",
    'run filesrc\tlocation="in.mp4"\t!\tdecodebin --out ./in.mp4',
    "enhance in.mp4 in.mp4 --model ldanet",
    "enhance set/images set/images --model ldanet",
    "locate a.jsonl --out a.jsonl",
    "bench in.mp4 --track --json in.SRT",
    "bench set/images --report set/images/0.jpg",
    "bench in.mp4 --sweep enhance=off,dehaze+m.onnx --json m.onnx",
    "bench --config flight.toml --json flight.toml",
    "eval uav-det --data old.json --json old.json",
    "eval uav-det --data set --json set/labels/0.txt",
    "eval uav-det --data yolo/images/val --json yolo/labels/val/0.txt",
    "eval uav-det --data set --enhance dehaze,m.onnx --json m.onnx",
    "export weights/best.safetensors -o weights/best.safetensors",
    "export ldanet --data in.mp4 -o in.mp4",
    "calibrate m.onnx --data in.mp4 -o m.onnx",
    "calibrate ldanet --data set/images -o set/images/0.jpg",
    "service unit old.service -o old.service",
    "train ldanet --data set/images --weights weights/best.safetensors --out weights --steps 1",
]


@pytest.fixture
def files(here, clip, labelled):
    """Fails the test if any file has changed by its end."""
    shutil.copytree(labelled, "set")
    shutil.copy(clip, "in.mp4")
    shutil.copy(model_path("ldanet"), "m.onnx")
    os.link("in.mp4", "hard.mp4")
    names = "a.jsonl in.SRT ground.tif f_crops/00001.jpg weights/best.safetensors"
    names += " curves/history.csv yolo/labels/val/0.txt"
    names += " old.geojson old.png old.kml old.json old.onnx old.service"
    for path in map(Path, names.split()):
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text("precious")
    Path("flight.toml").write_text('source = "in.mp4"')
    Path("links").mkdir()
    for ours, theirs in ((0, 1), (1, 0)):
        Path(f"links/{ours}.jpg").symlink_to(here / f"set/images/{theirs}.jpg")

    def contents():
        return {path: path.read_bytes() for path in here.rglob("*") if path.is_file()}

    before = contents()
    yield
    assert contents() == before


def commands(group=cli, prefix=""):
    context = click.Context(group)
    for name in group.list_commands(context):
        command = group.get_command(context, name)
        if isinstance(command, click.Group):
            yield from commands(command, f"{name} ")
        else:
            yield prefix + name, {flag for each in command.params for flag in each.opts}


def test_every_command_that_writes_is_covered_here():
    writing = {name: flags for name, flags in commands() if flags & OUTPUT_NAMES}
    del writing["doctor"]  # Its --json takes no file.
    assert all("--overwrite" in flags for flags in writing.values())
    covered = [{text.split()[0] for text in texts} for texts in (writing, TAKEN, OWN)]
    assert covered[0] == covered[1] == covered[2]


@pytest.mark.parametrize("line", TAKEN.values())
def test_a_file_that_exists_is_kept(files, line):
    assert_refused(uav_edge(*line.split(" ")), "--overwrite")


@pytest.mark.parametrize("line", OWN)
def test_an_input_is_kept_even_with_overwrite(files, line):
    assert_refused(uav_edge(*line.split(" "), "--overwrite"), "is also an input")


def test_outputs_may_lie_in_the_folder_that_is_read(here, labelled):
    shutil.copytree(labelled / "images", "in")
    arguments = "in", "--size=64", "--out=in/seen/", "--out=in/a.jsonl", "--overwrite"
    assert [uav_edge("run", *arguments).exit_code for _ in range(2)] == [0, 0]


def test_a_link_and_a_pipe_are_written_through_and_stay_what_they_are(here):
    Path("link").symlink_to("file")
    os.mkfifo("pipe")
    with os.fdopen(os.open("pipe", os.O_RDONLY | os.O_NONBLOCK), "rb") as pipe:
        for name in ("link", "pipe"):
            write_atomically(Path(name), b"new")
        assert pipe.read() == Path("file").read_bytes() == b"new"
    assert Path("link").is_symlink() and stat.S_ISFIFO(Path("pipe").stat().st_mode)
