import cv2
import numpy as np
import pytest
import torch

import edge
from edge.model.file import load_model
from export.convert import export
from tests.export.building import assert_builds
from tests.export.seeded import NAMES, assert_detects, enliven, rgb_planes
from tests.support import real_data

pytestmark = pytest.mark.frameworks
DETR = "facebook/detr-resnet-50"


@torch.no_grad()
def predicted(network, processor, image, threshold):
    inputs = processor(images=image[..., ::-1].copy(), return_tensors="pt")
    (found,) = processor.post_process_object_detection(
        network(**inputs), threshold, [image.shape[:2]]
    )
    return np.column_stack([found["boxes"], found["scores"], found["labels"]])


@pytest.fixture(scope="module")
def detr(tmp_path_factory):
    export(DETR, path := tmp_path_factory.mktemp("detr") / "detr.onnx")
    return path


def test_detr_finds_on_coco_what_transformers_finds(detr):
    from transformers import AutoImageProcessor, AutoModelForObjectDetection

    network = AutoModelForObjectDetection.from_pretrained(DETR)
    processor = AutoImageProcessor.from_pretrained(DETR)
    gaps = []
    for file in sorted(real_data("coco/images").rglob("*.jpg")):
        # At the size that its processor chooses, so that neither side resamples.
        image = cv2.imread(str(file))
        image = cv2.resize(image, processor(images=image)["pixel_values"][0].shape[:0:-1])
        rows = predicted(network, processor, image, 0.5)
        rows = rows[np.argsort(-rows[:, 4])]
        with edge.Pipeline(detr, size=max(image.shape), conf=0.5) as pipeline:
            found = pipeline(image).detections
        assert [found.class_names[i] for i in found.class_ids] == [
            network.config.id2label[int(i)] for i in rows[:, 5]
        ]
        corners = rows[:, :4].clip(0, image.shape[1::-1] * 2)
        gaps += zip(
            np.abs(found.xyxy - corners).max(1), np.abs(found.scores - rows[:, 4]), strict=True
        )
    worst_px, worst_score = np.max(gaps, 0)
    print(f"{len(gaps)} objects, within {worst_px:.2g} px and {worst_score:.2g} in score")
    assert len(gaps) > 50 and worst_px < 0.1 and worst_score < 0.001


def test_detr_builds(detr):
    assert_builds(detr, real_data("visdrone/train/images"))


@pytest.mark.parametrize("family", ["RTDetr", "ConditionalDetr"])
def test_a_folder_of_a_sigmoid_family_detects_alike_and_builds(family, aerial, stills, here):
    import transformers as library

    torch.manual_seed(0)
    settings = {"id2label": dict(enumerate(NAMES)), "decoder_layers": 2, "encoder_layers": 1}
    if family == "RTDetr":
        size = {"height": 192, "width": 320}
        settings["initializer_range"] = 0.05
    else:
        size = {"shortest_edge": 192, "longest_edge": 320}
        backbone = library.ResNetConfig(depths=[1] * 4, out_features=["stage4"])
        settings |= {"backbone_config": backbone, "init_std": 0.1}
    config = getattr(library, f"{family}Config")(**settings)
    network = enliven(library.AutoModelForObjectDetection.from_config(config), rgb_planes(aerial))
    if family == "ConditionalDetr":  # Fresh queries are so alike that they all answer the same.
        torch.nn.init.normal_(network.model.query_position_embeddings.weight, std=5)
    processor = getattr(library, f"{family}ImageProcessor")(size=size)
    for part in (network, processor):
        part.save_pretrained("folder")
    export("folder", "a.onnx")
    assert list(load_model("a.onnx").description.class_names) == NAMES
    # transformers may report a box again under a second class, which we do not.
    rows = predicted(network, processor, aerial[0], 0.01)
    assert_detects("a.onnx", aerial[0], rows, both_ways=False)
    assert_builds(here / "a.onnx", stills)
