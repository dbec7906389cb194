"""Power, heat, sweeps and the page."""

import base64
import json
import re
from dataclasses import replace
from xml.etree import ElementTree

import pytest

from edge.cli import bench
from edge.device.sensors import Reading
from edge.measure import board
from edge.measure.sustained import Sustained
from edge.measure.sweep import combinations
from edge.model.file import save_model
from tests.device.boards import ORIN_NANO, become
from tests.doubles import models
from tests.support import assert_refused, uav_edge

QUICK = ("--backend", "onnxruntime", "--size", 64, "--frames", 30, "--warm-up", 1)
ODD_NAME = "<script>$\\x$&.onnx"


@pytest.fixture
def cells(here):
    save_model(models.detector(), here / ODD_NAME)
    return "--model", ODD_NAME


def plots(page):
    """The text in each, by its title."""
    found = re.findall(r'<img alt="([^"]*)" src="data:image/svg\+xml;base64,([^"]*)"', page)
    drawn = {title: base64.b64decode(svg).decode() for title, svg in found}
    assert all(ElementTree.fromstring(svg).tag.endswith("svg") for svg in drawn.values())
    return drawn


def test_figures_of_a_board_that_heats_up_and_slows_down():
    finished_s = [n / 20 for n in range(400)] + [20 + n / 10 for n in range(201)]
    cool = Reading(12.0, {"gpu": 60.0, "cpu": 61.0}, False, 5, 900.0)
    hot = replace(cool, power_w=8.0, temperatures_c={"gpu": 99.0}, throttled=True, over_currents=7)
    samples = [(n / 10 + 0.05, cool if n < 200 else hot) for n in range(-9, 420)]
    run = Sustained.of(finished_s, samples)
    assert (run.first_frames_per_s, run.last_frames_per_s) == pytest.approx((20, 10))
    assert dict(run.rows())["  Drift"] == "-50.0%"
    assert len(run.windows) == 60 and run.windows[-1].end_s == 40
    joules = [run.windows[index].board.joules_per_frame for index in (0, -1)]
    assert joules == pytest.approx([12 / 20, 8 / 10])
    assert run.board == board.BoardFigures(10, 12, 10 / 15, {"gpu": 99, "cpu": 61}, 0.5, 2, 900)


def test_a_jetson_adds_power_and_heat(here, clip, cells, monkeypatch):
    become(monkeypatch, here / "root", ORIN_NANO)
    monkeypatch.setattr(board, "SAMPLE_EVERY_S", 0.001)
    outputs = ("--json", "b.json", "--report", "b.html")
    result = uav_edge("bench", clip, *cells, *QUICK, "--sustain", 1, *outputs)
    report, page = json.loads((here / "b.json").read_text()), (here / "b.html").read_text()
    assert "Fake Orin, power mode 15W" in result.stderr and "Joules a frame" in result.stdout
    assert report["board"]["joules_per_frame"] == pytest.approx(10 / report["frames_per_s"])
    assert report["sustained"]["windows"][-1]["end_s"] >= 1
    assert report["sustained"]["board"]["peak_temperatures_c"] == {"cpu": 58.937, "gpu": 54.375}
    assert "Power, W" in plots(page)["Sustained run"] and "power mode 15W" in page
    assert "&lt;script&gt;$\\x$&amp;.onnx" in page and not re.search("<script|://", page)
    assert_refused(uav_edge("bench", clip, "--report", "b.html"), "b.html", "--overwrite")


def test_a_sweep_goes_on_past_a_variant_that_fails(here, clip, cells):
    sweep = ("--sweep", "enhance=off,absent", "--sweep", "size=96,32")
    result = uav_edge("bench", clip, *cells, *QUICK, *sweep, "--json", "b", "--report", "b.html")
    variants = json.loads((here / "b").read_text())["variants"]
    assert [each["name"] for each in variants] == ["off 96", "off 32", "absent 96", "absent 32"]
    assert [each["report"]["settings"]["size"] for each in variants[:2]] == [96, 32]
    assert variants[0]["report"]["board"] is None
    assert result.exit_code == 1 and "absent 32: absent: no such file" in result.stderr
    bars = plots((here / "b.html").read_text())["Speed and cost"]
    assert "off 32" in bars and "Joules" not in bars


def test_plus_joins_enhancers():
    assert combinations(["enhance=off,dehaze+deblur", "precision=fp16"], {}) == {
        "off fp16": {"enhance": "off", "precision": "fp16"},
        "dehaze+deblur fp16": {"enhance": "dehaze,deblur", "precision": "fp16"},
    }


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ("--sweep conf=0.1", "precision, size, enhance"),
        ("--sweep size", "size=480,640"),
        ("--sweep size=64 --sweep size=96", "at most once"),
        ("--sweep size=640,big", "number of pixels"),
        ("--sweep size=640,5", "size cannot be 5"),
        ("--sweep precision=fp16,fp8", "fp32, fp16, int8"),
        ("--json a --report ./a", "named twice"),
    ],
)
def test_bad_requests_are_refused_before_any_work(here, arguments, words):
    assert_refused(uav_edge("bench", "absent.mp4", *arguments.split()), words)


def test_the_page_names_its_extra(here, monkeypatch):
    monkeypatch.setattr(bench, "find_spec", lambda _: None)
    assert_refused(uav_edge("bench", "absent.mp4", "--report", "b.html"), "'.[bench]'")
