import json

import pytest

from tests.support import assert_refused, read_records, uav_edge


def test_a_file_gives_the_options_and_the_command_line_wins(here, clip):
    lines = [
        f"\ufeffsource = '{clip}'",
        "size = 320",
        "max_detections = 9",
        "tile = false",
        'classes = ["car", "bus",]  # Vehicles',
        'out = ["a.jsonl", "a.mp4"]',
    ]
    (here / "a.toml").write_bytes("\r\n\r\n".join(lines).encode())
    assert uav_edge("run", "--config", "a.toml", "--max-detections", 2).exit_code == 0
    record = read_records("a.jsonl")[0]
    assert record["size"] == 320 and len(record["detections"]) == 2 and (here / "a.mp4").exists()
    assert uav_edge("bench", "--config", "a.toml", "--frames", 2, "--json", "b.json").exit_code == 0
    assert json.loads((here / "b.json").read_text())["settings"]["classes"] == ["car", "bus"]


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ('enhanse = "auto"', ["enhanse", "Did you mean enhance?"]),
        ("[run]\nsize = 320", ["unknown key, run"]),
        ("size = 320.5", ["size", "320.5"]),
        ("size = true", ["size", "True"]),
        ('backend = "cuda"', ["backend", "tensorrt"]),
        ("enhance = auto", ["line 1"]),
        (r'model = "C:\Users\a.onnx"', ["line 1", "backslash"]),
    ],
)
def test_a_mistake_is_named(here, text, words):
    (here / "a.toml").write_text(text + "\n")
    assert_refused(uav_edge("run", "demo", "--config", "a.toml"), "a.toml", *words)
