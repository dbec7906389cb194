"""Labelled detection data sets: VisDrone, YOLO and COCO."""

import json
import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from edge.detections import from_xywh
from edge.errors import InputError
from edge.sources.images import list_images

VISDRONE_CLASSES = (
    "pedestrian", "people", "bicycle", "car", "van",
    "truck", "tricycle", "awning-tricycle", "bus", "motor",
)  # fmt: skip
IGNORED = -1
"""The class id of a region that is neither an object nor background."""


@dataclass(frozen=True, eq=False)
class LabelledImage:
    path: Path
    boxes: np.ndarray
    """(n, 4) corners: fractions of the image if `relative`, else pixels."""
    class_ids: np.ndarray
    relative: bool = False
    crowd: np.ndarray | None = None
    """COCO's mark for a box that holds many objects."""

    def xyxy_px(self, size_wh: tuple[int, int]) -> np.ndarray:
        return self.boxes * np.tile(size_wh, 2).astype(np.float32) if self.relative else self.boxes


@dataclass(frozen=True)
class LabelledSet:
    images: Sequence[LabelledImage]
    class_names: tuple[str, ...] | None
    """None for YOLO labels that come without a list of names."""


def load_labels(path: Path) -> LabelledSet:
    """Read a COCO `.json`, or a folder of `images` beside `annotations` or `labels`."""
    if not path.exists():
        raise InputError(f"{path} does not exist. Check the path of the data set.")
    if path.suffix.lower() == ".json":
        return _load_coco(path)
    if (path / "labels").is_dir():
        return _load_yolo(path / "images", path / "labels", path)
    if path.parent.name == "images" and (path.parents[1] / "labels" / path.name).is_dir():
        return _load_yolo(path, path.parents[1] / "labels" / path.name, path.parents[1])
    if any((path / "annotations").glob("*.txt")):
        return _load_visdrone(path)
    raise InputError(
        f"{path} is not a labelled data set. Give a COCO .json file, or a folder with images/ "
        "beside labels/ (YOLO) or annotations/ (VisDrone)."
    )


def read_class_names(path: Path) -> tuple[str, ...]:
    """One a line."""
    return tuple(filter(None, (line.strip().rstrip(", \t") for line in _read_lines(path))))


def _read_lines(path: Path) -> list[str]:
    try:
        return path.read_text(encoding="utf-8-sig").splitlines()
    except UnicodeDecodeError as error:
        raise InputError(f"{path} is not UTF-8 text. Save it again as UTF-8.") from error


def _read_table(path: Path, fields: str) -> np.ndarray:
    columns = len(fields.split())
    rows = []
    for number, line in enumerate(_read_lines(path), 1):
        if cells := re.findall(r'[^\s,;"]+', line):
            try:
                rows.append(np.asarray_chkfinite(cells, np.float32).reshape(columns))
            except ValueError as error:
                raise InputError(
                    f"{path}, line {number}: {line[:60]!r} should be {columns} numbers: {fields}."
                ) from error
    return np.array(rows, np.float32).reshape(-1, columns)


def _load_visdrone(root: Path) -> LabelledSet:
    images = []
    for image in list_images(root / "images"):
        file = root / "annotations" / f"{image.stem}.txt"
        if not file.exists():
            raise InputError(f"{file} is missing. Add it, empty if {image.name} shows nothing.")
        table = _read_table(file, "x y width height score category truncation occlusion")
        class_ids = table[:, 5].astype(int) - 1
        class_ids[(table[:, 4] == 0) | (class_ids < 0) | (class_ids >= len(VISDRONE_CLASSES))] = (
            IGNORED
        )
        images.append(LabelledImage(image, from_xywh(table[:, :4]), class_ids))
    return LabelledSet(images, VISDRONE_CLASSES)


def _load_yolo(image_folder: Path, label_folder: Path, root: Path) -> LabelledSet:
    lists = [file for file in (root / "classes.txt", label_folder / "classes.txt") if file.exists()]
    names = (read_class_names(lists[0]) if lists else None) or None
    images = []
    for image in list_images(image_folder):
        file = label_folder / f"{image.stem}.txt"
        # By YOLO's convention, an image without a label file shows only background.
        table = _read_table(file, "class x y width height") if file.exists() else np.zeros((0, 5))
        class_ids, centres, halves = table[:, 0].astype(int), table[:, 1:3], table[:, 3:] / 2
        if ((centres < 0) | (centres > 1) | (halves < 0) | (halves > 1)).any():
            raise InputError(f"{file}: YOLO boxes are fractions of the image. Scale them to 0..1.")
        if (class_ids != np.abs(table[:, 0])).any() or (names and (class_ids >= len(names)).any()):
            raise InputError(f"{file} has a class number with no name. Check it and classes.txt.")
        boxes = np.hstack([centres - halves, centres + halves]).astype(np.float32)
        images.append(LabelledImage(image, boxes, class_ids, relative=True))
    return LabelledSet(images, names)


def _load_coco(path: Path) -> LabelledSet:
    try:
        content = json.loads(path.read_bytes())
        categories = sorted(content["categories"], key=lambda category: category["id"])
        # Some tools write the same id as a number here and as text there.
        class_of = {str(category["id"]): index for index, category in enumerate(categories)}
        rows = defaultdict(list)
        for note in content["annotations"]:
            x, y, width, height = note["bbox"]
            row = [x, y, width, height, class_of[str(note["category_id"])], note.get("iscrowd", 0)]
            rows[str(note["image_id"])].append(row)
        files = [entry["file_name"].replace("\\", "/") for entry in content["images"]]
        folder = _coco_image_folder(path, files[0])
        images = []
        for entry, file in zip(content["images"], files, strict=True):
            table = np.asarray_chkfinite(rows[str(entry["id"])] or np.empty((0, 6)), np.float32)
            boxes, class_ids = from_xywh(table[:, :4]), table[:, 4].astype(int)
            images.append(LabelledImage(folder / file, boxes, class_ids, crowd=table[:, 5] > 0))
        return LabelledSet(images, tuple(category["name"].strip() for category in categories))
    except (ValueError, LookupError, TypeError, AttributeError, OverflowError) as error:
        raise InputError(
            f"{path} is not a COCO annotation file ({error!r}). "
            "It needs lists of images, named categories, and annotations with boxes of 4 numbers."
        ) from error


def _coco_image_folder(path: Path, first_image: str) -> Path:
    split = path.stem.rpartition("_")[2]  # annotations/instances_val2017.json describes val2017/.
    here, above = path.parent, path.resolve().parents[0].parent
    for folder in (
        here,
        here / "images",
        above / split,
        above / "images" / split,
        above / "images",
    ):
        if (folder / first_image).is_file():
            return folder
    raise InputError(f"{path} lists {first_image}, which is missing. Put it in {here / 'images'}.")
