"""Going on past the images of a folder that cannot be read."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

from edge.errors import InputError

OnUnreadable = Callable[[InputError], None] | None
"""Takes the error of each such image. With None, the first is raised."""


@contextmanager
def skipping(on_unreadable: OnUnreadable) -> Iterator[None]:
    """Around the reading of one image."""
    try:
        yield
    except InputError as error:
        if not on_unreadable:
            raise
        on_unreadable(error)


class Unreadable:
    """Names each image once, however often a command comes to it."""

    def __init__(self, tell: Callable[[str], None]) -> None:
        self._tell, self.reasons = tell, set[str]()

    def __call__(self, error: InputError) -> None:
        if str(error) not in self.reasons:
            self.reasons.add(str(error))
            self._tell(f"Skipped: {error}")

    def raise_if_any(self) -> None:
        """Once the rest is done, so that the exit status says so."""
        if self.reasons:
            raise InputError(f"{len(self.reasons)} of the images could not be read.")
