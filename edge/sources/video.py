"""The one way in for video files."""

import re
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from fractions import Fraction
from pathlib import Path
from typing import Any

import av
import numpy as np
from av.sidedata.sidedata import SideDataContainer
from av.stream import Disposition
from av.video.reformatter import VideoReformatter

from edge.errors import InputError
from edge.pipeline.geometry import Size
from edge.sources.base import USUAL_RATE_HZ, ArrayPicture, Frame, Picture, Source
from edge.sources.thermal import IntensityWindow
from edge.sources.yuv import Yuv420

# FFmpeg also "plays" text files, and playlists that name other files. These are the real videos.
CONTAINERS = "mov,matroska,avi,mpegts,mpeg,flv,asf,mxf,ogg,gif,h264,hevc,mjpeg,yuv4mpegpipe"
HEIF_BRANDS = ("heic", "heix", "mif1")
"""FFmpeg opens such a photograph as a video of its first tile."""
LENIENT_TAGS: dict[str, Any] = (
    {"metadata_errors": "replace"} if int(av.__version__.partition(".")[0]) < 19 else {}
)
"""Older PyAV refuses a whole stream for a title that is not UTF-8."""
LENGTH_SLACK_S = 1.0
"""By which a whole recording may fall short of the length that it states."""


class Scalers(threading.local):
    """Setting up a scaler costs more than using it, so each thread keeps its recent ones."""

    def __init__(self) -> None:
        self._by_size: dict[Size, VideoReformatter] = {}

    def __getitem__(self, size_wh: Size) -> VideoReformatter:
        if size_wh not in self._by_size:
            if len(self._by_size) >= 8:
                self._by_size.clear()
            self._by_size[size_wh] = VideoReformatter()
        return self._by_size[size_wh]


class VideoPicture(Picture):
    def __init__(self, frame: av.VideoFrame, scalers: Scalers, mirrored: bool = False) -> None:
        self._frame, self._scalers, self._mirrored = frame, scalers, mirrored
        self._quarter_turns = round(frame.rotation / 90) % 4
        self.colorspace = frame.colorspace

    @property
    def size_wh(self) -> Size:
        return self._turned((self._frame.width, self._frame.height))

    def bgr(self, size_wh: Size | None = None) -> np.ndarray:
        stored_wh = self._turned(size_wh or self.size_wh)
        # Scaling in YUV converts only the few pixels that are kept.
        scaled = self._scalers[stored_wh].reformat(
            self._frame, *stored_wh, "bgr24", interpolation="AREA", threads=1
        )
        return np.ascontiguousarray(self.upright(scaled.to_ndarray()))

    def as_decoded(self) -> av.VideoFrame | None:
        return None if self._quarter_turns or self._mirrored else self._frame

    def upright(self, stored: np.ndarray) -> np.ndarray:
        return np.rot90(stored[::-1] if self._mirrored else stored, self._quarter_turns)

    def _turned(self, size_wh: Size) -> Size:
        return (size_wh[1], size_wh[0]) if self._quarter_turns % 2 else size_wh


class VideoPictures:
    """Makes the pictures of one stream, in order."""

    def __init__(self) -> None:
        self._scalers, self._window = Scalers(), IntensityWindow()
        self._mirrored: bool | None = None

    def __call__(self, frame: av.VideoFrame) -> Picture:
        if self._mirrored is None:
            self._mirrored = _is_mirrored(frame)
        picture = VideoPicture(frame, self._scalers, self._mirrored)
        if not re.match(r"gray1\d", frame.format.name):
            return picture
        counts = picture.upright(frame.to_ndarray(format="gray16le"))
        return ArrayPicture(counts, window=self._window)


def _is_mirrored(frame: av.VideoFrame) -> bool:
    # In PyAV 17, `frame.side_data` would tie the frame into a reference cycle.
    matrix = SideDataContainer(frame).get("DISPLAYMATRIX")  # type: ignore[call-arg]
    entries = np.frombuffer(bytes(matrix), np.int32) if matrix else np.eye(3)
    return bool(np.linalg.det(entries.reshape(3, 3)[:2, :2]) < 0)


class VideoFile(Source):
    def __init__(self, path: Path) -> None:
        self._path, self.paths = path, (path,)
        with self._open() as stream:
            self.count = stream.frames or None
            rate_hz = stream.average_rate or stream.guessed_rate or USUAL_RATE_HZ
            self.rate_hz = Fraction(rate_hz.numerator, rate_hz.denominator)
            first = next(self._decode(stream), None)
        if first is None:
            raise InputError(f"{path} holds no frames. Check that the recording was saved whole.")
        picture = VideoPictures()(first)
        self.size_wh, self.yuv = picture.size_wh, Yuv420.of(picture.as_decoded())

    def frames(self) -> Iterator[Frame]:
        with self._open() as stream:
            stream.codec_context.thread_type = "AUTO"
            pictures, period_s = VideoPictures(), 1 / float(self.rate_hz or 1)
            # AVI keeps only the times of decoding. FFmpeg's guesses from them go back and forth.
            is_avi = stream.container.format.name == "avi"
            time_s, start_s = -period_s, None
            for index, frame in enumerate(self._decode(stream)):
                stamp = frame.dts if is_avi else frame.pts
                if stamp is None or not stream.time_base:  # As in a bare H.264 stream.
                    time_s += period_s
                else:
                    stamp_s = float(stamp * stream.time_base)
                    # The clock starts again where recordings were joined.
                    if start_s is None or stamp_s - start_s < time_s - LENGTH_SLACK_S:
                        start_s = stamp_s - (time_s + period_s)
                    time_s = max(time_s, stamp_s - start_s)
                yield Frame(index, self._path.name, pictures(frame), time_s)

    def _decode(self, stream: av.VideoStream) -> Iterator[av.VideoFrame]:
        """All that can be decoded. Damage is reported last, so that it costs no good frame."""
        packets, damaged, end_s = 0, 0, 0.0
        for packet in stream.container.demux(stream):  # type: ignore[attr-defined]
            packets += packet.size > 0
            if (stamp := packet.dts if packet.pts is None else packet.pts) is not None:
                end_s = max(end_s, float((stamp + (packet.duration or 0)) * packet.time_base))
            try:
                # A threaded decoder would keep quiet about a packet that the file cuts short.
                damaged += packet.is_corrupt
                yield from () if packet.is_corrupt else stream.decode(packet)
            except av.FFmpegError:
                damaged += 1
        stated_s = _stated_length_s(stream)
        if packets != stream.frames and end_s < stated_s - LENGTH_SLACK_S:
            harm = f"it ends after {end_s:.1f} of its {stated_s:.1f} s"
        elif damaged:
            harm = f"{damaged} of its frames could not be decoded"
        else:
            return
        raise InputError(
            f"{self._path} is damaged or cut short: {harm}, and all good frames were used. "
            "Copy it again if you have the original."
        )

    @contextmanager
    def _open(self) -> Iterator[av.VideoStream]:
        try:
            options = {"format_whitelist": CONTAINERS}
            with av.open(
                f"file:{self._path}", container_options=options, **LENIENT_TAGS
            ) as container:
                if container.metadata.get("major_brand") in HEIF_BRANDS:
                    raise InputError(f"{self._path} is a HEIF photograph. Save it as a JPEG.")
                streams = container.streams.video
                moving = [s for s in streams if not s.disposition & Disposition.attached_pic]
                if not moving:
                    raise InputError(f"{self._path} has no picture. Give a video or an image.")
                yield moving[0]
        except OSError as error:
            raise InputError(f"{self._path}: {error.strerror}. Check its permissions.") from error
        except av.FFmpegError as error:
            raise InputError(
                f"{self._path} is damaged or not a video. "
                "Give a video (MP4, MOV, MKV, TS, AVI), an image or a folder of images. "
                "An MP4 whose camera lost power has no index, and needs repair first."
            ) from error


def _stated_length_s(stream: av.VideoStream) -> float:
    """0 where the file states none, and FFmpeg only estimates it."""
    kind = stream.container.format.name.partition(",")[0]
    if kind == "matroska":
        parts = re.findall(r"\d+", stream.metadata.get("DURATION", ""))[:3]
        return sum(int(part) * 60**place for place, part in enumerate(reversed(parts)))
    ticks = {"mov": stream.duration, "avi": stream.frames}.get(kind)
    return float((ticks or 0) * (stream.time_base or 0))
