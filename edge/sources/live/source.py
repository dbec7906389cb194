"""A camera as a source: only its newest frame, and another try whenever it is lost."""

import threading
import time
from collections.abc import Callable, Iterator
from contextlib import closing
from functools import partial

from edge.device.heap import return_freed_memory
from edge.errors import InputError
from edge.health import Health, back_off_s, cause_of
from edge.mailbox import Mailbox
from edge.sources.base import Frame, Picture, Source
from edge.sources.coded import Coded
from edge.sources.live.link import FIRST_FRAME_S, Feed, Link
from edge.sources.yuv import Yuv420

WATCH_EVERY_S, TRIM_EVERY_S = 0.05, 5.0
Recorder = Callable[[Coded | Frame], None]


class LiveSource(Source):
    """It holds the camera only while it is read, and for one frame at first, to learn the size."""

    live = True

    def __init__(self, feed: Feed) -> None:
        self._feed, self.health = feed, Health(feed.name)
        self.recorder: Recorder | None = None
        """Is handed all that arrives, dropped frames included. It must never wait."""
        self._reception: Reception | None = None
        with closing(Reception(feed)) as trial:
            first = trial.newest.take(FIRST_FRAME_S)
            error = trial.error
        if isinstance(error, InputError):
            raise error
        if first is None:
            raise InputError(
                f"{feed.name} gave no picture in {FIRST_FRAME_S:.0f} s"
                f"{f' ({cause_of(error)})' if error else ''}. "
                "Check the address, and that the camera is on."
            )
        self.size_wh, self.rate_hz = first.picture.size_wh, feed.rate_hz
        self.yuv = Yuv420.of(first.picture.as_decoded())

    def frames(self) -> Iterator[Frame]:
        reception = self._reception = Reception(self._feed, self.health, self.recorder)
        with closing(reception):
            while frame := reception.newest.take():
                yield frame
        if reception.crash:
            raise reception.crash

    def close(self) -> None:
        if self._reception:
            self._reception.close()


class Reception:
    """Link after link, until it is closed. Without `health` it is a quiet trial."""

    def __init__(
        self, feed: Feed, health: Health | None = None, recorder: Recorder | None = None
    ) -> None:
        self._feed, self._health, self._recorder = feed, health, recorder
        self.newest: Mailbox[Frame] = Mailbox()
        self.error: BaseException | None = None
        self.crash: Exception | None = None
        """What ended the watching itself, unlike a link's error."""
        self._start_s: float | None = None
        self._index, self._time_s = 0, -1.0
        self._trimmed_s = time.monotonic()
        self._counting = threading.RLock()
        self._thread = threading.Thread(target=self._run, name="uav-edge-watch", daemon=True)
        self._thread.start()

    def close(self) -> None:
        self.newest.close()
        self._thread.join()

    def elapsed_s(self) -> float:
        now_s = time.monotonic()
        self._start_s = self._start_s or now_s
        return now_s - self._start_s

    def deliver(self, picture: Picture, time_s: float, arrived_s: float) -> Frame:
        utc_s = time.time() - (time.monotonic() - arrived_s)
        with self._counting:
            self._time_s = max(time_s, self._time_s + 0.001, 0)
            frame = Frame(self._index, self._feed.name, picture, self._time_s, arrived_s, utc_s)
            self._index += 1
            if self._health:
                self._health.recover()
            if self.newest.put(frame) and self._health:
                self._health.dropped += 1
        return frame

    def count_drop(self) -> None:
        with self._counting:
            self._index += 1
            if self._health:
                self._health.dropped += 1

    def record(self, item: Coded | Frame) -> None:
        if self._recorder:
            self._recorder(item)

    def _run(self) -> None:
        try:
            self._reconnect()
        except Exception as error:
            self.error = self.crash = error
        finally:
            self.newest.close()

    def _reconnect(self) -> None:
        delays_s = back_off_s()
        while True:
            link = Link(self)
            link.spawn(partial(self._feed.read, link))
            self._watch(link)
            ended = self._feed.finite and link.frames and not link.error
            if ended or self.newest.closed.is_set():
                break
            self.error = link.error or EOFError("the stream ended")
            if self._health:
                self._health.fail(cause_of(self.error))
            elif isinstance(self.error, InputError):
                break
            link.join()  # A device or a port can be opened only once.
            if link.frames:
                delays_s = back_off_s()
            if self.newest.closed.wait(next(delays_s)):
                break
        link.join()

    def _watch(self, link: Link) -> None:
        """Times out here, since a driver may block for ever, and packets may bring no picture."""
        while not link.over.wait(WATCH_EVERY_S):
            if self.newest.closed.is_set():
                link.end()
            elif time.monotonic() > link.deadline_s:
                link.end(TimeoutError("no picture comes"))
            elif time.monotonic() - self._trimmed_s > TRIM_EVERY_S:
                return_freed_memory()
                self._trimmed_s = time.monotonic()
