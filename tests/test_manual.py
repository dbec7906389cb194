"""The manual's commands run, and its links lead somewhere."""

import re
import shlex
import shutil
import socket
from itertools import pairwise

import click
import pytest

from edge.cli.main import cli
from tests.support import ROOT, uav_edge

README = (ROOT / "README.md").read_text()
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md"))]
SUBTITLES = "".join(
    f"{n + 1}\n00:00:0{n},000 --> 00:00:0{n + 1},000\n[focal_len: 24.00] [latitude: 47.1] "
    "[longitude: 8.2] [rel_alt: 50 abs_alt: 500] [gb_yaw: 0 gb_pitch: -90 gb_roll: 0]\n\n"
    for n in range(2)
)


def blocks(text, language):
    return re.findall(rf"```{language}\n(.*?)```", text, re.DOTALL)


def commands(text):
    lines = "".join(blocks(text, "sh")).replace("\\\n", " ")
    return [
        shlex.split(line, comments=True)
        for line in re.findall(r"(?:^|&& )uav-edge ([^|&>\n]*)", lines, re.M)
    ]


@pytest.fixture
def footage(here, clip):
    for name in ("flight.mp4", "DJI_0042.MP4"):
        shutil.copy(clip, name)
    (here / "DJI_0042.SRT").write_text(SUBTITLES)


@pytest.mark.parametrize("words", commands(README), ids=" ".join)
def test_readme_command_runs(words, here, footage):
    with socket.socket(type=socket.SOCK_DGRAM) as ground:
        ground.bind(("127.0.0.1", 0))
        stand_ins = {
            "csi://0": "DJI_0042.MP4",
            "udp://GROUND:5600": f"udp://127.0.0.1:{ground.getsockname()[1]}",
        }
        if "csi://0" in words:
            (here / "flight.mp4").unlink()
        briefly = ["--frames=20", "--warm-up=2"] if words[0] == "bench" else []
        result = uav_edge(*(stand_ins.get(word, word) for word in words), *briefly)
    assert result.exit_code == 0, result.output
    for option, target in pairwise(words):
        if option in ("--out", "-o") and "://" not in target:
            assert (here / target).stat().st_size


@pytest.mark.parametrize("code", blocks(README, "python"))
def test_readme_python_runs(code, footage, capsys):
    exec(code, {})
    assert capsys.readouterr().out


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_commands_name_options_that_exist(page):
    for words in commands(page.read_text()):
        command = cli
        while isinstance(command, click.Group):
            command = command.get_command(click.Context(command), words.pop(0))
        known = {name for each in command.params for name in (*each.opts, *each.secondary_opts)}
        assert {word for word in words if word.startswith("--")} <= known | {"--help"}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_to_a_file_and_a_heading(page):
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / path if path else page
        assert target.exists()
        if anchor:
            titles = re.findall(r"^#+ (.*)", target.read_text().lower(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", title).replace(" ", "-") for title in titles]
