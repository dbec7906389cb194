import shutil

import cv2
import numpy as np
import pytest

import edge
from edge.sources.demo.flight import DemoFlight
from tests.support import write_video


@pytest.fixture(scope="session")
def flight():
    return DemoFlight(hazy=False)


@pytest.fixture(scope="session")
def scene(flight):
    """A clear 1280x720 frame with about twenty vehicles."""
    image = flight.render(1)
    image.flags.writeable = False
    return image


@pytest.fixture(scope="session")
def small_frames(flight):
    return [cv2.resize(flight.render(index / 4), (320, 180)) for index in range(12)]


@pytest.fixture(scope="session")
def clip(tmp_path_factory, small_frames):
    return write_video(tmp_path_factory.mktemp("clip") / "clip.mp4", small_frames)


@pytest.fixture(scope="session")
def labelled(tmp_path_factory, flight):
    """Twelve demo frames with their true boxes, in YOLO's layout."""
    root = tmp_path_factory.mktemp("labelled")
    (root / "images").mkdir()
    (root / "labels").mkdir()
    for index in range(12):
        truth, _ = flight.truth(index / 3)
        cv2.imwrite(
            str(root / f"images/{index}.jpg"), cv2.resize(flight.render(index / 3), (640, 360))
        )
        low, high = np.split(truth.xyxy / (flight.size_wh * 2), 2, axis=1)
        rows = np.column_stack([truth.class_ids, (low + high) / 2, high - low])
        np.savetxt(root / f"labels/{index}.txt", rows, "%.6g")
    (root / "classes.txt").write_text("\n".join(truth.class_names))
    return root


@pytest.fixture
def one_damaged(here, labelled):
    """A copy of `labelled` in data/, with 3.jpg cut short."""
    shutil.copytree(labelled, "data")
    bad = here / "data/images/3.jpg"
    bad.write_bytes(bad.read_bytes()[:2000])
    return bad.parents[1].relative_to(here)


@pytest.fixture
def all_damaged(one_damaged):
    for image in one_damaged.glob("images/*"):
        image.write_bytes(b"")
    return one_damaged


@pytest.fixture(scope="session")
def pipeline():
    with edge.Pipeline(backend="onnxruntime") as opened:
        yield opened


@pytest.fixture
def here(tmp_path, monkeypatch):
    """An empty working directory."""
    monkeypatch.chdir(tmp_path)
    return tmp_path
