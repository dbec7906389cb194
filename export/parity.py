"""The check that a file computes what its original does."""

from collections.abc import Sequence

import numpy as np
from onnx import ModelProto

from edge.backends.onnxrt.runner import OnnxRuntimeRunner
from edge.errors import AccuracyError
from edge.pipeline.geometry import Size, padded_to, resize
from edge.sources.demo.flight import DemoFlight
from export.request import Conversion

BOX, SCORE, LEVEL = "box, in pixels", "score", "grey level"
TOLERANCES = {BOX: 0.25, SCORE: 0.005, LEVEL: 1.0}
"""Room for weights stored in 16 bits and for rounding to 8 bits; none for a mistake."""
CHECKED_WH = {True: ((640, 384), (288, 416)), False: ((160, 96), (75, 121))}
"""Landscape and portrait sizes, for detectors and for enhancers."""


def sample_images() -> list[np.ndarray]:
    flight = DemoFlight()
    return [flight.render(0), flight.render(4)]


def checked_sizes(detects: bool, stride: int) -> list[Size]:
    return [padded_to(size_wh, stride) for size_wh in CHECKED_WH[detects]]


def box_spans(xyxy: np.ndarray) -> np.ndarray:
    """What to divide by: a large box moves further for the same rounding, and it matters less."""
    return np.maximum(1, (xyxy[..., 2:] - xyxy[..., :2]).max(-1, keepdims=True) / 16)


def check_parity(
    graph: ModelProto, conversion: Conversion, images: Sequence[np.ndarray]
) -> dict[str, float]:
    """The largest differences of `graph`, which is the conversion as it was written."""
    runner, worst = OnnxRuntimeRunner(graph), dict[str, float]()
    batch = 2 if conversion.description and conversion.description.batches else 1
    for size_wh in conversion.sizes_wh:
        pixels = np.stack([resize(image, size_wh) for image in images])
        for start in range(0, len(pixels), batch):
            for what, got, expected in conversion.compare(runner, pixels[start : start + batch]):
                same_shape = got.shape == expected.shape
                gap = float(np.abs(got - expected).max(initial=0)) if same_shape else np.inf
                if not gap <= TOLERANCES[what]:  # Written so that NaN fails too.
                    raise AccuracyError(
                        f"At {size_wh[0]}x{size_wh[1]} the file differs from the original by "
                        f"{gap:.3g} in {what} (limit {TOLERANCES[what]}), so nothing was written. "
                        "Check that the checkpoint's weights are finite, and try without --half."
                    )
                worst[what] = max(gap, worst.get(what, 0))
        batch = 1  # Once shows that a batch works.
    return worst
