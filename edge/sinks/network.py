"""What sinks on a network share: they never hold up the writer, and they reconnect."""

import threading
from abc import abstractmethod
from collections.abc import Sequence
from contextlib import suppress
from typing import Generic, TypeVar

from edge.address import Address
from edge.errors import OutputError
from edge.health import TIMEOUT_S, Health, back_off_s, cause_of
from edge.mailbox import Mailbox
from edge.sinks.base import Sink

Item = TypeVar("Item")
IDLE_S = 1.0


class NetworkSink(Sink, Generic[Item]):
    """Sends on a thread of its own. When the link cannot keep up, the oldest items are dropped."""

    def __init__(self, address: Address, backlog: int) -> None:
        if not address.host:
            raise OutputError(f"{address} names no host. Write {address.scheme}://HOST:PORT.")
        self.target = str(address)
        self._waiting: Mailbox[Item] = Mailbox(backlog)
        self._thread = threading.Thread(target=self._run, name="uav-edge-send", daemon=True)
        self._offered = self._sent = False

    def open(self, everything: Sequence[Health]) -> None:
        self._thread.start()

    def offer(self, item: Item) -> None:
        self._offered = True
        self.health.dropped += self._waiting.put(item)

    @abstractmethod
    def send(self, item: Item) -> bool:
        """Connect if need be. Whether anything left. Whatever it raises leads to another try."""

    def keep_alive(self) -> None:
        """Called each second in which there is nothing to send."""

    @abstractmethod
    def hang_up(self) -> None:
        """Called at the end."""

    def after_failure(self, error: Exception) -> None:
        self.hang_up()

    def close(self) -> None:
        self._waiting.close()
        self._thread.join(2 * TIMEOUT_S)
        self.health.dropped += len(self._waiting)
        if self._offered and not self._sent:
            raise OutputError(
                f"Nothing reached {self.target}: {self.health.fault or 'no answer'}. "
                "Check the address, the login and the link."
            )

    def _run(self) -> None:
        delays_s = back_off_s()
        while not self._waiting.closed.is_set() or self._waiting:
            item = self._waiting.take(IDLE_S)
            try:
                if item is None and not self._waiting.closed.is_set():
                    self.keep_alive()
                elif item is not None and self.send(item):
                    self._sent, delays_s = True, back_off_s()
                    self.health.recover()
            except Exception as error:
                self.health.fail(cause_of(error))
                self.health.dropped += item is not None
                with suppress(Exception):  # The next try starts afresh, and tells if it cannot.
                    self.after_failure(error)
                if self._waiting.closed.wait(next(delays_s)):
                    break
        self.hang_up()
