from fractions import Fraction

import cv2
import pytest

from edge import gstreamer
from edge.device import jetson
from edge.sinks.video import Mp4File
from tests.sinks.feeding import result_of
from tests.support import assert_refused, detections, read_video, uav_edge

NAME = 'a" ! filesink location=b ! 图'


@pytest.mark.parametrize(("board", "tries"), [("Jetson Orin NX", 1), ("Jetson Orin Nano", 0)])
def test_no_name_enters_a_pipeline_and_x264_stands_in_for_the_engine(
    here, monkeypatch, board, tries
):
    pipelines, writer = [], cv2.VideoWriter
    monkeypatch.setattr(jetson, "is_jetson", lambda: True)
    monkeypatch.setattr(jetson, "board", lambda: board)
    monkeypatch.setattr(gstreamer, "has_gstreamer", lambda: True)
    monkeypatch.setattr(gstreamer, "flaw_of", lambda _: None)
    monkeypatch.setattr(cv2, "VideoWriter", lambda text, *_: pipelines.append(text) or writer())
    sink = Mp4File(here / f"{NAME}.mp4", False, Fraction(25))
    sink.write(result_of(0, found=detections([9, 40, 30, 60], names=(NAME,)), source=NAME))
    sink.close()
    assert len(pipelines) == tries and "filesink" not in str(pipelines)
    assert [len(read_video(path)) for path in here.iterdir()] == [1]


@pytest.mark.parametrize("camera", ["csi://0 ! fakesink", "csi://0?fps=30 ! fakesink"])
def test_a_cameras_name_cannot_add_to_its_pipeline(camera):
    assert_refused(uav_edge("run", camera), "Write")
