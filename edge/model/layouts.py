"""The ways in which other tools lay out their outputs, and how to tell them apart.

Shapes alone are ambiguous, so each layout judges what a graph really gave for one image.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from edge.model.decoding import YOLOX_STRIDES, Decoder
from edge.model.pixels import IMAGENET, Pixels

ANY_NUMBER = 0
"""Of classes, where the outputs do not show it."""
STRIDES = (4, 8, 16, 32, 64)
PYRAMIDS = [STRIDES[low:high] for low in range(4) for high in range(low + 2, 6)]
LARGEST_GAIN_ON_LEVELS = 0.3
"""First filters made for levels up to 255 are some sixty times weaker than for normalised ones."""


@dataclass(frozen=True)
class Sample:
    """What a graph gave for one image."""

    outputs: Sequence[np.ndarray]
    size_wh: tuple[int, int]
    stem_gain: float
    """The median length of the first convolution's filters."""

    @property
    def table(self) -> np.ndarray:
        """The first output, if it has rows and columns."""
        first = self.outputs[0]
        return first[0] if first.ndim == 3 and first.dtype == np.float32 else np.empty((0, 0))

    def cells(self, strides: Sequence[int]) -> int:
        width, height = self.size_wh
        return sum(-(-width // stride) * -(-height // stride) for stride in strides)

    def is_dense(self, table: np.ndarray, anchors: Sequence[int]) -> bool:
        """Whether it has so many rows for each cell of a pyramid, with boxes in pixels."""
        counts = {count * self.cells(strides) for count in anchors for strides in PYRAMIDS}
        return len(table) in counts and _scored(table) and table[:, 0].max() > self.size_wh[0] / 2


@dataclass(frozen=True)
class Layout:
    classes: Callable[[Sample], int | None]
    """How many classes the sample has, or None if it cannot be of this layout."""
    decode: Callable[..., Sequence[str]]
    pixels: Pixels = Pixels()  # noqa: RUF009 (it is frozen)
    tensors: int = 1
    """How many outputs it reads."""
    needs_suppression: bool = True
    stretches: bool = False
    stride: int = 32
    likely: Callable[[Sample], bool] = lambda _: True
    """Whether to consider it without being told to."""


def in_unit_range(values: np.ndarray) -> bool:
    return bool(((values > -1e-4) & (values < 1 + 1e-4)).all())


def _scored(table: np.ndarray) -> bool:
    return table.shape[1] > 4 and in_unit_range(table[:, 4:])


def _lists(table: np.ndarray) -> bool:
    """Whether each row is a box, a score and a class number."""
    return table.shape[1] == 6 and in_unit_range(table[:, 4]) and not (table[:, 5] % 1).any()


def _in_shares(table: np.ndarray) -> bool:
    return in_unit_range(table[:, :4]) and bool(table[:, :4].any())


def _dense(anchors: Sequence[int], before: int, turned: bool = False) -> Callable:
    def classes(sample: Sample) -> int | None:
        table = sample.table.T if turned else sample.table
        fits = sample.is_dense(table, anchors) and table.shape[1] > before
        return table.shape[1] - before if fits else None

    return classes


def _on_a_grid(sample: Sample) -> int | None:
    table = sample.table
    fits = len(table) == sample.cells(YOLOX_STRIDES) and table.shape[1] > 5 and _scored(table)
    raw = fits and not sample.is_dense(table, [1]) and not _in_shares(table)
    return table.shape[1] - 5 if raw else None


def _listed(shares: bool) -> Callable:
    return lambda s: ANY_NUMBER if _lists(s.table) and _in_shares(s.table) == shares else None


def _queries_in_one(sample: Sample) -> int | None:
    table = sample.table
    fits = _scored(table) and _in_shares(table) and not _lists(table)
    return table.shape[1] - 4 if fits else None


def _queries(spare: int) -> Callable:
    def classes(sample: Sample) -> int | None:
        if len(sample.outputs) < 2 or not sample.table.size:
            return None
        logits, boxes = sample.outputs[:2]
        fits = boxes.shape == (*logits.shape[:2], 4) and in_unit_range(boxes)
        return logits.shape[2] - spare if fits and not in_unit_range(logits) else None

    return classes


def _image(sample: Sample) -> int | None:
    shape, (width, height) = sample.outputs[0].shape, sample.size_wh
    scale = shape[-1] // width if shape else 0
    return ANY_NUMBER if shape == (1, 3, height * scale, width * scale) else None


def _may_be_normalised(sample: Sample) -> bool:
    return sample.stem_gain > LARGEST_GAIN_ON_LEVELS


_LEVELS = Pixels(rgb=False, white=255)
_YOLOX = Layout(_on_a_grid, Decoder.on_a_grid, _LEVELS)
_RT_DETR = Layout(_listed(True), Decoder.listed_in_shares, needs_suppression=False, stretches=True)
_DETR = Layout(_queries(1), Decoder.softmax_queries, IMAGENET, 2, needs_suppression=False, stride=1)
_SIGMOID_DETR = replace(_DETR, classes=_queries(0), decode=Decoder.sigmoid_queries)

LAYOUTS = {
    "yolov5": Layout(_dense([2, 3, 4], 5), Decoder.with_objectness),
    "yolov8": Layout(_dense([1, 3], 4, turned=True), Decoder.classes_in_rows),
    "yolov8-transposed": Layout(_dense([1], 4), Decoder.classes_in_columns),
    "end-to-end": Layout(_listed(False), Decoder.listed, needs_suppression=False),
    "yolox": _YOLOX,
    "yolox-legacy": replace(_YOLOX, pixels=IMAGENET, likely=_may_be_normalised),
    "yolox-decoded": Layout(_dense([1], 5), Decoder.with_objectness, _LEVELS),
    "rt-detr-listed": _RT_DETR,
    "rt-detr-scored": replace(_RT_DETR, classes=_queries_in_one, decode=Decoder.classes_in_shares),
    "detr": _DETR,
    "deformable-detr": _SIGMOID_DETR,
    "rt-detr": replace(_SIGMOID_DETR, pixels=Pixels(), stretches=True, stride=32),
    "image": Layout(_image, Decoder.image, needs_suppression=False),
}
