"""Run by .ci/old-stacks. Software elements stand in for NVIDIA's, so no hardware is tested."""

import socket
from contextlib import closing
from fractions import Fraction

import av
import numpy as np
import pytest

from edge.sinks import encoding
from edge.sinks.video import Mp4File
from edge.sources.live import capture, decoding
from edge.sources.opening import open_source
from tests.servers import free_port
from tests.sinks.feeding import ORANGE, result_of
from tests.sources.test_udp import sender
from tests.support import assert_refused, read_records, read_video, uav_edge

pytestmark = pytest.mark.gstreamer

X264 = "x264enc tune=zerolatency speed-preset=ultrafast bitrate={kbps} key-int-max={gop}"


def in_software(pipeline):
    return pipeline.replace("(memory:NVMM)", "").replace("nvvidconv", "videoconvert")


@pytest.fixture
def on_jetson(monkeypatch):
    monkeypatch.setattr("edge.device.jetson.is_jetson", lambda: True)
    monkeypatch.setattr(decoding, "is_jetson", lambda: True)


def test_a_pipeline_runs_to_its_end_and_is_recorded(here):
    pipeline = "videotestsrc num-buffers=8 ! video/x-raw,width=96,height=64,framerate=30/1"
    run = uav_edge("run", pipeline, "--size=64", "--out=a.jsonl", "--record=a.mp4")
    assert run.exit_code == 0 and read_records("a.jsonl")[-1]["frame"] == 7
    assert [image.shape for image in read_video("a.mp4")] == [(64, 96, 3)] * 8


def test_sixteen_bits_reach_the_window():
    source = open_source("videotestsrc is-live=true ! video/x-raw,format=GRAY16_LE")
    with closing(source.frames()) as frames:
        assert next(frames).picture.counts.max() > 255


def test_a_pipeline_that_fails_shows_no_password(capfd):
    for tail in ("fakesink", "decodebin", "nothing"):
        run = uav_edge("run", f"rtspsrc location=rtsp://me:s3cret@127.0.0.1:{free_port()} ! {tail}")
        assert_refused(run, "does not start", "gst-launch-1.0")
        assert "s3cret" not in f"{run.output}{capfd.readouterr()}"


def test_a_csi_mode_reaches_the_caps(monkeypatch):
    camera = capture.GStreamerCamera

    def stand_in(name, pipeline, remedy):
        assert pipeline.startswith("nvarguscamerasrc sensor-id=1 ! ")
        rest = in_software(pipeline.partition("!")[2])
        return camera(name, f"videotestsrc is-live=true !{rest}", remedy)

    assert_refused(uav_edge("run", "csi://0"), "csi://0", "nvarguscamerasrc", "Jetson")
    monkeypatch.setattr(capture, "GStreamerCamera", stand_in)
    source = open_source("csi://1?size=128x72&fps=12.5")
    assert (source.size_wh, source.rate_hz) == ((128, 72), 12.5)


@pytest.mark.parametrize(
    ("kind", "element", "works"),
    [
        ("h264", "avdec_h264", True),
        ("hevc", "avdec_h265", True),
        ("h264", "identity error-after=1 ! avdec_h264", False),
        ("h264", "absent", False),
    ],
)
def test_packets_go_to_the_engine_or_else_to_the_cpu(
    on_jetson, monkeypatch, caplog, kind, element, works
):
    engine = decoding.ENGINE.replace("nvv4l2decoder", f"{element} max-threads=1")
    monkeypatch.setattr(decoding, "ENGINE", in_software(engine))
    port = free_port(socket.SOCK_DGRAM)
    with sender(port, kind), closing(open_source(f"udp://127.0.0.1:{port}").frames()) as frames:
        picture = next(frame for frame in frames if frame.index > 3).picture
    assert np.abs(picture.bgr().astype(int) - ORANGE).max() < 20
    on_cpu = picture.as_decoded() is not None
    assert on_cpu == (not works) == ("Decoding on the CPU" in caplog.text)


@pytest.mark.parametrize("engine", [X264, None])
def test_frames_go_to_the_encoder_engine_or_else_to_x264(here, on_jetson, monkeypatch, engine):
    if engine:
        before = in_software(encoding.ENGINE.partition("nvv4l2h264enc")[0])
        monkeypatch.setattr(encoding, "ENGINE", before + engine)
    sink, indices = Mp4File(here / "a.mp4", False, Fraction(25)), [0, 1, 5, *range(30, 60)]
    for index in indices:
        sink.write(result_of(index))
    sink.close()
    with av.open("a.mp4") as container:
        assert ("Baseline" in container.streams.video[0].profile) == bool(engine)
        frames = list(container.decode(video=0))
    assert [frame.time for frame in frames] == pytest.approx([index / 25 for index in indices])
    assert np.abs(frames[-1].to_ndarray(format="bgr24").astype(int) - ORANGE).max() < 12
