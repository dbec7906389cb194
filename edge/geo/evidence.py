"""What is known of objects, in a form to which any further sightings can be added."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from edge.detections import Detections
from edge.geo.pose import Pose
from edge.track.table import Table


@dataclass(frozen=True)
class Moment:
    """A frame, as far as finds need to know it."""

    source: str
    frame: int
    time_s: float | None
    utc_s: float | None
    clock_s: float
    """Like `time_s`, but made up for frames that have none."""
    pose: Pose | None


def _columns(block: str, index: int | slice) -> Any:
    return property(lambda evidence: getattr(evidence, block)[:, index])


def _means(index: int) -> Any:
    return property(lambda known: known.sums[:, index] / np.maximum(known.weights, 1e-12))


@dataclass
class Evidence(Table):
    """Places are metres, north + east * 1j. They mean nothing where `weights` is 0.

    Figures that combine in the same way share an array, so that one call combines them all.
    """

    sums: np.ndarray
    peaks: np.ndarray
    first_s: np.ndarray
    first_m: np.ndarray
    last_m: np.ndarray
    last_radii_m: np.ndarray
    moments: np.ndarray
    grounds: np.ndarray
    crops: np.ndarray

    sightings = _columns("sums", 0)
    credits = _columns("sums", 1)
    """Sightings, with weak ones and those cut by the frame's edge counted in part."""
    weights = _columns("sums", 2)
    """The sum of each located sighting's inverse squared radius."""
    north_m, east_m, radii_m, lengths_m = map(_means, range(3, 7))
    """More sightings do not shrink the radius: they share most of their errors."""
    votes = _columns("sums", slice(7, None))
    scores, last_s, qualities = (_columns("peaks", index) for index in range(3))
    """Qualities are those of the crops."""

    @classmethod
    def of(
        cls,
        found: Detections,
        moment: Moment,
        credits: np.ndarray,
        measures_m: np.ndarray,
        qualities: np.ndarray,
    ) -> "Evidence":
        """One sighting each. `measures_m` is north, east, radius and length: (4, n), or NaN."""
        assert found.grounds is not None
        count, located = len(found), measures_m[2] > 0
        measures_m = np.where(located, measures_m, 0)
        sums = np.zeros((7 + len(found.class_names), count))
        sums[0], sums[1] = 1, credits
        np.divide(credits, measures_m[2] ** 2, sums[2], where=located)
        sums[3:7] = sums[2] * measures_m
        sums[7 + found.class_ids, np.arange(count)] = found.scores
        peaks, objects = np.empty((3, count)), np.empty((2, count), object)
        peaks[0], peaks[1], peaks[2], objects[0] = found.scores, moment.clock_s, qualities, moment
        places_m = measures_m[0] + 1j * measures_m[1]
        return cls(
            sums.T.copy(), peaks.T.copy(), peaks[1], places_m, places_m, measures_m[2],
            objects[0], found.grounds, objects[1],
        )  # fmt: skip

    def then(self, later: "Evidence") -> "Evidence":
        """Row by row, both together."""
        had, has = self.weights > 0, later.weights > 0
        return Evidence(
            self.sums + later.sums,
            np.maximum(self.peaks, later.peaks),
            self.first_s,
            np.where(had, self.first_m, later.first_m),
            np.where(has, later.last_m, self.last_m),
            np.where(has, later.last_radii_m, self.last_radii_m),
            later.moments,
            np.where(has | ~had, later.grounds, self.grounds),
            np.where(later.qualities > self.qualities, later.crops, self.crops),
        )

    @property
    def means_m(self) -> np.ndarray:
        return self.north_m + 1j * self.east_m

    @property
    def strays_m(self) -> np.ndarray:
        """From the mean to the latest place."""
        return np.abs(self.last_m - self.means_m)

    @property
    def moving(self) -> np.ndarray:
        return self.strays_m > np.maximum(self.last_radii_m, self.lengths_m / 2)

    @property
    def velocities_m_s(self) -> np.ndarray:
        spans_s = np.maximum(self.last_s - self.first_s, 1e-3)
        return (self.last_m - self.first_m) * (self.moving / spans_s)
