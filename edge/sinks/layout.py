"""Finding room for labels, where they cover no object and no other label."""

CELL_PX = 4


class Room:
    """A coarse map of what is already taken in a picture."""

    def __init__(self, size_wh: tuple[int, int], boxes_xyxy: list[list[int]]) -> None:
        self._width, self._height = size_wh
        # A bit for each cell, since NumPy takes longer to start than so few cells take.
        self._rows = [0] * (self._height // CELL_PX + 1)
        for left, top, right, bottom in boxes_xyxy:
            # A label may lie inside a large box, such as a bus, but never on a small one.
            if min(right - left, bottom - top) < min(size_wh) / 4:
                self._fill(*_cells(left, top, right - left, bottom - top))

    def beside(self, box_xyxy: list[int], size_wh: tuple[int, int]) -> tuple[int, int] | None:
        """Take a free place that touches the box, and give its top left corner."""
        (left, top, right, bottom), (width, height) = box_xyxy, size_wh
        # Whole cells, or the box's own cells would count as in the way.
        above, before = top // CELL_PX * CELL_PX - height, left // CELL_PX * CELL_PX - width
        below, after = -(-bottom // CELL_PX) * CELL_PX, -(-right // CELL_PX) * CELL_PX
        flush = max(0, min(left, self._width - width))
        places = (flush, above), (flush, below), (after, top), (before, top), (left, top)
        return self._take(places, size_wh)

    def corner(self, size_wh: tuple[int, int]) -> tuple[int, int] | None:
        right, bottom = self._width - size_wh[0], self._height - size_wh[1]
        return self._take(((0, 0), (right, 0), (right, bottom), (0, bottom)), size_wh)

    def _take(
        self, places: tuple[tuple[int, int], ...], size_wh: tuple[int, int]
    ) -> tuple[int, int] | None:
        width, height = size_wh
        for x, y in places:
            if 0 <= x <= self._width - width and 0 <= y <= self._height - height:
                rows, columns = _cells(x, y, width, height)
                if not any(map(columns.__and__, self._rows[rows])):
                    self._fill(rows, columns)
                    return x, y
        return None

    def _fill(self, rows: slice, columns: int) -> None:
        self._rows[rows] = [row | columns for row in self._rows[rows]]


def _cells(x: int, y: int, width: int, height: int) -> tuple[slice, int]:
    """The rows that an area touches, and its columns as bits."""
    columns = (1 << -(-(x + width) // CELL_PX)) - (1 << x // CELL_PX)
    return slice(y // CELL_PX, -(-(y + height) // CELL_PX)), columns
