"""Train YOLO11n for a few minutes on crops of VisDrone, so that it has real objects to find."""

import sys
import tempfile
from pathlib import Path

import cv2
import numpy as np

from edge.measure.labels import IGNORED, load_labels
from edge.pipeline.geometry import resize, scaled_to, size_of
from tests.support import real_data

FRAME_PX, CROP_PX = 640, 256


def write_crops(root):
    data, random = load_labels(real_data("visdrone/train")), np.random.default_rng(0)
    for folder in ("images", "labels"):
        (root / folder).mkdir()
    for index, labelled in enumerate(data.images[::2]):
        image = cv2.imread(str(labelled.path))
        boxes = labelled.boxes * FRAME_PX / max(image.shape)
        image = resize(image, scaled_to(size_of(image), FRAME_PX))
        corners = random.integers(0, np.subtract(size_of(image), CROP_PX - 1), (6, 1, 2))
        centres = (boxes[:, :2] + boxes[:, 2:]) / 2 - corners
        inside = ((centres > 0) & (centres < CROP_PX)).all(2) & (labelled.class_ids != IGNORED)
        best = inside.sum(1).argmax()
        (left, top), kept = corners[best, 0], inside[best]
        low, high = np.split((boxes[kept] - (left, top) * 2).clip(0, CROP_PX) / CROP_PX, 2, 1)
        rows = np.column_stack([labelled.class_ids[kept], (low + high) / 2, high - low])
        np.savetxt(root / f"labels/{index}.txt", rows, "%.6g")
        cv2.imwrite(str(root / f"images/{index}.jpg"), image[top:, left:][:CROP_PX, :CROP_PX])
    (root / "few.txt").write_text("\n".join(f"./images/{index}.jpg" for index in range(8)))
    (root / "data.yaml").write_text(f"train: images\nval: few.txt\nnames: {[*data.class_names]}")
    return root / "data.yaml"


def train(out, epochs=7):
    import torch
    from ultralytics import YOLO

    with tempfile.TemporaryDirectory() as folder:
        (tool := YOLO("yolo11n.yaml")).train(
            data=write_crops(Path(folder)), project=folder, epochs=int(epochs), imgsz=CROP_PX,
            batch=8, nbs=8, optimizer="AdamW", lr0=0.003, warmup_epochs=0.3, warmup_bias_lr=0.003,
            mosaic=0, scale=0.2, device="cpu", amp=False, plots=False, val=False, pretrained=False,
        )  # fmt: skip
        checkpoint = torch.load(tool.trainer.last, weights_only=False)
    checkpoint["train_args"]["imgsz"] = FRAME_PX  # The scale at which it saw its objects.
    torch.save(checkpoint, out)


if __name__ == "__main__":
    train(*sys.argv[1:])
