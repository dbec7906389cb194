"""Deciding which new tracks are objects that were found before."""

import numpy as np

from edge.geo.evidence import Evidence
from edge.track.pairing import Pairs, best_pairs, within_reach

MAX_MOVING_GAP_S = 3.0
"""After longer out of sight, a moving object cannot be told from another."""
SAME_SPOT = 0.25
"""In lengths of the object. Two that are seen at once are one only if they are this close."""
OTHER_CLASS_COST = 0.3
MAX_LENGTH_RATIO = 1.6
"""Between sightings of different classes: a car may be a van next time, but not a person."""


def same_objects(tracks: Evidence, finds: Evidence) -> Pairs:
    """Rows of tracks and of finds, one to one.

    Squared distances are summed, so that an offset common to a whole pass changes no pairing.
    """
    roaming, velocities_m_s = finds.moving, finds.velocities_m_s
    here_m, there_m = tracks.means_m, finds.means_m
    ahead_m = MAX_MOVING_GAP_S * np.abs(velocities_m_s)
    reach_m = (finds.strays_m + ahead_m + finds.radii_m + finds.last_radii_m).max(initial=0)
    reach_m = reach_m + tracks.radii_m + np.abs(tracks.first_m - here_m)
    here, there = (np.array([x.real, x.imag]) for x in (here_m, there_m))
    rows, columns = within_reach(here, reach_m, there)

    if not len(rows):
        return rows, columns
    gaps_s = tracks.first_s[rows] - finds.last_s[columns]
    moving = tracks.moving[rows] | roaming[columns]
    expected_m = finds.last_m[columns] + gaps_s * velocities_m_s[columns]
    offsets_m = np.where(moving, tracks.first_m[rows] - expected_m, here_m[rows] - there_m[columns])
    mine_m, theirs_m = tracks.lengths_m[rows], finds.lengths_m[columns]
    gates_m = np.hypot(tracks.radii_m[rows], finds.radii_m[columns])
    gates_m = np.where(gaps_s > 0, gates_m, np.minimum(gates_m, SAME_SPOT * theirs_m))
    other_class = tracks.votes.argmax(1)[rows] != finds.votes.argmax(1)[columns]
    alike = np.maximum(mine_m, theirs_m) <= MAX_LENGTH_RATIO * np.minimum(mine_m, theirs_m)
    possible = (
        (tracks.weights[rows] > 0)
        & (finds.weights[columns] > 0)
        & (alike | ~other_class)
        & (~moving | ((gaps_s > 0) & (gaps_s <= MAX_MOVING_GAP_S)))
    )
    costs = (np.abs(offsets_m) / np.maximum(gates_m, 1e-3)) ** 2 + OTHER_CLASS_COST * other_class
    return best_pairs(rows, columns, (1 - costs) * possible)
