"""Reading, working and consuming at the same time, in order and in bounded memory."""

import queue
import threading
from collections.abc import Callable, Generator, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from typing import Protocol, TypeVar

Item = TypeVar("Item")
Done = TypeVar("Done")
WAKE_EVERY_S = 0.2


class Closable(Protocol):
    def close(self) -> None: ...


def overlapped(
    items: Iterator[Item], work: Callable[[Item], Done], workers: int, live: Closable | None = None
) -> Generator[Done, None, None]:
    """Like `map`. An error, in reading or in working, is raised after the results before it.

    Items that come from `live` would age in a queue, so each is taken only when a worker is free
    for it. Closing `live` must end a wait for the next.
    """
    pending: queue.SimpleQueue[Future[Done] | BaseException | None] = queue.SimpleQueue()
    room = threading.Semaphore(2 * workers + 1 if live is None else workers - 1)
    stopped = threading.Event()
    pool = ThreadPoolExecutor(workers, "uav-edge-work")

    def read() -> None:
        try:
            for item in items:
                pending.put(pool.submit(work, item))
                room.acquire()
                if stopped.is_set():
                    break
            pending.put(None)
        except BaseException as error:
            pending.put(error)

    reader = threading.Thread(target=read, name="uav-edge-read", daemon=True)
    reader.start()
    try:
        while (entry := _next_of(pending)) is not None:
            if isinstance(entry, BaseException):
                raise entry
            yield entry.result()
            room.release()
    finally:
        stopped.set()
        room.release()
        if live is not None:
            live.close()
        pool.shutdown(cancel_futures=True)
        reader.join(timeout=2)  # A caller's own iterator may block for ever.


def _next_of(pending: queue.SimpleQueue[Item]) -> Item:
    """A signal that lands on another thread wakes no wait, and a lost camera would never end it."""
    while True:
        with suppress(queue.Empty):
            return pending.get(timeout=WAKE_EVERY_S)
