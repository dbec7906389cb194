"""The other tools' side of each comparison. This runs in their own environment."""

from pathlib import Path
from typing import Any

import numpy as np
from worker import Pass

SAME = {"conf": 0.25, "iou": 0.5, "max_det": 1000, "verbose": False}


def stream(source: str, model: str, mode: str = "predict", **settings: Any) -> Pass:
    from ultralytics import YOLO

    run = getattr(YOLO(model, task="detect"), mode)
    return lambda: (len(result.boxes) for result in run(source, stream=True, **SAME | settings))


def one_at_a_time(frames: str, repeats: int, model: str) -> Pass:
    from ultralytics import YOLO

    yolo, images = YOLO(model, task="detect"), list(np.load(frames)) * repeats
    return lambda: (len(yolo.predict(image, **SAME)[0].boxes) for image in images)


def sahi(frames: str, model: str, tile_hw: list[int], overlap_px: int) -> Pass:
    from sahi import AutoDetectionModel
    from sahi.predict import get_sliced_prediction

    detector = AutoDetectionModel.from_pretrained(
        "ultralytics", model_path=model, confidence_threshold=SAME["conf"], task="detect"
    )
    detector.model.overrides |= SAME
    images = list(np.load(frames)[..., ::-1].copy())
    shares = [overlap_px / side for side in tile_hw]
    merging = {"postprocess_type": "NMS", "postprocess_match_metric": "IOU", "verbose": 0}
    return lambda: (
        len(get_sliced_prediction(x, detector, *tile_hw, *shares, **merging).object_prediction_list)
        for x in images
    )


def to_openvino(plain: str, out: str, frames: str | None) -> None:
    """As `export(format="openvino")` does it. With `frames`, INT8 with the decoding in float."""
    import nncf
    import openvino
    from ultralytics.data.augment import LetterBox
    from ultralytics.nn.backends.base import BaseBackend
    from ultralytics.utils import YAML

    model, metadata = openvino.Core().read_model(plain), BaseBackend.read_metadata(plain)
    shape = list(model.input().shape)
    if frames:
        box = LetterBox(tuple(shape[2:]))
        images = [box(image=image)[..., ::-1].transpose(2, 0, 1) for image in np.load(frames)]
        batches = (np.array(images, np.float32) / 255).reshape(-1, *shape)
        network: set[str] = set()  # The convolutions, and all that leads to one.
        for op in reversed(model.get_ordered_ops()):
            if op.get_type_name() == "Convolution" or op.friendly_name in network:
                sources = (each.get_node().friendly_name for each in op.input_values())
                network.update([op.friendly_name, *sources])
        decoding = {op.friendly_name for op in model.get_ops()} - network
        model = nncf.quantize(
            model,
            nncf.Dataset(list(batches)),
            preset=nncf.QuantizationPreset.MIXED,
            ignored_scope=nncf.IgnoredScope(names=list(decoding), validate=False),
        )
    openvino.save_model(model, Path(out, "model.xml"), compress_to_fp16=False)
    YAML.save(Path(out, "metadata.yaml"), metadata)


def to_engine(plain: str, out: str, shape_hw: list[int]) -> None:
    """An FP16 engine, by the function that `export(format="engine")` calls."""
    from ultralytics.nn.backends.base import BaseBackend
    from ultralytics.utils.export.engine import onnx2engine

    metadata = BaseBackend.read_metadata(plain)
    onnx2engine(plain, out, quantize=16, shape=(1, 3, *shape_hw), metadata=metadata)
