"""Choosing each filter's range so that its rounding errors cancel."""

import numpy as np

from calibration.ranges import scale_for

MARGINS = np.linspace(1, 1.1, 48, dtype=np.float32)
"""The ranges that are tried, as multiples of a filter's largest weight."""


def filter_limits(filters: np.ndarray, means: np.ndarray) -> np.ndarray:
    """A range for each filter, given the means of the channels that it reads, in any unit.

    Inputs are seldom centred, so rounded weights shift a whole output. Correcting the bias would
    undo that, but float shares the bias. Each range rounds differently, and some leave no shift.
    """
    count, depth = filters.shape[:2]
    by_group = means.reshape(-1, depth, 1).astype(np.float32)
    inputs = np.repeat(by_group, count // len(by_group), axis=0)
    weights = filters.reshape(count, depth, -1)
    limits, harms = MARGINS[:, None] * np.abs(weights).max((1, 2)), []
    for scale in scale_for(limits)[..., None, None]:
        errors = (np.rint(weights / scale) * scale - weights) * inputs
        harms.append(errors.sum((1, 2)) ** 2 + np.square(errors).sum((1, 2)))
    return limits[np.argmin(harms, 0), np.arange(count)]
