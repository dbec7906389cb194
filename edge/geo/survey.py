"""From each frame's boxes to tracks, positions and finds."""

import logging
import time
from dataclasses import dataclass, replace
from functools import lru_cache
from pathlib import Path

import numpy as np

from edge.detections import Detections
from edge.geo.evidence import Moment
from edge.geo.find import Find
from edge.geo.locator import REMEDIES, Locator
from edge.geo.pose import Pose
from edge.geo.register import Register
from edge.geo.telemetry import open_telemetry
from edge.pipeline.geometry import Size
from edge.pipeline.result import Result
from edge.pipeline.settings import Settings
from edge.pipeline.timing import Stopwatch
from edge.sources.base import Frame, Picture, Source
from edge.sources.images import is_image
from edge.track.motion import CameraMotion
from edge.track.pixels import small_grey
from edge.track.tracker import Tracker

UNTIMED_RATE_HZ = 30
"""Assumed for arrays, and for images without a geotag, which are taken to be a video's frames."""
REPEAT_WARNING_S = 30
log = logging.getLogger(__name__)


@dataclass(frozen=True, eq=False)
class Glance:
    """A result with what tracking needs of its frame, on its way from a worker."""

    result: Result
    picture: Picture
    grey: np.ndarray | None
    pose: Pose | None
    utc_s: float | None
    watch: Stopwatch


class Mapper:
    """Positions and finds, from boxes that are already on their tracks."""

    def __init__(self, settings: Settings) -> None:
        self.locator = Locator(settings)
        self._register = Register(settings.conf, settings.min_sightings) if settings.track else None
        self._warned_s: dict[str, float] = {}

    def __call__(
        self,
        found: Detections,
        moment: Moment,
        size_wh: Size,
        picture: Picture | None,
        expects_pose: bool,
    ) -> tuple[Detections, tuple[Find, ...]]:
        absent = "no recent pose" if expects_pose else "no telemetry"
        located, lengths_m = self.locator(found, moment.pose or absent, size_wh)
        finds = self._register and self._register(located, lengths_m, moment, size_wh, picture)
        if not expects_pose:
            return found, finds or ()
        self._warn(located, moment)
        return located, finds or ()

    def _warn(self, found: Detections, moment: Moment) -> None:
        assert found.grounds is not None
        if len(found) and all(ground in REMEDIES for ground in found.grounds):
            reason = found.grounds[0]
            if moment.clock_s - self._warned_s.get(reason, -np.inf) > REPEAT_WARNING_S:
                log.warning(
                    "No positions at frame %d: %s. %s", moment.frame, reason, REMEDIES[reason]
                )
            self._warned_s[reason] = moment.clock_s


class Survey:
    """One stream's state. `glance` may run on any thread; `follow` must see frames in order."""

    def __init__(self, settings: Settings, source: Source) -> None:
        self._settings, self._mapper = settings, Mapper(settings)
        self._tracker, self._motion = Tracker(settings.conf), CameraMotion()
        self._recipe = {"conf": settings.conf, **settings.to_recompute()}
        self._frames = self._last_told = 0
        self._pose: Pose | None = None
        self._telemetry = open_telemetry(settings, source)
        self.health = list(self._telemetry.health)

    def glance(self, frame: Frame, result: Result) -> Glance:
        watch, grey = Stopwatch(), None
        with watch.stage("glance"):
            if frame.captured_s is None and frame.time_s is None:
                # A program's own arrays bear no time, so they count from when work on them began.
                came_s = time.monotonic() - sum(result.stages_ms.values()) / 1000
                frame = replace(frame, captured_s=came_s)
            pose, utc_s = self._telemetry.fix(frame)
            if self._settings.track and not is_survey_still(frame.source, pose):
                grey = small_grey(frame.picture)
        if utc_s is None and frame.utc_s is not None:
            utc_s = frame.utc_s - self._settings.camera_delay_ms / 1000
        return Glance(result, frame.picture, grey, pose, utc_s, watch)

    def follow(self, glance: Glance) -> Result:
        result, pose, watch = glance.result, glance.pose, glance.watch
        found = result.detections
        assert found is not None
        time_s = clock_s(result.time_s, self._frames)
        moment = Moment(result.source, result.frame, result.time_s, glance.utc_s, time_s, pose)
        self._frames += 1
        if glance.grey is None:
            found = found[found.scores >= self._settings.conf]
        else:
            with watch.stage("motion"):
                motion = self._motion(
                    glance.grey, result.size_wh, lambda: self._told_motion(pose, result.size_wh)
                )
            with watch.stage("track"):
                found = self._tracker(found, moment.clock_s, result.size_wh, motion)
        self._pose = pose
        expects_pose = self._telemetry.steady or pose is not None
        with watch.stage("locate"):
            found, finds = self._mapper(found, moment, result.size_wh, glance.picture, expects_pose)
        if self._settings.statustext and finds and finds[-1].id > self._last_told:
            for find in finds[self._last_told - finds[-1].id :]:
                self._telemetry.tell(find.line())
            self._last_told = finds[-1].id
        return replace(
            result,
            detections=found,
            pose=pose,
            exposed_utc_s=glance.utc_s,
            finds=finds,
            survey={"size_wh": list(result.size_wh), **self._recipe},
            stages_ms=result.stages_ms | watch.stages_ms,
        )

    def close(self) -> None:
        self._telemetry.close()

    def _told_motion(self, pose: Pose | None, size_wh: Size) -> np.ndarray | None:
        if self._pose is None or pose is None:
            return None
        return self._mapper.locator.picture_motion(self._pose, pose, size_wh)


def is_survey_still(source: str, pose: Pose | None) -> bool:
    """Such pictures lie too far apart to track. Their objects are merged on the ground."""
    return pose is not None and _is_image(source)


@lru_cache(maxsize=1)
def _is_image(source: str) -> bool:
    return is_image(Path(source))


def clock_s(time_s: float | None, count: int) -> float:
    return count / UNTIMED_RATE_HZ if time_s is None else time_s
