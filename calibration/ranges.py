"""Choosing where to clip an activation, from a histogram of real frames."""

from collections.abc import Callable, Mapping

import cv2
import numpy as np

from calibration import RULE_NAMES

BINS = 2048
LEVELS = 127
KEPT_SHARE, LEAST_KEPT_SHARE = 0.99999, 0.9999
HARM_POWER = 3
"""The harm of an error is its size to this power. Squares would clip the rare large values, which
is where small objects show."""

Ranges = Mapping[str, np.ndarray | float]
"""One for each activation, and one a filter under each layer's `filters_name`."""


def filters_name(layer: str) -> str:
    return f"{layer}/filters"


def scale_for(limit: np.ndarray | float) -> np.ndarray:
    """Rounded up to an FP16 number, so that it is the same in a half-precision engine."""
    half = np.asarray(limit / LEVELS, np.float16)
    return np.nextafter(half, np.float16(np.inf)).astype(np.float32)


class Histogram:
    """Of magnitudes. It widens by doubling, so one pass is enough and memory is constant."""

    def __init__(self) -> None:
        self.counts = np.zeros(BINS)
        self.top = 2.0**-10
        self.largest = 0.0

    def add(self, sample: np.ndarray, largest: float, weight: float = 1) -> None:
        """Each magnitude in `sample` stands for `weight` values. None exceeds `largest`."""
        self.largest = max(self.largest, largest)
        while self.top <= self.largest:
            merged = self.counts.reshape(-1, 2).sum(1)
            self.counts, self.top = np.concatenate([merged, np.zeros_like(merged)]), 2 * self.top
        # Zero is exact at any scale, and ReLU makes so much of it that it would bias the choice.
        counted = cv2.calcHist([sample], [0], None, [BINS], [self.top * 1e-9, self.top])
        self.counts += weight * counted.reshape(-1)

    def limit(self, rule: str) -> float:
        if not self.counts.any():
            return self.largest or self.top
        return min(self.largest, float(RULES[rule](self)))


def _bins_holding(counts: np.ndarray, share: float) -> int:
    return int(np.searchsorted(counts.cumsum(), share * counts.sum())) + 1


def _percentile(histogram: Histogram) -> float:
    return _bins_holding(histogram.counts, KEPT_SHARE) * histogram.top / BINS


def _entropy(histogram: Histogram) -> float:
    """Where the quantised distribution diverges least from the true one (Kullback-Leibler)."""
    counts = np.trim_zeros(histogram.counts, "b")

    def divergence(end: int) -> float:
        kept, levels = counts[:end], np.arange(end) * (LEVELS + 1) // end
        true = np.append(kept[:-1], counts[end - 1 :].sum())
        used = true > 0
        spread = np.bincount(levels, kept) / np.maximum(np.bincount(levels, used), 1)
        p, q = true[used], np.maximum(spread[levels][used], 1e-3)
        return float(p @ np.log(p / p.sum() * q.sum() / q))

    # Flat areas and padding make spikes, for whose sake it would otherwise clip nearly all.
    ends = range(len(counts), _bins_holding(counts, LEAST_KEPT_SHARE) - 1, -16)
    return min(ends, key=divergence) * histogram.top / BINS


def _least_error(histogram: Histogram) -> float:
    """Where rounding and clipping together do the least harm."""
    centres = (np.arange(BINS) + 0.5) * histogram.top / BINS
    limits = histogram.largest * np.geomspace(1 / 16, 1, 96)[:, None]
    rounding = (limits / LEVELS / 2) ** HARM_POWER / (HARM_POWER + 1)
    harm = np.maximum(centres - limits, 0) ** HARM_POWER + rounding
    return limits[np.argmin(harm @ histogram.counts), 0]


RULES: dict[str, Callable[[Histogram], float]] = dict(
    zip(RULE_NAMES, (lambda h: h.largest, _percentile, _entropy, _least_error), strict=True)
)
