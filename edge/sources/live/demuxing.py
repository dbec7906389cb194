"""Cameras that FFmpeg reads: RTSP and V4L2, and what they share with UDP."""

import time
from abc import abstractmethod
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import IO

import av
from av.container import InputContainer

from edge.address import Address
from edge.errors import InputError
from edge.health import TIMEOUT_S, cause_of
from edge.mailbox import Mailbox
from edge.sources.coded import BARE_FORMATS, Coded
from edge.sources.live.decoding import Decoding
from edge.sources.live.link import Feed, Link
from edge.sources.video import LENIENT_TAGS, VideoPictures

BACKLOG_PACKETS = 1024
# FFmpeg would otherwise study the stream for seconds, and then hand those seconds over late.
QUICK_START = {"analyzeduration": "100000", "fpsprobesize": "0"}


class Demuxed(Feed):
    def __init__(self, name: str) -> None:
        self.name = name
        self._pictures = VideoPictures()
        self._decoding = Decoding(self._pictures)

    @abstractmethod
    def connect(self, link: Link) -> InputContainer: ...

    def read(self, link: Link) -> None:
        try:
            with self.connect(link) as container:
                if not container.streams.video:
                    raise ConnectionError("it carries no video")
                stream = container.streams.video[0]
                self.note_rate(float(stream.average_rate or stream.guessed_rate or 0))
                compressed = stream.codec_context.name in BARE_FORMATS
                read = self._read_coded if compressed else self._read_uncoded
                read(link, stream, _packets(link, container, stream))
        except av.ExitError:
            raise TimeoutError("no picture comes") from None

    def _read_coded(self, link: Link, stream: av.VideoStream, packets: Iterator[av.Packet]) -> None:
        # Decoded on another thread, so that a slow decoder never leaves video in the network.
        waiting: Mailbox[tuple[Coded, float]] = Mailbox(BACKLOG_PACKETS)
        codec, heading = stream.codec_context.name, stream.codec_context.extradata
        link.spawn(partial(self._decoding.run, link, codec, waiting))
        for packet in packets:
            content = bytes(packet)
            if heading and packet.is_keyframe:  # Some cameras give it only when connecting.
                content, heading = (b"" if heading in content else heading) + content, None
            shown_s, decoded_s = (
                None if stamp is None else float(stamp * packet.time_base)
                for stamp in (packet.pts, packet.dts)
            )
            time_s = link.time_s(shown_s)
            ahead_s = 0 if shown_s is None or decoded_s is None else shown_s - decoded_s
            coded = Coded(codec, content, packet.is_keyframe, time_s, time_s - ahead_s)
            link.receiver.record(coded)
            if waiting.put((coded, time.monotonic())):
                link.receiver.count_drop()

    def _read_uncoded(
        self, link: Link, stream: av.VideoStream, packets: Iterator[av.Packet]
    ) -> None:
        for packet in packets:
            # A copy, since V4L2 lends its buffers and unmaps them when the device is closed.
            own = Coded(stream.codec_context.name, bytes(packet), packet.is_keyframe, 0).packet()
            stamp_s = None if packet.pts is None else float(packet.pts * packet.time_base)
            if packet.is_corrupt:
                link.receiver.count_drop()
                continue
            for frame in stream.codec_context.decode(own):
                link.deliver_uncoded(self._pictures(frame), stamp_s)


def _packets(link: Link, container: InputContainer, stream: av.VideoStream) -> Iterator[av.Packet]:
    for packet in container.demux(stream):
        if link.over.is_set():
            return
        if packet.size:
            yield packet


def open_input(place: str | IO[bytes], kind: str, **options: str) -> InputContainer:
    return av.open(
        place, "r", kind, container_options=QUICK_START | options, timeout=TIMEOUT_S, **LENIENT_TAGS
    )


class RtspCamera(Demuxed):
    def __init__(self, address: Address) -> None:
        super().__init__(str(address))
        self._address = address

    def connect(self, link: Link) -> InputContainer:
        try:
            # TCP where the camera has it, since a lost datagram smears the picture for a second.
            return open_input(
                self._address.with_secrets(),
                "rtsp",
                rtsp_flags="prefer_tcp",
                allowed_media_types="video",
            )
        except (av.HTTPUnauthorizedError, av.HTTPForbiddenError):
            raise InputError(
                f"{self.name} refuses the login. Write it as rtsp://USER:PASSWORD@HOST/PATH."
            ) from None


class V4l2Camera(Demuxed):
    def __init__(self, device: str, mode: dict[str, str]) -> None:
        super().__init__(device)
        names = {"size": "video_size", "fps": "framerate", "format": "input_format"}
        self._options = {names[name]: value for name, value in mode.items()}

    def connect(self, link: Link) -> InputContainer:
        try:
            return open_input(self.name, "v4l2", **self._options)
        except (OSError, av.FFmpegError) as error:
            present = ", ".join(sorted(map(str, Path("/dev").glob("video*")))) or "none"
            raise InputError(
                f"{self.name} cannot be opened: {cause_of(error)}. Check its cable and its mode, "
                f"and that you are in the video group. Cameras here: {present}."
            ) from error
