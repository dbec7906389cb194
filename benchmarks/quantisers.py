"""A calibrated detector beside its float self and ONNX Runtime's own `quantize_static`.

python benchmarks/quantisers.py uav-det visdrone/train/images visdrone/val
"""

import argparse
import logging
import tempfile
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np
import onnx
from onnxruntime.quantization import CalibrationDataReader, quantize_static

from calibration.frames import CalibrationFrames
from calibration.insert import as_on_gpu
from edge.backends.base import Job
from edge.backends.onnxrt.backend import lower
from edge.backends.onnxrt.runner import OnnxRuntimeRunner
from edge.cli.display import print_table
from edge.measure.detection_metrics import EVAL_CONFIDENCE
from edge.measure.evaluate import score_boxes
from edge.measure.labels import LabelledSet, load_labels
from edge.model.description import INPUT
from edge.model.file import Model, load_model
from edge.pipeline.pipeline import Pipeline
from edge.pipeline.settings import Settings
from edge.sources.stills import ImageFiles


class Reader(CalibrationDataReader):
    def __init__(self, inputs: Iterator[np.ndarray]) -> None:
        self._inputs = inputs

    def get_next(self) -> dict[str, np.ndarray] | None:
        return next(({INPUT: images} for images in self._inputs), None)


def unshared(model: onnx.ModelProto) -> onnx.ModelProto:
    """With a copy of each scalar for each reader.

    Without VNNI, ONNX Runtime cannot load a quantised constant that two nodes share.
    """
    scalars = {each.name: each for each in model.graph.initializer if not each.dims}
    for node in model.graph.node:
        for index, name in enumerate(node.input):
            if name in scalars:
                own = model.graph.initializer.add()
                own.CopyFrom(scalars[name])
                own.name = node.input[index] = f"{name}/{node.output[0]}/{index}"
    for original in scalars.values():
        model.graph.initializer.remove(original)
    return model


def graphs(model: Model, data: Path, frames: int) -> Iterator[tuple[str, onnx.ModelProto]]:
    job = Job(model, "int8", min_score=EVAL_CONFIDENCE)
    yield "FP32", lower(replace(job, precision="fp32"))
    yield "INT8, CPU rounding", lower(job)
    yield "INT8, GPU rounding", lower(replace(job, model=as_on_gpu(model)))
    pipeline = Pipeline(model, backend="onnxruntime")
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        chosen = CalibrationFrames([data], frames, *pipeline.stages, pipeline.settings.size, folder)
        onnx.save(unshared(Job(model, "fp32").graph(half=False)), folder / "float.onnx")
        for title, exact in (("defaults", []), ("float decoding", model.description.float_nodes)):
            reader = Reader(chosen.network_inputs(chosen.for_ranges))
            quantize_static(
                folder / "float.onnx", folder / "int8.onnx", reader, nodes_to_exclude=list(exact)
            )
            yield f"quantize_static, {title}", onnx.load(folder / "int8.onnx")


def figures(model: Model, graph: onnx.ModelProto, labelled: LabelledSet) -> list[float | None]:
    with Pipeline(model, backend="onnxruntime", conf=EVAL_CONFIDENCE) as pipeline:
        # Our rewrites are for our own scales, so each graph runs just as it is given.
        pipeline.backend.load = lambda job, lanes: OnnxRuntimeRunner(graph, threads=1)
        results = pipeline.stream(ImageFiles([image.path for image in labelled.images]))
        scores, _ = score_boxes(results, labelled, model.description.class_names, Settings())
    return [scores.map50, scores.map50_95, scores.small_ap50, scores.recall]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", help="A calibrated detector.")
    parser.add_argument("data", type=Path, help="The images that it was calibrated on.")
    parser.add_argument("labelled", type=Path)
    parser.add_argument("--frames", type=int, default=256)
    asked = parser.parse_args()
    logging.disable(logging.WARNING)  # quantize_static remarks on every integer tensor.
    model, labelled = load_model(asked.model), load_labels(asked.labelled)
    rows = [
        (title, *figures(model, graph, labelled))
        for title, graph in graphs(model, asked.data, asked.frames)
    ]
    print_table(("Model", "mAP50", "mAP50-95", "AP50, small", "Recall"), rows)


if __name__ == "__main__":
    main()
