"""What every sink does."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from functools import cached_property

from edge.errors import OutputError
from edge.health import Health, cause_of
from edge.pipeline.result import Result

SYNC_EVERY_S = 1.0
STUCK_AFTER_S = 10.0
"""At the end of a flight, an output that takes nothing for this long is given up."""


class Sink(ABC):
    """Touches no file until its first result, so that a run that cannot start leaves no trace."""

    target: str
    """Safe to show: it holds no password."""

    @cached_property
    def health(self) -> Health:
        return Health(self.target)

    def open(self, everything: Sequence[Health]) -> None:  # noqa: B027
        """Start, with a view of how the source and all the sinks are doing."""

    @abstractmethod
    def write(self, result: Result) -> None: ...

    def close(self) -> None:  # noqa: B027
        """Finish what was written."""


def named_failure(target: str, error: Exception) -> OutputError:
    if isinstance(error, OutputError):
        return error
    gone = isinstance(error, BrokenPipeError)
    remedy = "The program that read it has ended" if gone else "Check its space and permissions"
    failure = OutputError(f"Writing to {target} failed: {cause_of(error)}. {remedy}.")
    failure.__cause__ = error
    return failure


def stuck_failure(target: str) -> OutputError:
    return OutputError(
        f"{target} took nothing for {STUCK_AFTER_S:.0f} s, and was left unfinished. "
        "Check its disk, or the program that reads it."
    )
