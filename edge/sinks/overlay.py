"""Boxes and labels, drawn on BGR or straight on YUV."""

from collections.abc import Iterator, Sequence
from functools import lru_cache
from typing import NamedTuple

import cv2
import numpy as np

from edge.detections import Detections
from edge.pipeline.geometry import Size, size_of
from edge.sinks.layout import Room

# All light, so that black text reads on each.
COLOURS_BGR = (
    (110, 110, 255), (60, 175, 255), (255, 150, 255), (90, 240, 90), (255, 225, 70),
    (60, 240, 255), (255, 165, 140), (200, 255, 170), (190, 140, 255), (245, 245, 245),
)  # fmt: skip
_BGR_TO_YUV = np.array([[0.062, 0.614, 0.183], [0.439, -0.339, -0.101], [-0.04, -0.399, 0.439]])
COLOURS_YUV = np.rint(COLOURS_BGR @ _BGR_TO_YUV.T + (16, 128, 128)).astype(int).tolist()
FONT = cv2.FONT_HERSHEY_SIMPLEX


class Mark(NamedTuple):
    colour: int
    xyxy: list[int]
    thickness_px: int = 0
    """Of an outline, which lies inside `xyxy`."""
    shade: np.ndarray | None = None
    """Of a label: 255 for its background, 0 for its text."""


def draw_bgr(image: np.ndarray, detections: Detections, source_wh: Size) -> None:
    for mark in marks(detections, source_wh, size_of(image)):
        _paint(image, mark, COLOURS_BGR[mark.colour])


def draw_yuv420(planes: Sequence[np.ndarray], detections: Detections, source_wh: Size) -> None:
    for mark in marks(detections, source_wh, size_of(planes[0])):
        y, u, v = COLOURS_YUV[mark.colour]
        _paint(planes[0], mark, (y,))
        halved = Mark(mark.colour, [x // 2 for x in mark.xyxy], -(-mark.thickness_px // 2))
        _paint(planes[1], halved, (u,))
        _paint(planes[2], halved, (v,))


def marks(detections: Detections, source_wh: Size, size_wh: Size) -> Iterator[Mark]:
    """Outlines just outside each object, a legend, and the labels that there is room for."""
    thickness_px = 2 * max(1, round(max(size_wh) / 2000)) if max(size_wh) > 800 else 1
    text_px = max(11, round(max(size_wh) / 130))
    scaled = detections.xyxy * np.tile(np.divide(size_wh, source_wh), 2)
    grown = np.rint(scaled + thickness_px * np.array([-1, -1, 1, 1]))
    boxes = np.clip(grown, 0, size_wh * 2).astype(int).tolist()
    colours = (detections.class_ids % len(COLOURS_BGR)).tolist()
    for colour, box in zip(colours, boxes, strict=True):
        yield Mark(colour, box, thickness_px)

    room = Room(size_wh, boxes)
    class_ids, counts = np.unique(detections.class_ids, return_counts=True)
    legend = [
        _shade(f"{count} {detections.class_names[class_id]}", text_px)
        for class_id, count in zip(class_ids, counts, strict=True)
    ]
    if legend and (at := room.corner((max(s.shape[1] for s in legend), sum(map(len, legend))))):
        for row, (class_id, shade) in enumerate(zip(class_ids, legend, strict=True)):
            yield _label(class_id % len(COLOURS_BGR), (at[0], at[1] + row * len(shade)), shade)
    tracks = [0] * len(boxes) if detections.track_ids is None else detections.track_ids.tolist()
    for colour, box, label, score, track in zip(
        colours, boxes, detections.labels, detections.scores.tolist(), tracks, strict=True
    ):
        shade = _shade(f"{label} ({track})" if track else f"{label} {score:.0%}", text_px)
        if at := room.beside(box, size_of(shade)):
            yield _label(colour, at, shade)


def _label(colour: int, at: tuple[int, int], shade: np.ndarray) -> Mark:
    return Mark(colour, [*at, at[0] + shade.shape[1], at[1] + shade.shape[0]], shade=shade)


@lru_cache(maxsize=2048)
def _shade(text: str, text_px: int) -> np.ndarray:
    weight = max(1, text_px // 12)
    scale = 0.8 * text_px / cv2.getTextSize("H", FONT, 1, 1)[0][1]
    width = cv2.getTextSize(text, FONT, scale, weight)[0][0]
    shade = np.full((round(1.35 * text_px), width + 4), 255, np.uint8)
    return cv2.putText(shade, text, (2, text_px), FONT, scale, (0,), weight, cv2.LINE_AA)


def _paint(plane: np.ndarray, mark: Mark, colour: tuple[int, ...]) -> None:
    left, top, right, bottom = mark.xyxy
    if mark.thickness_px:
        for inset in range(mark.thickness_px):  # OpenCV's own thick lines have round corners.
            corners = (left + inset, top + inset), (right - 1 - inset, bottom - 1 - inset)
            cv2.rectangle(plane, *corners, colour, 1, cv2.LINE_4)
    elif mark.shade is None:
        plane[top:bottom, left:right] = colour[0]
    else:
        channels = [cv2.convertScaleAbs(mark.shade, alpha=level / 255) for level in colour]
        plane[top:bottom, left:right] = cv2.merge(channels)
