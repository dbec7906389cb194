"""A camera's own stream, kept as it came, with the frames that detection had no time for."""

import itertools
import threading
from fractions import Fraction
from pathlib import Path
from typing import TypeVar

import av
import numpy as np

from edge.errors import OutputError
from edge.health import Health, cause_of
from edge.mailbox import Mailbox
from edge.sinks.base import STUCK_AFTER_S, named_failure, stuck_failure
from edge.sinks.canvas import Shot
from edge.sinks.muxing import can_start_a_file, open_file
from edge.sinks.video import GrowingVideo, VideoWriter
from edge.sources.base import Frame
from edge.sources.coded import TIME_BASE, Coded

BACKLOG_CODED, BACKLOG_UNCODED = 1024, 30


class CountsWriter(GrowingVideo):
    """A thermal camera's 16 bits, without loss."""

    def __init__(self, path: Path, overwrite: bool, rate_hz: Fraction | None) -> None:
        super().__init__(path, overwrite)
        self._rate_hz, self._pts = rate_hz, -1

    def write_counts(self, counts: np.ndarray, time_s: float) -> None:
        frame = av.VideoFrame.from_ndarray(np.ascontiguousarray(counts), "gray16le")
        frame.pts = self._pts = max(round(time_s / TIME_BASE), self._pts + 1)
        frame.time_base = TIME_BASE
        with self.appending() as file:
            if self._container is None:
                self._container = open_file(file, self._path.suffix)
                self._stream = self._container.add_stream("ffv1", self._rate_hz, {"g": "1"})
                codec = self._stream.codec_context
                codec.height, codec.width = counts.shape
                codec.pix_fmt, codec.time_base = "gray16le", TIME_BASE
            self._container.mux(self._stream.encode(frame))


Writer = TypeVar("Writer", VideoWriter, CountsWriter)


class Recording:
    """One file across reconnects. Only a stream that it cannot hold starts another, NAME-2."""

    def __init__(self, path: Path, overwrite: bool, rate_hz: Fraction | None) -> None:
        self._path, self._overwrite, self._rate_hz = path, overwrite, rate_hz
        self.health = Health(str(path))
        self.failure: OutputError | None = None
        self.written: list[str] = []
        self._waiting: Mailbox[Coded | Frame] = Mailbox(BACKLOG_CODED)
        self._thread = threading.Thread(target=self._run, name="uav-edge-record", daemon=True)
        self._kind: object = None
        self._part: VideoWriter | CountsWriter | None = None
        self._following: str | None = None
        """The codec whose frames are being kept. None until a keyframe comes."""

    def offer(self, item: Coded | Frame) -> None:
        """Never waits. When the disk is behind, the stream goes on from a later keyframe."""
        coded = isinstance(item, Coded)
        if self.failure or len(self._waiting) >= (BACKLOG_CODED if coded else BACKLOG_UNCODED):
            self._following = None
            self.health.dropped += 1
            if not self.failure:
                self.health.fail("it is too slow", "Leaving frames out")
        elif isinstance(item, Frame):
            self._waiting.put(item)
        elif item.keyframe or item.codec == self._following:
            self._following = item.codec
            self._waiting.put(item)
        else:
            self.health.dropped += bool(self.written)

    def __enter__(self) -> "Recording":
        self._thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._waiting.close()
        left = None
        while self._thread.is_alive() and left != len(self._waiting):
            left = len(self._waiting)
            self._thread.join(STUCK_AFTER_S)
        if self._thread.is_alive():
            self.failure = stuck_failure(self.health.name)
        if not (self.written or self.failure):
            self.failure = OutputError(
                f"{self._path} was not made, since no keyframe came. Have the camera send more."
            )

    def _run(self) -> None:
        try:
            try:
                while item := self._waiting.take():
                    self._write(item)
                    if not self._waiting:
                        self.health.recover()
            finally:
                if self._part:
                    self._part.close()
        except Exception as error:
            self.failure = named_failure(self.health.name, error)
            self.health.fail(cause_of(error), "Going on without it")

    def _write(self, item: Coded | Frame) -> None:
        if isinstance(item, Coded):
            if item.codec == self._kind or can_start_a_file(item):
                self._part_for(item.codec, VideoWriter).write_coded([item])
            return
        picture, time_s = item.picture, item.time_s or 0
        if picture.counts is None:
            shot = Shot(picture, time_s, picture.size_wh)
            self._part_for(picture.size_wh, VideoWriter).write_shot(shot)
        else:
            self._part_for(picture.counts.shape, CountsWriter).write_counts(picture.counts, time_s)

    def _part_for(self, kind: object, writer: type[Writer]) -> Writer:
        if kind != self._kind or not isinstance(self._part, writer):
            path, overwrite = self._path, self._overwrite
            if self._part:
                self._part.close()
                later = (path.with_stem(f"{path.stem}-{n}") for n in itertools.count(2))
                path, overwrite = next(each for each in later if not each.exists()), False
            self._kind, self._part = kind, writer(path, overwrite, self._rate_hz)
            self.written.append(str(path))
        assert isinstance(self._part, writer)
        return self._part
