"""On a camera, an error in the work on one frame costs that frame, and not the flight."""

import itertools
from collections.abc import Callable
from typing import TypeVar

from edge.health import Health, cause_of

Item = TypeVar("Item")
Done = TypeVar("Done")
MAX_FAILURES_IN_A_ROW = 30
"""Beyond this the fault has come to stay, and only a restart can help."""


def forgiving(step: Callable[[Item], Done], health: Health) -> Callable[[Item], Done | None]:
    """`step`, but a failure is reported and gives None. Any thread may call it."""
    failures, failing = itertools.count(1), False

    def attempt(item: Item) -> Done | None:
        nonlocal failures, failing
        try:
            done = step(item)
        except Exception as error:
            if next(failures) > MAX_FAILURES_IN_A_ROW:
                raise
            failing = True
            health.dropped += 1
            health.fail(cause_of(error), "Going on with the next frame")
            return None
        if failing:
            failures, failing = itertools.count(1), False
            health.recover()
        return done

    return attempt
