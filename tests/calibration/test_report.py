import re

import pytest

from calibration import cli
from calibration.calibrate import calibrate
from tests.calibration import toys
from tests.sinks.test_page import MARKUP, browser  # noqa: F401
from tests.support import assert_refused, uav_edge


@pytest.mark.parametrize("detects", [True, False])
def test_a_browser_shows_it_all_and_names_stay_text(here, browser, detects):  # noqa: F811
    images, source = toys.frames(here / "frames", 8), here / f"{MARKUP}.onnx"
    for image in list(images.iterdir()):
        image.rename(image.with_name(MARKUP + image.name))
    toys.detector(source) if detects else toys.chain(source, 1e4)
    calibrate(
        source, [images], here / "a.onnx", report=here / "a.html", max_drop=9 * detects or None
    )
    assert not re.search(r'(src|href)="(?!data:)|<script', (here / "a.html").read_text())

    browser.get((here / "a.html").as_uri())
    text = browser.execute_script("return document.body.innerText")
    shown = browser.execute_script("return [...document.images].map(i => [i.alt, i.naturalWidth])")
    assert [alt for alt, _ in shown[:2]] == ["Accuracy against speed", "The harm of each layer"]
    assert len(shown) == 2 + 2 * (1 if detects else 3) and all(width for _, width in shown)
    assert text.count(MARKUP) == 3
    assert (
        " kept (white)" in text
        if detects
        else re.search(r"down\nnarrow \(3, 4, 1, 1\)\s+[\d.]+\s+float", text)
    )


def test_the_report_names_its_extra(here, monkeypatch):
    monkeypatch.setattr(cli, "find_spec", lambda _: None)
    result = uav_edge("calibrate", "uav-det", "--data", "demo", "-o", "a", "--report", "a.html")
    assert_refused(result, "'.[bench]'")
