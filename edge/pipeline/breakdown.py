"""Telling when a network has broken down into checkerboards, as some do on unfamiliar frames."""

import cv2
import numpy as np

from edge.graph.glue import COLUMNS, ROWS, Glue, Planes
from edge.pipeline.geometry import size_of

ROUGHNESS_GAIN, ROUGHNESS_MARGIN_LEVELS = 3, 64
"""Roughness is the mean step to the next pixel across, plus that down. No repair adds so much."""


def unless_broken(before: np.ndarray, after: np.ndarray) -> np.ndarray:
    """What a network made of a canvas, or else that canvas at the same size."""
    excess = _roughness(after) - ROUGHNESS_MARGIN_LEVELS
    broken = excess > 0 and excess > ROUGHNESS_GAIN * _roughness(before)
    return cv2.resize(before, size_of(after)) if broken else after


def _roughness(image: np.ndarray) -> float:
    pairs = (image[1:], image[:-1]), (image[:, 1:], image[:, :-1])
    return sum(cv2.norm(one, other, cv2.NORM_L1) / one.size for one, other in pairs if one.size)


def unless_broken_in_glue(glue: Glue, before: Planes, after: Planes) -> Planes:
    """The same for each canvas of a batch."""

    def roughness(x: Planes) -> Planes:
        pairs = ([glue.cut(x, a, at, x.shape[a] - 1) for at in (0, 1)] for a in (ROWS, COLUMNS))
        steps = (glue.apply("Abs", glue.apply("Sub", *pair)) for pair in pairs)
        return glue.apply("Add", *map(glue.mean, steps))

    excess = glue.apply("Sub", roughness(after), ROUGHNESS_MARGIN_LEVELS)
    broken = glue.apply("Greater", excess, glue.apply("Mul", roughness(before), ROUGHNESS_GAIN))
    return glue.apply("Where", broken, glue.resize(before, after.size_wh), after)
