"""Ctrl-C, SIGTERM and a lost terminal, put off until what is being written is whole."""

import signal
import threading
import time
from collections.abc import Iterable, Iterator
from contextlib import suppress
from typing import Any, TypeVar

Item = TypeVar("Item")
INSIST_AFTER_S = 5.0
"""Sooner than this, a second signal is an impatient hand, or a wrapper that passes the first on."""


def stop_signals() -> list[signal.Signals]:
    """Those that are ignored stay so, as `nohup` asks."""
    named = (each for each in signal.Signals if each.name in ("SIGINT", "SIGTERM", "SIGHUP"))
    return [each for each in named if signal.getsignal(each) != signal.SIG_IGN]


class Stop:
    """Within its block, a signal is noted in `number`, and interrupts nothing but `until`."""

    def __init__(self) -> None:
        self.number: int | None = None
        self._noted_s, self._waiting = 0.0, False

    def until(self, items: Iterable[Item]) -> Iterator[Item]:
        """Ends at a signal, even in a wait for the next item."""
        iterator = iter(items)
        with suppress(StopIteration, KeyboardInterrupt):
            while True:
                try:
                    self._waiting = True
                    if self.number:
                        return
                    item = next(iterator)
                finally:
                    self._waiting = False
                yield item

    def __enter__(self) -> "Stop":
        ours = stop_signals() if threading.current_thread() is threading.main_thread() else []
        self._before = {number: signal.signal(number, self._note) for number in ours}
        return self

    def __exit__(self, *_: object) -> None:
        for number, handler in self._before.items():
            signal.signal(number, handler)

    def _note(self, number: int, _: Any) -> None:
        if not self.number:
            self.number, self._noted_s = number, time.monotonic()
            if self._waiting:
                raise KeyboardInterrupt
        elif time.monotonic() - self._noted_s > INSIST_AFTER_S:
            signal.signal(number, signal.SIG_DFL)
            signal.raise_signal(number)
