import json
import shutil
import signal
import subprocess
import time

import av
import cv2
import pytest

from edge.backends.onnxrt.cpu import favours_float
from tests.support import COMMAND, assert_refused, read_records, read_video, real_data, uav_edge


def test_a_video_gives_every_frame_to_every_sink(here, clip):
    result = uav_edge(
        "run", clip, "--out", "a.mp4", "--out", "a.jsonl", "--out", "frames", "--out", "-"
    )
    assert result.exit_code == 0
    assert f"uav-det ({'fp32' if favours_float() else 'int8'}) on onnxruntime" in result.stderr
    assert "12 frames" in result.stderr and "frames/s" in result.stderr
    records = read_records("a.jsonl")
    assert [(r["frame"], r["time_s"]) for r in records] == [(i, i / 25) for i in range(12)]
    assert set(records[0]) == {"frame", "source", "time_s", "size", "detections"}
    assert set(records[0]["detections"][0]) == {"xyxy", "score", "label"}
    assert [json.loads(line) for line in result.stdout.splitlines()] == records
    assert len(read_video("a.mp4")) == len(list((here / "frames").iterdir())) == 12


def test_real_drone_video_through_dehazing_and_detection(here):
    video = real_data("video/videoonmap_drone.mp4")
    result = uav_edge("run", video, "--enhance", "dehaze", "--out", "a.mp4", "--out", "a.jsonl")
    assert result.exit_code == 0
    assert [r["enhanced"] for r in read_records("a.jsonl")] == [["dehaze"]] * 177
    with av.open("a.mp4") as container:
        assert [(f.width, f.height) for f in container.decode(video=0)] == [(1920, 1080)] * 177


def test_a_bad_image_in_a_folder_is_named_and_the_rest_is_done(here, small_frames):
    (here / "in").mkdir()
    for name in ("10.jpg", "2.PNG", "é 图.webp"):
        cv2.imencode(f".{name.split('.')[1]}", small_frames[0])[1].tofile(here / "in" / name)
    for name in ("3.jpg", "._2.jpg", "Thumbs.db"):
        (here / "in" / name).write_bytes(b"junk")
    result = uav_edge("run", "in", "--out", "a.jsonl", "--out", "out")
    assert result.exit_code == 1 and "3.jpg" in result.stderr and "._2" not in result.stderr
    assert [r["source"] for r in read_records("a.jsonl")] == ["2.PNG", "10.jpg", "é 图.webp"]
    assert len(list((here / "out").iterdir())) == 3


@pytest.mark.parametrize("name", ["a.mp4", "a.jpg", "a.txt", "a.onnx"])
@pytest.mark.parametrize("content", [None, b"", b"not a picture\n" * 99])
def test_a_bad_source_gets_one_line_and_leaves_nothing(here, name, content):
    if content is not None:
        (here / name).write_bytes(content)
    assert_refused(uav_edge("run", name, "--out", "o.mp4", "--out", "o.jsonl", "--out", "o"), name)
    assert [path.name for path in here.iterdir()] == ([] if content is None else [name])


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["--model", "nothing.onnx"], ["nothing.onnx", "uav-det"]),
        (["--model", "ldanet"], ["ldanet", "--enhance"]),
        (["--enhance", "uav-det"], ["uav-det", "--model"]),
        (["--classes", "carr"], ["carr", "Did you mean car?"]),
        (["--size", "0"], ["size", "32"]),
        (["--conf", "25"], ["conf", "to 1"]),
        (["--out", "a.avi"], ["a.avi", ".mp4"]),
        (["--out", "a.png"], ["a.png", "folder"]),
        (["--out", "absent/a.mp4"], ["absent", "Create"]),
        (["--out", "a.mp4", "--out", "./a.mp4"], ["twice"]),
    ],
)
def test_a_bad_option_names_its_remedy(here, clip, arguments, words):
    assert_refused(uav_edge("run", clip, *arguments), *words)
    assert not list(here.iterdir())


def test_nothing_is_overwritten_unless_asked(here, clip):
    (here / "a.jsonl").write_text("precious")
    assert_refused(uav_edge("run", clip, "--out", "a.mp4", "--out", "a.jsonl"), "--overwrite")
    (here / "bad.jpg").write_text("junk")
    assert_refused(uav_edge("run", "bad.jpg", "--out", "a.jsonl", "--overwrite"), "bad.jpg")
    assert (here / "a.jsonl").read_text() == "precious" and not (here / "a.mp4").exists()
    assert uav_edge("run", clip, "--out", "a.jsonl", "--out", "d", "--overwrite").exit_code == 0
    assert len(read_records("a.jsonl")) == 12
    assert_refused(uav_edge("run", clip, "--out", "d"), "--overwrite")


def test_an_input_is_never_overwritten(here, clip, labelled):
    shutil.copy(clip, "in.mp4")
    (here / "link.mp4").symlink_to("in.mp4")
    assert_refused(uav_edge("run", "in.mp4", "--out", "link.mp4", "--overwrite"), "also an input")
    images = labelled / "images"
    assert_refused(uav_edge("run", images, "--out", images, "--overwrite"), "also an input")


@pytest.mark.parametrize("name", ["full.jsonl", "full.mp4"])
def test_a_full_disk_is_reported_and_the_other_file_is_finished(here, clip, name):
    (here / name).symlink_to("/dev/full")
    result = uav_edge("run", clip, "--out", "ok.mp4", "--out", name, "--overwrite")
    assert result.exit_code == 1 and name in result.stderr and "No space" in result.stderr
    assert read_video("ok.mp4")


@pytest.mark.parametrize(
    ("stop", "may_lose"), [(signal.SIGKILL, 25), (signal.SIGTERM, 0), (signal.SIGINT, 0)]
)
def test_outputs_survive_a_stop(here, stop, may_lose):
    arguments = ["run", "demo", "--out", "a.mp4", "--out", "a.jsonl"]
    records = here / "a.jsonl"
    # A shell starts background jobs with SIGINT ignored, and children inherit that.
    with subprocess.Popen(
        [*COMMAND, *arguments], preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL)
    ) as process:
        while process.poll() is None and not (
            records.exists() and records.read_text().count("\n") > 40
        ):
            time.sleep(0.01)
        process.send_signal(stop)
    assert process.returncode == (-stop if may_lose else 128 + stop)
    assert 40 < len(read_records(records)) < 150
    assert len(read_video("a.mp4")) >= len(read_records(records)) - may_lose


def test_enhance_writes_an_image_a_folder_and_a_video(here, clip, labelled):
    for source, target in (
        (labelled / "images/0.jpg", "a.png"),
        (labelled / "images", "d"),
        (clip, "a.mp4"),
    ):
        assert uav_edge("enhance", source, target, "--model", "ldanet").exit_code == 0
    assert cv2.imread("a.png").shape == cv2.imread("d/11.jpg").shape == (360, 640, 3)
    assert len(read_video("a.mp4")) == 12


def test_bench_reports_consistent_figures(here, clip):
    result = uav_edge(
        "bench", clip, "--frames", 20, "--warm-up", 2, "--size", 320, "--json", "b.json"
    )
    report = json.loads((here / "b.json").read_text())
    latency = report["latency_ms"]
    assert "Frames/s" in result.stdout and report["frames_per_s"] > 0
    assert 0 < latency["p50"] <= latency["p95"] <= latency["p99"]
    assert list(report["stages_ms"]) == ["decode", "resize", "detect", "suppress"]
    assert report["settings"]["size"] == 320 and report["machine"]["cores"] >= 1
    assert report["peak_memory_mb"] > 50 and report["start_up_s"] > 0


@pytest.mark.parametrize(
    "arguments", [["export", "uav-det", "-o", "a.onnx"], ["train", "ldanet", "--data", "."]]
)
def test_a_missing_extra_prints_its_install_line(here, arguments):
    code = f"import sys; sys.modules['torch'] = None; {COMMAND[2]}"
    done = subprocess.run([*COMMAND[:2], code, *arguments], capture_output=True, text=True)
    (line,) = done.stderr.splitlines()
    assert done.returncode == 1 and f"pip install '.[{arguments[0]}]'" in line


def test_a_misspelt_enhancer_gets_a_suggestion():
    assert_refused(uav_edge("run", "demo", "--enhance=dehase"), "Did you mean dehaze?")
