"""Keeping, from a stream of frames, those that differ most from each other."""

import cv2
import numpy as np

CELLS = 6
"""Along each side of the summary of a frame."""


def signature(image: np.ndarray) -> np.ndarray:
    """Its colours, and how much detail it has where."""
    detail = cv2.convertScaleAbs(cv2.Laplacian(image[..., 1], cv2.CV_16S), alpha=2)
    planes = (cv2.resize(x, (CELLS, CELLS), interpolation=cv2.INTER_AREA) for x in (image, detail))
    return np.concatenate([plane.reshape(-1) for plane in planes]).astype(np.float32)


class Variety:
    """Once its places are full, a newcomer can only replace one of the two closest frames."""

    def __init__(self, places: int) -> None:
        self._signatures = np.zeros((places, 4 * CELLS**2), np.float32)
        self._gaps, self._nearest = np.full(places, np.inf), np.zeros(places, int)
        self._filled = 0

    def place_for(self, image: np.ndarray) -> int | None:
        """Where to keep it, or None if it adds nothing."""
        new, place = signature(image), self._filled
        if place == len(self._gaps):
            place = int(self._gaps.argmin())
            if self._gaps_to(new).min() <= self._gaps[place]:
                return None
        self._signatures[place], self._filled = new, max(self._filled, place + 1)
        kept = slice(self._filled)
        touched = (self._nearest[kept] == place) | (self._gaps_to(new) < self._gaps[kept])
        for index in {place, *np.flatnonzero(touched).tolist()}:
            gaps = self._gaps_to(self._signatures[index])
            gaps[index] = np.inf
            self._gaps[index], self._nearest[index] = gaps.min(), gaps.argmin()
        return place

    def _gaps_to(self, one: np.ndarray) -> np.ndarray:
        return np.abs(self._signatures[: self._filled] - one).sum(1)
