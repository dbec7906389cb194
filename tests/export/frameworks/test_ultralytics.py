import cv2
import numpy as np
import pytest
import torch

import edge
from edge.errors import ModelError
from edge.model.file import load_model
from export.convert import export
from tests.export.building import assert_builds
from tests.export.seeded import NAMES, alike, assert_detects, enliven, rgb_planes
from tests.support import real_data

pytestmark = pytest.mark.frameworks


def seeded(config, images, path, kind="DetectionModel", size_px=320):
    from ultralytics.nn import tasks

    torch.manual_seed(0)
    network = enliven(getattr(tasks, kind)(config, nc=3, verbose=False), rgb_planes(images))
    network.names = dict(enumerate(NAMES))
    torch.save({"model": network.half(), "train_args": {"imgsz": size_px}}, path)
    return path


def predicted(tool, image, **options):
    options = {"conf": 0.01, "iou": 1.0, "imgsz": max(image.shape), "verbose": False, **options}
    return tool.predict(image, **options)[0].boxes.data.numpy()


@pytest.mark.parametrize("name", ["yolov5n", "yolov8n", "yolo11n", "yolo26n"])
def test_a_checkpoint_detects_as_in_ultralytics_and_builds(name, aerial, stills, here):
    from ultralytics import YOLO

    export(seeded(f"{name}.yaml", aerial, here / "a.pt"), "a.onnx")
    description = load_model("a.onnx").description
    assert (description.input_wh, description.size_px) == (None, 320)
    assert description.needs_suppression
    found = assert_detects("a.onnx", aerial[0], predicted(YOLO("a.pt"), aerial[0]))
    assert list(found.class_names) == NAMES
    assert_builds(here / "a.onnx", stills)


def test_rt_detr_detects_as_in_ultralytics_and_builds(aerial, stills, here):
    from ultralytics import RTDETR

    export(seeded("rtdetr-l.yaml", aerial, here / "a.pt", "RTDETRDetectionModel"), "ours.onnx")
    rows = predicted(RTDETR("a.pt"), aerial[0])
    assert_detects("ours.onnx", aerial[0], rows)
    assert_detects(RTDETR("a.pt").export(format="onnx", simplify=False), aerial[0], rows)
    assert_builds(here / "ours.onnx", stills)


@pytest.mark.parametrize(
    ("name", "options", "layout"),
    [
        ("yolov8n", {"opset": 12, "simplify": True}, "yolov8"),
        ("yolo11n", {"dynamic": True, "opset": 20}, "yolov8"),
        ("yolov8n-p6", {"dynamic": True}, "yolov8"),
        ("yolov10n", {"nms": False}, "end-to-end"),
        ("yolo26n", {"nms": False, "dynamic": True}, "end-to-end"),
    ],
)
def test_its_own_onnx_file_runs_as_it_is_and_builds(name, options, layout, aerial, stills, here):
    from ultralytics import YOLO

    options = {"format": "onnx", "imgsz": (192, 320), "simplify": False, **options}
    theirs = YOLO(seeded(f"{name}.yaml", aerial, here / "a.pt")).export(**options)
    assert load_model(theirs).description.network == layout
    assert_detects(theirs, aerial[0], predicted(YOLO(theirs), aerial[0], imgsz=(192, 320)))
    assert_builds(here / "a.onnx", stills)


def test_a_segmenter_is_refused(aerial, here):
    with pytest.raises(ModelError, match="task 'segment'"):
        export(seeded("yolo11n-seg.yaml", aerial, here / "a.pt", "SegmentationModel"), "a.onnx")


def test_a_trained_checkpoint_finds_the_same_objects(installed, here):
    from ultralytics import YOLO

    export(installed / "yolo11n.pt", "a.onnx")
    tool, pipeline = YOLO(installed / "yolo11n.pt"), edge.Pipeline("a.onnx", conf=0.1)
    counts = []
    for file in sorted(real_data("visdrone/val/images").iterdir()):
        image = cv2.resize(cv2.imread(str(file)), (640, 384), interpolation=cv2.INTER_AREA)
        theirs, found = predicted(tool, image, conf=0.1, iou=0.5), pipeline(image).detections
        ours = np.column_stack([found.xyxy, found.scores, found.class_ids])
        counts.append((alike(ours, theirs).any(0).sum(), len(ours), len(theirs)))
    same, ours, theirs = np.sum(counts, 0)
    print(f"{same} objects are the same, of our {ours} and their {theirs}")
    assert same > 500 and same >= 0.99 * max(ours, theirs)
