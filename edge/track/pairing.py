"""Pairing two sets of objects one to one."""

import lap
import numpy as np

Pairs = tuple[np.ndarray, np.ndarray]


def within_reach(points: np.ndarray, reach: np.ndarray, others: np.ndarray) -> Pairs:
    """Which of (2, n) `points` and `others` lie no further apart than `reach` on either axis."""
    order = others[0].argsort()
    along = others[0][order]
    ends = along.searchsorted(points[0] + reach, "right")
    counts = ends - along.searchsorted(points[0] - reach)
    rows = np.arange(len(reach)).repeat(counts)
    columns = order[np.arange(len(rows)) + (ends - counts.cumsum())[rows]]
    near = (np.abs(points[1][rows] - others[1][columns]) <= reach[rows]).nonzero()[0]
    return rows[near], columns[near]


def best_pairs(rows: np.ndarray, columns: np.ndarray, gains: np.ndarray) -> Pairs:
    """Of the candidate pairs, those that share no member and gain the most in all."""
    useful = (gains > 0).nonzero()[0]
    rows, columns, gains = rows[useful], columns[useful], gains[useful]
    # Most pairs have no rival, and the solver's work is cubic in what is left.
    taken = np.bincount(rows)[rows] + np.bincount(columns)[columns] == 2
    if not len(contested := (~taken).nonzero()[0]):
        return rows, columns
    (rivals, at_row), (prizes, at_column) = (_renumbered(x[contested]) for x in (rows, columns))
    costs = np.zeros((max(rivals, prizes),) * 2)
    costs[at_row, at_column] = -gains[contested]
    taken[contested] = lap.lapjv(costs, return_cost=False)[0][at_row] == at_column
    return rows[taken], columns[taken]


def _renumbered(numbers: np.ndarray) -> tuple[int, np.ndarray]:
    """How many differ, and each one's rank among those."""
    used = np.bincount(numbers).nonzero()[0]
    return len(used), used.searchsorted(numbers)
