"""How the picture as a whole moved between two frames."""

from collections.abc import Callable, Iterator
from functools import lru_cache

import cv2
import numpy as np

from edge.pipeline.geometry import Size, size_of

GRID = (9, 6)
"""Points followed along the long and the short side. A grid costs nothing to find."""
WINDOW_PX = (11, 11)
PYRAMID_LEVELS = 3
ITERATIONS = (cv2.TERM_CRITERIA_COUNT | cv2.TERM_CRITERIA_EPS, 8, 0.03)
MIN_AGREEING = 12
TOLERANCE_PX = 0.8
SEARCHED_TURNS_DEG = (0, 8, -8, 16, -16)
MAX_UNWARPED_TURN = 0.035
"""In radians. The flow follows windows that shift, and loses those that also turn."""


class CameraMotion:
    def __init__(self) -> None:
        self._before: np.ndarray | None = None
        self._last = np.eye(3)

    def __call__(
        self, grey: np.ndarray, size_wh: Size, told: Callable[[], np.ndarray | None] = lambda: None
    ) -> np.ndarray | None:
        """The homography from the previous frame to this one, in pixels of a `size_wh` frame.

        None if it cannot be found, as across a cut. `told` gives it by the telemetry, which is
        too coarse to prefer, but leads the way in a fast turn and stands in over water.
        """
        before, self._before = self._before, grey
        if before is None or before.shape != grey.shape:
            return None
        enlarge, shrink = _scalings(size_of(grey), size_wh)
        # A turn tends to go on, and starting from it follows one too fast to find afresh.
        found = _fit(before, grey, self._last)
        if found is None and (expected := told()) is not None:
            found = _fit(before, grey, guess := shrink @ expected @ enlarge)
            found = guess if found is None else found
        if found is None:
            fits = (_fit(before, grey, guess) for guess in _turns(size_of(grey)))
            found = next((fit for fit in fits if fit is not None), None)
        self._last = np.eye(3) if found is None else found
        return None if found is None else enlarge @ found @ shrink


@lru_cache(maxsize=4)
def _scalings(grey_wh: Size, size_wh: Size) -> tuple[np.ndarray, np.ndarray]:
    across, down = np.divide(size_wh, grey_wh)
    enlarge = np.array([[across, 0, across / 2], [0, down, down / 2], [0, 0, 1]])
    return enlarge, np.linalg.inv(enlarge)


def _turns(size_wh: Size) -> Iterator[np.ndarray]:
    for turn_deg in SEARCHED_TURNS_DEG:
        turn = cv2.getRotationMatrix2D((size_wh[0] / 2, size_wh[1] / 2), turn_deg, 1)
        yield np.vstack([turn, (0, 0, 1)])


@lru_cache(maxsize=4)
def _grid(height: int, width: int) -> np.ndarray:
    columns, rows = GRID if width >= height else GRID[::-1]
    grid = (np.indices((columns, rows)).reshape(2, -1).T + 0.5) * (width / columns, height / rows)
    # The estimator tries the first points first, so those must not lie in one line.
    return np.random.default_rng(0).permutation(grid).astype(np.float32)[:, None]


def _fit(before: np.ndarray, after: np.ndarray, guess: np.ndarray) -> np.ndarray | None:
    starts = _grid(*before.shape)
    sought = guessed = cv2.perspectiveTransform(starts, guess)
    if abs(guess[0, 1] - guess[1, 0]) / 2 > MAX_UNWARPED_TURN:
        before = cv2.warpPerspective(before, guess, size_of(after), borderMode=cv2.BORDER_REPLICATE)
    else:
        sought = starts
    ends, followed, _ = cv2.calcOpticalFlowPyrLK(
        before, after, sought, guessed.copy(), winSize=WINDOW_PX,
        maxLevel=PYRAMID_LEVELS, criteria=ITERATIONS, flags=cv2.OPTFLOW_USE_INITIAL_FLOW,
    )  # fmt: skip
    rows = followed.ravel().nonzero()[0]
    starts, ends = starts.take(rows, 0), ends.take(rows, 0)
    if len(starts) < MIN_AGREEING:
        return None
    # Not a similarity: under a tilted camera the foreground moves faster than the distance.
    found, agreeing = cv2.findHomography(starts, ends, cv2.RHO, TOLERANCE_PX, maxIters=100)
    if found is None or np.count_nonzero(agreeing) < MIN_AGREEING:
        return None
    return found if 0.5 < found[0, 0] * found[1, 1] - found[0, 1] * found[1, 0] < 2 else None
