"""Turning tracks into finds.

A track that has been seen often enough either founds a find or is linked to an earlier one. A
link is reconsidered for as long as the track is in view, because the first car to come into
view on a second pass may be nearest to its neighbour's find until that neighbour appears too.
"""

from dataclasses import dataclass

import numpy as np

from edge.detections import Detections
from edge.geo.earth import LocalPlane
from edge.geo.evidence import Evidence, Moment
from edge.geo.find import Find
from edge.geo.merging import same_objects
from edge.pipeline.geometry import Size
from edge.sources.base import Picture
from edge.track.pixels import cut_crops
from edge.track.table import Table, look_up
from edge.track.tracker import MAX_LOST_S

MAX_FINDS = 2000
"""Beyond this, the one that was seen longest ago is forgotten."""
REPORT_EVERY_S = 0.5
LINK_EVERY_S = 0.15
"""A lone find is reported at once. In a crowd, new ones are taken in batches."""
POOR_CREDIT = 0.25
BETTER_CROP = 1.25


@dataclass
class Links(Table):
    """A row for each track, beside its evidence."""

    tracks: np.ndarray
    finds: np.ndarray
    """0 for none yet."""
    settled: np.ndarray
    """If so, its sightings go straight to its find."""
    missed: np.ndarray
    """Frames since it was last seen."""
    seen_s: np.ndarray
    qualities: np.ndarray


class Register:
    def __init__(self, conf: float, min_sightings: int) -> None:
        self._conf, self._min_sightings = conf, min_sightings
        self._plane: LocalPlane | None = None
        self._links = _new_links(np.zeros(0, int))
        self._ids, self._last_id = np.zeros(0, int), 0
        self._tracks: Evidence
        self._finds: Evidence
        self._reports: dict[int, Find] = {}
        self._reported: tuple[Find, ...] = ()
        self._reported_s: float | None = None
        self._linked_s = -np.inf
        self._changed: set[int] = set()

    def __call__(
        self,
        found: Detections,
        lengths_m: np.ndarray,
        moment: Moment,
        size_wh: Size,
        picture: Picture | None,
    ) -> tuple[Find, ...]:
        """All finds so far. In a still, whose `found` has no tracks, one sighting is enough."""
        still = found.track_ids is None
        seen = self._evidence(found, lengths_m, moment, size_wh)
        if self._reported_s is None:
            self._tracks, self._finds, self._reported_s = (
                seen.emptied(),
                seen.emptied(),
                moment.clock_s,
            )
        track_ids = -1 - np.arange(len(found)) if found.track_ids is None else found.track_ids
        self._add(seen, track_ids, found.xyxy, moment.clock_s, picture)

        links = self._links
        ready = ~links.settled & (still | (self._tracks.credits >= self._min_sightings))
        due = still or moment.clock_s - self._reported_s >= REPORT_EVERY_S
        # Settled before a successor can be ready, or the two would compete for one find.
        gone = still | (links.missed >= max(self._min_sightings - 1, 1))
        waiting, founded = ready & (links.finds == 0), []
        if due or (waiting & (gone | (moment.clock_s - self._linked_s >= LINK_EVERY_S))).any():
            founded, self._linked_s = self._link(np.flatnonzero(ready)), moment.clock_s
        self._settle((gone & ~links.settled & (links.finds > 0)).nonzero()[0])
        self._report(self._changed.union(founded) if due else set(founded), found.class_names)
        if due:
            self._changed, self._reported_s = set(), moment.clock_s
            self._forget(still | (moment.clock_s - links.seen_s > 2 * MAX_LOST_S))
        return self._reported

    def _evidence(
        self, found: Detections, lengths_m: np.ndarray, moment: Moment, size_wh: Size
    ) -> Evidence:
        assert found.places is not None
        if self._plane is None and moment.pose:
            self._plane = LocalPlane(moment.pose.lat, moment.pose.lon)
        measures_m = np.zeros((4, len(found)))
        cut = np.logical_or(*found.cut_sides(size_wh).T)
        if self._plane:
            measures_m[:2], measures_m[3] = self._plane.to_metres(found.places[:, :2]).T, lengths_m
            # The middle of a cut box is not the middle of its object.
            measures_m[2] = np.sqrt(found.places[:, 2] ** 2 + (cut * lengths_m / 2) ** 2)
        left, top, right, bottom = found.xyxy.T
        poor = np.where(cut | (found.scores < self._conf), POOR_CREDIT, 1)
        qualities = poor * found.scores * np.sqrt((right - left) * (bottom - top))
        return Evidence.of(found, moment, poor, measures_m, qualities)

    def _add(
        self,
        seen: Evidence,
        track_ids: np.ndarray,
        xyxy: np.ndarray,
        clock_s: float,
        picture: Picture | None,
    ) -> None:
        """Boxes whose track id is 0 are left out."""
        known = len(self._links)
        rows = look_up(self._links.tracks, track_ids)
        if len(new := ((rows < 0) & (track_ids != 0)).nonzero()[0]):
            rows[new] = np.arange(known, known + len(new))
            self._links = self._links.joined(_new_links(track_ids[new]))
        links, boxes = self._links, track_ids.nonzero()[0]
        rows = rows[boxes]
        links.missed += 1
        links.missed[rows], links.seen_s[rows] = 0, clock_s
        qualities = seen.qualities[boxes]
        better = (qualities > BETTER_CROP * links.qualities[rows]).nonzero()[0]
        seen.qualities[:] = 0
        if len(picked := boxes[better]):
            links.qualities[rows[better]] = seen.qualities[picked] = qualities[better]
            if picture:
                seen.crops[picked] = cut_crops(picture, xyxy.take(picked, 0))

        if len(new):
            self._tracks = self._tracks.joined(seen[new])
        settled = links.settled[rows]
        if len(own := ((rows < known) & ~settled).nonzero()[0]):
            self._tracks[rows[own]] = self._tracks[rows[own]].then(seen[boxes[own]])
        if len(settled := settled.nonzero()[0]):
            self._credit(links.finds[rows[settled]], seen[boxes[settled]])
        self._changed.update(links.finds[rows].tolist())

    def _credit(self, ids: np.ndarray, evidence: Evidence) -> None:
        rows = self._ids.searchsorted(ids)
        self._finds[rows] = self._finds[rows].then(evidence)

    def _link(self, rows: np.ndarray) -> list[int]:
        """Link these tracks afresh. Gives the ids of the finds that those left over found."""
        if not len(rows):
            return []
        links = self._links
        self._changed.update(links.finds[rows].tolist())
        linked, finds = same_objects(self._tracks[rows], self._finds)
        links.finds[rows[linked]] = self._ids[finds]
        founders = rows[np.bincount(linked, minlength=len(rows)) == 0]
        if not len(founders):
            return []
        ids = self._last_id + 1 + np.arange(len(founders))
        links.finds[founders], links.settled[founders] = ids, True
        self._ids, self._last_id = np.concatenate([self._ids, ids]), int(ids[-1])
        self._finds = self._finds.joined(self._tracks[founders])
        return ids.tolist()

    def _settle(self, rows: np.ndarray) -> None:
        if len(rows):
            self._links.settled[rows] = True
            self._credit(self._links.finds[rows], self._tracks[rows])
            self._changed.update(self._links.finds[rows].tolist())

    def _report(self, changed: set[int], class_names: tuple[str, ...]) -> None:
        if changed <= {0}:
            return
        ids = np.array(sorted(changed - {0}), int)
        known = self._finds[np.searchsorted(self._ids, ids)]
        rows = look_up(np.where(self._links.settled, 0, self._links.finds), ids)
        if len(linked := np.flatnonzero(rows >= 0)):
            known[linked] = known[linked].then(self._tracks[rows[linked]])
        moving = known.moving
        places = np.full((len(ids), 3), np.nan)
        if self._plane:
            places_m = np.where(moving, known.last_m, known.means_m)
            places[:, :2] = self._plane.to_degrees(places_m.view(float).reshape(-1, 2))
            # One that is too slow to be called moving must still lie within its radius.
            still_m = np.hypot(known.radii_m, known.strays_m)
            places[:, 2] = np.where(moving, known.last_radii_m, still_m)
            places[known.weights == 0] = np.nan
        counts = known.sightings.astype(int)
        columns = ids, known.votes.argmax(1), known.scores, counts, known.moments, places
        for number, class_id, score, sightings, at, (lat, lon, radius_m), *rest in zip(
            *(column.tolist() for column in (*columns, known.grounds, moving, known.crops)),
            strict=True,
        ):
            self._reports[number] = Find(
                number, class_names[class_id], score, sightings,
                at.source, at.frame, at.time_s, at.utc_s, lat, lon, radius_m, *rest,
            )  # fmt: skip
        self._reported = tuple(self._reports.values())

    def _forget(self, ended: np.ndarray) -> None:
        self._settle(np.flatnonzero(ended & ~self._links.settled & (self._links.finds > 0)))
        self._links, self._tracks = self._links[~ended], self._tracks[~ended]
        if len(self._ids) > MAX_FINDS:
            oldest = np.argsort(self._finds.last_s, kind="stable")[: len(self._ids) - MAX_FINDS]
            needed = np.isin(self._ids[oldest], [*self._links.finds, *self._changed])
            kept = np.delete(np.arange(len(self._ids)), oldest[~needed])
            self._ids, self._finds = self._ids[kept], self._finds[kept]
            self._reports = {number: self._reports[number] for number in self._ids.tolist()}


def _new_links(track_ids: np.ndarray) -> Links:
    return Links(track_ids, *(np.zeros(len(track_ids), x) for x in (int, bool, int, float, float)))
