"""Writing to several sinks at once, each on its own thread."""

from collections import deque
from collections.abc import Callable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextlib import ExitStack
from functools import partial

import av

from edge.errors import EdgeError, OutputError
from edge.health import Health, cause_of
from edge.pipeline.result import Result
from edge.sinks.base import STUCK_AFTER_S, Sink, named_failure, stuck_failure

BACKLOG_FRAMES = 4
LIVE_BACKLOG_FRAMES = 60
"""Enough to ride out the pauses of an SD card."""


class FanOut:
    """From a file, a slow sink slows the writer down, and a sink's failure is raised.

    A camera cannot wait, nor be read again. With `live`, a sink that is far behind misses frames,
    and one that fails is reported and left out. `failures` says what went wrong without a raise.
    """

    def __init__(
        self,
        sinks: Sequence[Sink],
        live: bool = False,
        others: Sequence[Health] = (),
        stopping: Callable[[], object] = bool,
    ) -> None:
        """Only a camera's run, or one that is `stopping`, gives up on a sink that is stuck."""
        self._sinks, self._live, self._stopping = sinks, live, stopping
        self.everything = [*others, *(sink.health for sink in sinks)]
        self._threads: dict[Sink, ThreadPoolExecutor] = {}
        self._pending: dict[Sink, deque[Future[object]]] = {sink: deque() for sink in sinks}
        self._behind: set[Sink] = set()
        self.failures: dict[Sink, OutputError] = {}

    def write(self, result: Result) -> None:
        for sink, thread in list(self._threads.items()):
            pending = self._pending[sink]
            if not self._live and not self._wait_for(sink, BACKLOG_FRAMES - 1):
                continue
            while pending and pending[0].done():
                pending.popleft().result()
            if len(pending) >= LIVE_BACKLOG_FRAMES:
                self._behind.add(sink)
                sink.health.dropped += 1
                sink.health.fail("it is too slow", "Leaving frames out")
                continue
            if sink in self._behind and not pending and sink not in self.failures:
                self._behind.remove(sink)
                sink.health.recover()
            pending.append(thread.submit(self._write, sink, result))

    def __enter__(self) -> "FanOut":
        with ExitStack() as undo:
            undo.push(self)
            for sink in self._sinks:
                sink.open(self.everything)
                self._threads[sink] = ThreadPoolExecutor(1, "uav-edge-write")
            undo.pop_all()
        return self

    def __exit__(self, *_: object) -> None:
        # Side by side, so that every file is finished, whichever sink fails or dawdles.
        closes: dict[Sink, Future[object]] = {
            sink: thread.submit(self._attempt, sink, sink.close)
            for sink, thread in self._threads.items()
        }
        finished = [sink for sink in closes if self._wait_for(sink, 0)]
        for sink in finished:
            self._threads[sink].shutdown()
        for sink in finished:
            for job in (*self._pending[sink], closes[sink]):
                job.result()

    def _wait_for(self, sink: Sink, left: int) -> bool:
        """Until only so many of its writes are left. False if it was given up."""
        for job in list(self._pending[sink])[: -left or None]:
            while not wait([job], STUCK_AFTER_S).done:
                if self._live or self._stopping():
                    self.failures[sink] = stuck_failure(sink.target)
                    self._threads.pop(sink).shutdown(wait=False)
                    return False
        return True

    def _write(self, sink: Sink, result: Result) -> None:
        if sink in self.failures:
            sink.health.dropped += 1
            return
        if failure := self._attempt(sink, partial(sink.write, result)):
            if not self._live:
                raise failure
            sink.health.fail(cause_of(failure.__cause__ or failure), "Going on without it")

    def _attempt(self, sink: Sink, action: Callable[[], None]) -> OutputError | None:
        try:
            action()
        except Exception as error:
            if not self._live and not isinstance(error, EdgeError | OSError | av.FFmpegError):
                raise
            return self.failures.setdefault(sink, named_failure(sink.target, error))
        return None
