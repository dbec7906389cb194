"""Picking the source of poses, and asking it for the pose of a frame."""

import logging
import re
from collections.abc import Sequence
from datetime import datetime
from pathlib import Path

from edge.errors import InputError
from edge.geo.pose import Pose
from edge.geo.settings import TELEMETRY_KINDS, SurveySettings
from edge.geo.subtitles import read_subtitles
from edge.geo.timeline import Timeline
from edge.health import Health
from edge.sources.base import Frame, Source
from edge.sources.images import is_image

Fix = tuple[Pose | None, float | None]
"""The pose and the UTC at which a frame was exposed."""
log = logging.getLogger(__name__)


class Telemetry:
    """As it stands, none at all."""

    steady = False
    """Whether every frame should have a pose."""
    health: Sequence[Health] = ()

    def fix(self, frame: Frame) -> Fix:
        """May be called from several threads, and for frames in any order."""
        return None, None

    def tell(self, text: str) -> None:
        """Show this in the ground station, if there is one."""

    def close(self) -> None:
        pass


class Logged(Telemetry):
    steady = True

    def __init__(self, timeline: Timeline, start_s: float) -> None:
        self._timeline, self._start_s = timeline, start_s

    def fix(self, frame: Frame) -> Fix:
        return self.at(frame.time_s or 0)

    def at(self, video_s: float) -> Fix:
        time_s = self._start_s + video_s
        return self._timeline.pose_at(time_s), self._timeline.utc_at(time_s)


class Geotags(Telemetry):
    def __init__(self, paths: tuple[Path, ...], utc_offset_h: float | None) -> None:
        self._paths, self._utc_offset_h = {path.name: path for path in paths}, utc_offset_h

    def fix(self, frame: Frame) -> Fix:
        from edge.geo.stills import read_still

        return read_still(self._paths[frame.source], self._utc_offset_h)


class Live(Telemetry):
    steady = True

    def __init__(self, settings: SurveySettings) -> None:
        from edge.geo.mavlink.link import Link

        self._link = Link(str(settings.telemetry), settings.telemetry_rate)
        self.health = [self._link.health]
        self._delay_s = settings.camera_delay_ms / 1000

    def fix(self, frame: Frame) -> Fix:
        assert frame.captured_s is not None
        return self._link.at(frame.captured_s - self._delay_s)

    def tell(self, text: str) -> None:
        self._link.tell(text)

    def close(self) -> None:
        self._link.close()


def open_telemetry(settings: SurveySettings, source: Source) -> Telemetry:
    name = settings.telemetry or "auto"
    stills = bool(source.paths) and is_image(source.paths[0])
    recorded = not source.live and (stills or source.rate_hz is not None)
    if re.match(r"(udp|udpin|udpout|tcp):|/dev/|COM\d", name):
        if recorded:
            raise InputError("Live telemetry needs a live camera. For a recording, give its log.")
        return Live(settings)
    if settings.statustext:
        raise InputError("--statustext needs a live link. Give one to --telemetry.")
    if name not in ("auto", "off"):
        if stills or not recorded:
            raise InputError(f"{name} can only be matched to a video file. Leave it out.")
        return open_log(Path(name), settings)
    if name == "auto" and stills:
        return Geotags(source.paths, settings.utc_offset)
    if name == "auto" and recorded and source.paths and (path := _beside(source.paths[0])):
        try:
            return open_log(path, settings)
        except InputError as error:  # They may be ordinary subtitles, which nobody asked for.
            if settings.telemetry:
                raise
            log.warning("%s", error)
    elif settings.telemetry == "auto":
        raise InputError("This source brings no telemetry. Give --telemetry a file or an address.")
    return Telemetry()


def open_log(path: Path, settings: SurveySettings) -> Logged:
    kind = path.suffix.lower()
    if kind not in (".srt", ".tlog"):
        raise InputError(f"telemetry cannot be {str(path)!r}. Give {TELEMETRY_KINDS}.")
    if not path.is_file():
        raise InputError(f"{path} does not exist. Check the path.")
    if kind == ".srt":
        timeline = read_subtitles(path, settings.utc_offset)
    elif settings.video_start is None:
        raise InputError(f"Where in {path} does the video start? Give --video-start.")
    else:
        from edge.geo.mavlink.log import read_tlog

        timeline = read_tlog(path)
    assert timeline.span_s
    first_s, last_s = 0 if kind == ".srt" else timeline.span_s[0], timeline.span_s[1]
    start = 0 if settings.video_start is None else settings.start_in_log()
    if isinstance(start, datetime):
        if (first_utc_s := timeline.utc_at(first_s)) is None:
            raise InputError(f"{path} does not tell UTC. Give --video-start in seconds.")
        start = start.timestamp() - first_utc_s
    if start > last_s - first_s:
        raise InputError(
            f"The video would start {start:.0f} s into {path}, which lasts "
            f"{last_s - first_s:.0f} s. Correct --video-start."
        )
    return Logged(timeline, first_s + start - settings.camera_delay_ms / 1000)


def _beside(video: Path) -> Path | None:
    return next((p for p in map(video.with_suffix, (".SRT", ".srt")) if p.is_file()), None)
