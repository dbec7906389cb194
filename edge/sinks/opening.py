"""Picking a sink from its target, and refusing those that would destroy something."""

import os
import re
from collections.abc import Sequence
from pathlib import Path

from edge.address import Address, is_address, scheme_of
from edge.errors import OutputError
from edge.files import check_target, refuse_inputs
from edge.geo.settings import holds_finds
from edge.sinks.base import Sink
from edge.sinks.images import ImageFile, ImageFolder
from edge.sinks.mqtt import MqttPublisher
from edge.sinks.muxing import FILE_FORMATS
from edge.sinks.publishing import VideoPublisher
from edge.sinks.recording import Recording
from edge.sinks.records import JsonLinesFile, StandardOutput
from edge.sinks.video import Mp4File
from edge.sinks.web.page import WebPage
from edge.sources.base import Source
from edge.sources.images import is_image
from edge.sources.live.source import LiveSource

KINDS = "a .jsonl, .mp4, .geojson, .kml, .csv or image file, a folder (with a /), an address, or -"


def open_sinks(
    targets: Sequence[str], source: Source, overwrite: bool, crop_upscaler: str | None = None
) -> list[Sink]:
    sinks = [_open_sink(target, source, overwrite) for target in targets if not holds_finds(target)]
    if paths := [Path(target) for target in targets if holds_finds(target)]:
        from edge.sinks.crops import CropFolder
        from edge.sinks.finds import FindFiles

        folder = paths[0].with_name(f"{paths[0].stem}_crops")
        crops = CropFolder(folder, overwrite, crop_upscaler, source.paths)
        sinks.append(FindFiles(paths, overwrite, crops))
    elif crop_upscaler:
        raise OutputError("Crops are saved beside a file of finds. Add --out finds.geojson.")
    places = [Path(sink.target).resolve() for sink in sinks]
    for sink, place in zip(sinks, places, strict=True):
        if places.count(place) > 1:
            raise OutputError(f"{sink.target} is named twice as an output. Name it once.")
    return sinks


def open_recording(path: Path, source: Source, sinks: Sequence[Sink], overwrite: bool) -> Recording:
    """Attached to the source, which feeds it from when it is next read."""
    if not isinstance(source, LiveSource):
        raise OutputError("--record is for cameras. Use --out, or copy the file.")
    if path.suffix.lower() not in FILE_FORMATS or re.match(r"\w+:/", str(path)):
        raise OutputError(f"--record takes a file that ends in {' or '.join(FILE_FORMATS)}.")
    if any(path.resolve() == Path(sink.target).resolve() for sink in sinks):
        raise OutputError(f"{path} is named twice as an output. Name it once.")
    check_target(path, overwrite)
    recording = Recording(path, overwrite, source.rate_hz)
    source.recorder = recording.offer
    return recording


def _open_sink(target: str, source: Source, overwrite: bool) -> Sink:
    if target == "-":
        return StandardOutput()
    if is_address(target):
        return _open_address(target, source)
    path = Path(target)
    if path.is_dir() or target.endswith(("/", os.sep)) or not path.suffix:
        _check_folder(path, source, overwrite)
        return ImageFolder(path)
    check_target(path, overwrite, source.paths)
    if path.suffix.lower() == ".jsonl":
        return JsonLinesFile(path, overwrite)
    if path.suffix.lower() == ".mp4":
        return Mp4File(path, overwrite, source.rate_hz)
    if not is_image(path):
        raise OutputError(f"{target} is no known kind of output. Give {KINDS}.")
    if source.count != 1:
        raise OutputError(f"{target} can hold only one frame. Give a folder or an .mp4 file.")
    return ImageFile(path)


def _open_address(url: str, source: Source) -> Sink:
    scheme = scheme_of(url)
    if scheme in ("mqtt", "mqtts"):
        return MqttPublisher(Address.parse(url))
    if scheme in ("udp", "rtp", "rtsp", "rtsps"):
        return VideoPublisher(Address.parse(url), source.rate_hz)
    if scheme == "http":
        return WebPage(Address.parse(url))
    # Only the scheme is quoted, since a URL may hold a password.
    named = f"{scheme}://" if scheme else "That address"
    raise OutputError(
        f"{named} is no known output. Give udp://, rtsp://, mqtt://, mqtts:// or http://."
    )


def _check_folder(folder: Path, source: Source, overwrite: bool) -> None:
    if not folder.exists():
        return
    if not folder.is_dir():
        raise OutputError(f"{folder} is a file, not a folder. Choose another name.")
    stills = [path for path in source.paths if is_image(path)]
    refuse_inputs((folder / path.name for path in stills), stills)
    for path in stills:
        check_target(folder / path.name, overwrite)
    if not stills and not overwrite and any(map(is_image, folder.iterdir())):
        raise OutputError(f"{folder} already holds images. Choose another, or pass --overwrite.")
