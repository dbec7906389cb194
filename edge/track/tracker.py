"""Following objects from frame to frame.

Each track is a Kalman filter of its centre at constant velocity, with all noise in proportion to
its size. Boxes are matched by their distance under that filter and never by overlap, which tiny
or fast boxes lack. Confident boxes are matched first; weak ones only keep a track alive.
"""

import cv2
import numpy as np

from edge.detections import Detections
from edge.pipeline.geometry import Size
from edge.track.pairing import Pairs, best_pairs, within_reach

MAX_LOST_S = 2.0
MAX_UNCONFIRMED_S = 0.25
CONFIRMING_HITS = 2
# Standard deviations, in sizes of the object.
BOX_NOISE = 0.1
FIRST_SPEED_PER_S = 5.0
FIRST_COVARIANCES = np.array([[BOX_NOISE**2], [0], [FIRST_SPEED_PER_S**2]])
SPEED_DRIFT_PER_ROOT_S = 1.0
DRIFT_PER_ROOT_S = 0.3
UNKNOWN_SHIFT = 0.15
"""What the camera may add in a frame whose motion could not be told."""
MIN_SIZE_PX = 12
"""Smaller boxes wobble as much as one of this size."""
SIZE_NOISE = 0.25
"""Of the logarithm of a box's width or height."""
SIZE_GAIN = 0.3
GATE_SIGMAS = 4.0
MAX_REACH = 3.0
"""In sizes. However vague a lost track has become, a box further off is some other object."""
MAX_COST = 26.0
OTHER_CLASS_COST = 4.0
SAME_OBJECT_IOU = 0.6


class Boxes:
    """One column a box. Its rows are views of one array, which a single call selects from."""

    ROWS = 6

    def __init__(self, state: np.ndarray) -> None:
        self.state = state
        self.centres_px, self.log_sizes, self.cut_sides = state[:2], state[2:4], state[4:6]

    @classmethod
    def of(cls, found: Detections, size_wh: Size) -> "Boxes":
        edges = np.array(found.xyxy.T, np.float64, order="C")
        log_sizes = np.log(np.maximum(edges[2:] - edges[:2], 1))
        parts = (edges[:2] + edges[2:]) / 2, log_sizes, found.cut_sides(size_wh).T
        return cls(np.concatenate(parts))

    @property
    def areas(self) -> np.ndarray:
        return np.maximum(np.exp(self.state[2] + self.state[3]), MIN_SIZE_PX**2)


class Tracks(Boxes):
    """Ids are 0 until confirmed, and votes are each class's summed scores. Covariances are of
    place, of place with velocity, and of velocity, and are the same along both axes.
    """

    ROWS = 14

    def __init__(self, state: np.ndarray) -> None:
        super().__init__(state)
        self.velocities_px_s, self.covariances = state[6:8], state[8:11]
        self.ids, self.hits, self.seen_s, self.votes = state[11], state[12], state[13], state[14:]

    @classmethod
    def starting_at(
        cls, boxes: Boxes, found: Detections, picked: np.ndarray, time_s: float
    ) -> "Tracks":
        tracks = cls(np.zeros((cls.ROWS + len(found.class_names), len(picked))))
        tracks.state[: Boxes.ROWS] = boxes.state.take(picked, 1)
        tracks.covariances[:] = FIRST_COVARIANCES * tracks.areas
        tracks.count(found, picked, time_s)
        return tracks

    def count(self, found: Detections, picked: np.ndarray, time_s: float) -> None:
        """Each track was seen as its row of `picked`."""
        self.votes[found.class_ids[picked], np.arange(len(picked))] += found.scores[picked]
        self.hits += 1
        self.seen_s[:] = time_s


class Tracker:
    def __init__(self, conf: float) -> None:
        """Boxes that score `conf` or more may start a track."""
        self._conf, self._time_s, self._last_id = conf, 0.0, 0
        self._tracks: Tracks | None = None

    def __call__(
        self, found: Detections, time_s: float, size_wh: Size, motion: np.ndarray | None
    ) -> Detections:
        """`found` with track ids and voted classes, less the weak boxes that continue no track.

        `motion` is the homography from the previous frame to this one, if it is known.
        """
        boxes, step_s = Boxes.of(found, size_wh), max(time_s - self._time_s, 0)
        tracks = self._tracks
        if tracks is None or step_s > 2 * MAX_LOST_S:
            tracks = Tracks.starting_at(boxes, found, np.zeros(0, int), time_s)
        _predict(tracks, step_s, motion)
        # Counted to the previous frame, so that a slow source can confirm a track at all.
        patience_s = np.where(tracks.ids > 0, MAX_LOST_S, MAX_UNCONFIRMED_S)
        alive = self._time_s - tracks.seen_s <= patience_s
        # Out of view a track drifts unchecked, and would come back on some other object.
        middle_px = np.array([[size_wh[0] / 2], [size_wh[1] / 2]])
        inside = np.abs(tracks.centres_px - middle_px) < middle_px + np.exp(tracks.log_sizes)
        tracks = Tracks(tracks.state.compress(alive & inside[0] & inside[1], 1))

        strong = found.scores >= self._conf
        ours, theirs = _associate(tracks, boxes, found.class_ids, strong)
        seen = Tracks(tracks.state.take(ours, 1))
        _correct(seen, Boxes(boxes.state.take(theirs, 1)))
        seen.count(found, theirs, time_s)
        confirmed = ((seen.ids == 0) & (seen.hits >= CONFIRMING_HITS)).nonzero()[0]
        seen.ids[confirmed] = np.arange(self._last_id + 1, self._last_id + 1 + len(confirmed))
        self._last_id += len(confirmed)
        tracks.state[:, ours] = seen.state

        track_ids, class_ids = np.zeros(len(found), int), found.class_ids.copy()
        track_ids[theirs], class_ids[theirs] = seen.ids, seen.votes.argmax(0)
        matched = np.zeros(len(found), bool)
        matched[theirs] = True
        if len(new := (strong & ~matched).nonzero()[0]):
            new = new[~_repeats(found, boxes, new, matched)]
            started = Tracks.starting_at(boxes, found, new, time_s)
            tracks = Tracks(np.concatenate([tracks.state, started.state], 1))
        self._tracks, self._time_s = tracks, time_s
        kept = (strong | matched).nonzero()[0]
        xyxy, scores = found.xyxy.take(kept, 0), found.scores[kept]
        return Detections(xyxy, scores, class_ids[kept], found.class_names, track_ids[kept])


def _predict(tracks: Tracks, step_s: float, motion: np.ndarray | None) -> None:
    centres_px, velocities_px_s = tracks.centres_px, tracks.velocities_px_s
    centres_px += step_s * velocities_px_s
    if motion is not None and len(tracks.ids):
        ends = np.array([centres_px.T, (centres_px + 0.01 * velocities_px_s).T], order="C")
        now, ahead = cv2.perspectiveTransform(ends, motion)
        centres_px[:], velocities_px_s[:] = now.T, (ahead - now).T / 0.01
    (place, mixed, speed), areas = tracks.covariances, tracks.areas
    drift = DRIFT_PER_ROOT_S**2 * step_s + UNKNOWN_SHIFT**2 * (motion is None)
    speed_drift = SPEED_DRIFT_PER_ROOT_S**2 * step_s
    place += 2 * step_s * mixed + step_s**2 * speed + (drift + speed_drift * step_s**2 / 3) * areas
    mixed += step_s * speed + speed_drift * step_s / 2 * areas
    speed += speed_drift * areas


def _associate(tracks: Tracks, boxes: Boxes, class_ids: np.ndarray, strong: np.ndarray) -> Pairs:
    areas = tracks.areas
    least = BOX_NOISE**2 * areas
    variances = tracks.covariances[0] + least
    reach_px = np.sqrt(np.minimum(GATE_SIGMAS**2 * variances, MAX_REACH**2 * areas))
    ours, theirs = within_reach(tracks.centres_px, reach_px, boxes.centres_px)
    shifts_px, growths, sides = _compared(
        Boxes(tracks.state[: Boxes.ROWS].take(ours, 1)), Boxes(boxes.state.take(theirs, 1))
    )
    misfits = shifts_px**2 / variances[ours] + (sides == 0) * (growths / SIZE_NOISE) ** 2
    # Twice the negative log-likelihood. Its logarithm makes a vague track yield to a sure one.
    waiting = tracks.ids > 0
    costs = (
        misfits[0]
        + misfits[1]
        + (2 * np.log(variances / least) + OTHER_CLASS_COST * ~waiting)[ours]
        + OTHER_CLASS_COST * (tracks.votes.argmax(0)[ours] != class_ids[theirs])
    )
    strong = strong[theirs]
    first = best_pairs(ours, theirs, (MAX_COST - costs) * strong)
    waiting[first[0]] = False
    # Weak boxes are often clutter, so they must fit better.
    second = best_pairs(ours, theirs, (MAX_COST / 2 - costs) * (waiting[ours] & ~strong))
    return np.concatenate([first[0], second[0]]), np.concatenate([first[1], second[1]])


def _compared(ours: Boxes, theirs: Boxes) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """For each pair: the shift, the growth of the log size, and the sides that are cut.

    A cut box is followed by its other edge. Its centre lags, which would pass for a speed, and
    the track would stay at the frame's edge and take over each car of a row as it comes in.
    """
    sides = np.sign(ours.cut_sides + theirs.cut_sides)
    lags_px = sides * (np.exp(theirs.log_sizes) - np.exp(ours.log_sizes)) / 2
    return theirs.centres_px - ours.centres_px - lags_px, theirs.log_sizes - ours.log_sizes, sides


def _correct(tracks: Tracks, boxes: Boxes) -> None:
    place, mixed, speed = tracks.covariances
    variances = place + BOX_NOISE**2 * tracks.areas
    kept, speed_gain = 1 - place / variances, mixed / variances
    shifts_px, growths, sides = _compared(tracks, boxes)
    tracks.centres_px[:] = boxes.centres_px - kept * shifts_px
    tracks.velocities_px_s += speed_gain * shifts_px
    speed -= speed_gain * mixed
    tracks.covariances[:2] *= kept
    tracks.log_sizes += np.where(sides, 1, SIZE_GAIN) * growths
    tracks.cut_sides[:] = boxes.cut_sides


def _repeats(found: Detections, boxes: Boxes, rows: np.ndarray, matched: np.ndarray) -> np.ndarray:
    """Which of `rows` are another box's object under a second class, as suppression leaves them."""
    new = Boxes(boxes.state.take(rows, 1))
    reach_px = np.exp(np.maximum(*new.log_sizes)) / 2
    at, others = within_reach(new.centres_px, reach_px, boxes.centres_px)
    differing = found.class_ids[others] != found.class_ids[rows[at]]
    if not np.count_nonzero(differing):
        return np.zeros(len(rows), bool)
    sizes = found.xyxy[:, 2:] - found.xyxy[:, :2]
    mine, theirs = found.xyxy[rows[at]], found.xyxy[others]
    overlaps = np.minimum(mine, theirs)[:, 2:] - np.maximum(mine, theirs)[:, :2]
    shared, areas = overlaps.clip(0).prod(1), sizes.prod(1)
    same = shared > SAME_OBJECT_IOU * (areas[rows[at]] + areas[others] - shared)
    same &= differing
    # Detections come best first, so of two new boxes the earlier starts the track.
    return np.bincount(at[same & (matched[others] | (others < rows[at]))], minlength=len(rows)) > 0
