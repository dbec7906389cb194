"""Annotated H.264 in fragmented MP4, which plays up to the last fragment after a kill."""

from collections.abc import Iterable
from contextlib import suppress
from fractions import Fraction
from pathlib import Path

from av.container import OutputContainer

from edge.pipeline.result import Result
from edge.sinks.base import Sink
from edge.sinks.canvas import Canvas, Shot
from edge.sinks.encoding import Encoder, open_encoder
from edge.sinks.growing import GrowingFile
from edge.sinks.muxing import Muxer, open_file
from edge.sources.coded import Coded

STILLS_PER_SECOND = Fraction(2)


class GrowingVideo(GrowingFile):
    _container: OutputContainer | None = None

    def close(self) -> None:
        if self._container and self.broken:
            with suppress(Exception):  # It only repeats the fault that closed the file.
                self._container.close()
        elif self._container:
            with self.appending():
                self._container.close()
        super().close()


class VideoWriter(GrowingVideo):
    """Takes frames that are compressed already, or frames to compress, but not both."""

    def __init__(self, path: Path, overwrite: bool, rate_hz: Fraction | None) -> None:
        super().__init__(path, overwrite)
        self._rate_hz = rate_hz or STILLS_PER_SECOND
        self._encoder: Encoder | None = None
        self._muxer: Muxer | None = None

    def write_shot(self, shot: Shot) -> None:
        self._encoder = self._encoder or open_encoder(Canvas(shot.picture), shot, self._rate_hz)
        self.write_coded(self._encoder.encode(shot))

    def write_coded(self, frames: Iterable[Coded]) -> None:
        """The first must be a keyframe."""
        for coded in frames:
            with self.appending() as file:
                if self._muxer is None:
                    self._container = open_file(file, self._path.suffix)
                    self._muxer = Muxer(self._container, coded, self._rate_hz)
                self._muxer.write(coded)

    def close(self) -> None:
        try:
            last = self._encoder.finish() if self._encoder else []
            if not self.broken:
                self.write_coded(last)
        finally:
            super().close()


class Mp4File(VideoWriter, Sink):
    def write(self, result: Result) -> None:
        time_s = result.frame / self._rate_hz if result.time_s is None else result.time_s
        self.write_shot(Shot.of(result, float(time_s)))
