"""Helpers that many tests share."""

import json
import os
import sys
from pathlib import Path

import av
import numpy as np
import pytest
from click.testing import CliRunner

from edge.cli.main import cli
from edge.detections import Detections

ROOT = Path(__file__).parents[1]
COMMAND = [sys.executable, "-c", "from edge.cli.main import main; main()"]


def require(condition, reason):
    """Skip on a user's machine. CI must have everything, so there it fails."""
    if not condition:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(reason)


def real_data(relative):
    folder = os.environ.get("UAV_EDGE_DATA")
    require(folder and (Path(folder) / relative).exists(), f"UAV_EDGE_DATA has no {relative}")
    return Path(folder).resolve() / relative


def uav_edge(*arguments):
    """Run the command in this process."""
    return CliRunner().invoke(cli, list(map(str, arguments)), catch_exceptions=False)


def assert_refused(result, *words):
    """One line, which holds these words, and a failing exit."""
    assert result.exit_code != 0
    (line,) = result.stderr.splitlines()
    assert all(str(word) in line for word in words), line


def assert_went_on(result, caplog):
    """Past the bad image of `one_damaged`, which it named once."""
    assert result.exit_code == 1 and "1 of the images could not be read" in result.stderr
    assert (result.stderr + caplog.text).count("3.jpg is damaged") == 1


def write_video(path, images, codec="libx264", pix_fmt="yuv420p", pts=None, turn=0, **colour):
    with av.open(str(path), "w") as container:
        stream = container.add_stream(codec, 25, options={"crf": "12", "preset": "ultrafast"})
        stream.codec_context.height, stream.codec_context.width = images[0].shape[:2]
        stream.codec_context.pix_fmt = pix_fmt
        for name, value in colour.items():
            setattr(stream.codec_context, name, value)
        if turn:
            stream.set_display_rotation(turn)
        for index, image in enumerate(images):
            frame = av.VideoFrame.from_ndarray(image, "bgr24")
            frame = frame.reformat(format=pix_fmt, **{f"dst_{k}": v for k, v in colour.items()})
            frame.pts = pts[index] if pts else index
            container.mux(stream.encode(frame))
        container.mux(stream.encode())
    return path


def read_video(path):
    with av.open(str(path)) as container:
        return [frame.to_ndarray(format="bgr24") for frame in container.decode(video=0)]


def read_records(path):
    return [json.loads(line) for line in Path(path).read_text().splitlines()]


def detections(xyxy, scores=None, class_ids=None, names=("car", "bus")):
    xyxy = np.array(xyxy, np.float32).reshape(-1, 4)
    scores = np.array([0.9] * len(xyxy) if scores is None else scores, np.float32)
    return Detections(xyxy, scores, np.array(class_ids or [0] * len(xyxy), int), names)


def share_found(truth_xyxy, found_xyxy, iou=0.5):
    """The share of true boxes that some found box overlaps."""
    truth, found = truth_xyxy[:, None], found_xyxy[None]
    low, high = np.maximum(truth, found)[..., :2], np.minimum(truth, found)[..., 2:]
    shared = (high - low).clip(0).prod(2)
    areas = sum((box[..., 2:] - box[..., :2]).prod(2) for box in (truth, found))
    return (shared / (areas - shared) >= iou).any(1).mean()
