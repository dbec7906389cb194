"""Parallel arrays that are selected, replaced and joined together."""

from typing import TypeVar

import numpy as np

Rows = TypeVar("Rows", bound="Table")


class Table:
    """Base of a dataclass whose fields are all arrays, one row an object."""

    def __len__(self) -> int:
        return len(next(iter(vars(self).values())))

    def __getitem__(self: Rows, rows: np.ndarray) -> Rows:
        """A copy, by numbers or by a mask."""
        rows = rows.nonzero()[0] if rows.dtype == bool else rows
        # Several times quicker than indexing, for a column of vectors.
        return type(self)(*[column.take(rows, 0) for column in vars(self).values()])

    def emptied(self: Rows) -> Rows:
        return self[np.zeros(0, int)]

    def __setitem__(self: Rows, rows: np.ndarray, other: Rows) -> None:
        for name, column in vars(self).items():
            column[rows] = getattr(other, name)

    def joined(self: Rows, other: Rows) -> Rows:
        columns = zip(vars(self).values(), vars(other).values(), strict=True)
        return type(self)(*map(np.concatenate, columns))


def look_up(keys: np.ndarray, wanted: np.ndarray) -> np.ndarray:
    """The row of each wanted key, or -1."""
    if not len(keys):
        return np.full(len(wanted), -1)
    order = keys.argsort(kind="stable")  # Quickest for keys that are nearly in order.
    rows = order.take(keys.searchsorted(wanted, sorter=order), mode="clip")
    return np.where(keys[rows] == wanted, rows, -1)
