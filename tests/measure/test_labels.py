import json

import cv2
import numpy as np
import pytest

from edge.errors import InputError
from edge.measure.labels import IGNORED, load_labels

COCO = {
    "images": [{"id": 7, "file_name": "a.jpg"}],
    "categories": [{"id": 90, "name": "car"}, {"id": 3, "name": "bus"}],
    "annotations": [{"image_id": 7, "category_id": 90, "bbox": [20, 10, 40, 30]}],
}


def data_set(root, files):
    (root / "images").mkdir()
    cv2.imwrite(str(root / "images/a.jpg"), np.zeros((100, 200, 3), np.uint8))
    for name, text in files.items():
        (root / name).parent.mkdir(exist_ok=True)
        (root / name).write_bytes(text.encode())
    return root / "a.json" if "a.json" in files else root


@pytest.mark.parametrize(
    "files",
    [
        {"annotations/a.txt": "20,10,40,30,1,4,0,0\n"},
        {"annotations/a.txt": "\ufeff\r\n20, 10,40,30,1,4,0,0,\r\n\r\n"},
        {"labels/a.txt": "1 0.2 0.25 0.2 0.3", "classes.txt": "\ufeffbus\r\ncar \r\n\r\n"},
        {"annotations/a.txt": '"20";"10";40;30;1;4;0;0\r'},
        {
            "labels/a.txt": "\ufeff\r\n1.0\t2e-1, .25  0.2 0.3,\r\n",
            "labels/classes.txt": "bus,\ncar,",
        },
        {"a.json": json.dumps(COCO)},
        {"a.json": "\ufeff" + json.dumps(COCO, indent=2).replace("\n", "\r\n")},
        {"a.json": json.dumps(COCO).replace('"id": 7', '"id": "7"').replace("car", " car ")},
        {"a.json": json.dumps(COCO).replace("a.jpg", "images\\\\a.jpg")},
    ],
)
def test_every_format_gives_the_same_box(tmp_path, files):
    labelled = load_labels(data_set(tmp_path, files))
    (image,) = labelled.images
    np.testing.assert_allclose(image.xyxy_px((200, 100)), [[20, 10, 60, 40]], atol=1e-4)
    assert labelled.class_names[image.class_ids[0]] == "car"


@pytest.mark.parametrize("name", ["labels/a.txt", "annotations/a.txt"])
@pytest.mark.parametrize("text", ["", "\ufeff\r\n \r\n"])
def test_an_empty_label_file_is_an_image_without_objects(tmp_path, name, text):
    (image,) = load_labels(data_set(tmp_path, {name: text})).images
    assert image.xyxy_px((200, 100)).shape == (0, 4) and not len(image.class_ids)


def test_visdrone_regions_and_others_are_ignored(tmp_path):
    files = {"annotations/a.txt": "1,1,9,9,0,0,0,0\n1,1,9,9,1,11,0,0\n1,1,9,9,0,4,0,0"}
    assert load_labels(data_set(tmp_path, files)).images[0].class_ids.tolist() == [IGNORED] * 3


@pytest.mark.parametrize(
    ("files", "words"),
    [
        ({}, "not a labelled data set"),
        ({"annotations/a.txt": "\n1,2,three"}, "a.txt, line 2"),
        ({"annotations/b.txt": ""}, "a.txt is missing"),
        ({"labels/a.txt": "0 40 25 40 30"}, "fractions"),
        ({"labels/a.txt": "0 nan 0.2 0.2 0.2"}, "line 1"),
        ({"labels/a.txt": "2 0.2 0.2 0.2 0.2", "classes.txt": "car"}, "no name"),
        ({"labels/a.txt": "0.5 0.2 0.2 0.2 0.2"}, "no name"),
        ({"a.json": "[]"}, "not a COCO"),
        ({"a.json": json.dumps(COCO).replace("20", "null")}, "4 numbers"),
        ({"a.json": json.dumps(COCO).replace('"car"', "null")}, "named categories"),
    ],
)
def test_bad_labels_are_named(tmp_path, files, words):
    with pytest.raises(InputError, match=words):
        load_labels(data_set(tmp_path, files))
