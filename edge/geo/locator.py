"""From a pixel and a pose to a place on the ground, with how far off it may be."""

import math
from dataclasses import replace
from pathlib import Path

import numpy as np

from edge.detections import Detections
from edge.errors import InputError
from edge.geo.angles import to_matrix
from edge.geo.earth import LocalPlane
from edge.geo.lens import Lens, read_lens
from edge.geo.pose import Pose
from edge.geo.settings import SurveySettings
from edge.pipeline.geometry import Size

REMEDIES = {
    "no recent pose": "Check the telemetry, the GPS fix and, with a log, --video-start.",
    "camera angle unknown": "If the camera has no gimbal that reports, give --mount.",
    "lens unknown": "Give --fov or --lens.",
    "lens of another frame shape": "Calibrate at this aspect ratio, or give --fov.",
    "height unknown": "The telemetry has no height above the take-off point.",
    "too low": "If the ground lies below the take-off point, give --elevation.",
    "near the horizon": "Tilt the camera further down.",
}
"""Why an object may have no position although there is telemetry."""
GROUND_ERRORS_M = {"elevation": 2.5, "rangefinder": 1.0, "terrain": 3.0, "take-off": 5.0}
"""Standard deviations of the height above the ground, by what gave it."""
SLOPE_ERROR = 0.03
"""What level ground adds to that for each metre from the point under the aircraft."""
CENTRE_ERROR = 0.08
"""Of a box's middle from the point on the ground under its object, in sizes of the box."""
MIN_DEPRESSION_DEG = 10
MIN_HEIGHT_M = 2


class Locator:
    def __init__(self, settings: SurveySettings) -> None:
        self._settings = settings
        self._lens = read_lens(Path(settings.lens)) if settings.lens else None
        if settings.fov:
            self._lens = Lens.from_fov(settings.fov)
        yaw, pitch, roll = self._mount_deg = tuple(map(float, settings.mount_angles or (0, 0, 0)))
        self._to_mount = to_matrix((yaw if settings.mount == "fixed" else 0, pitch, roll))
        self._elevation = None
        if settings.elevation:
            from edge.geo.elevation import Elevation

            self._elevation = Elevation(Path(settings.elevation))

    def __call__(
        self, found: Detections, pose: Pose | str, size_wh: Size
    ) -> tuple[Detections, np.ndarray]:
        """`found` with places, and each object's length in metres. A string says why no pose."""
        if isinstance(pose, str):
            return _unlocated(found, pose)
        if (to_earth := self._camera(pose)) is None:
            return _unlocated(found, "camera angle unknown")
        if (lens := self._lens or pose.lens) is None:
            return _unlocated(found, "lens unknown")
        if not lens.fits(size_wh):
            return _unlocated(found, "lens of another frame shape")
        if pose.height_m is None:
            return _unlocated(found, "height unknown")

        seen = np.ascontiguousarray(lens.rays(found.centres, size_wh).T)
        north, east, down = rays = to_earth @ seen
        level = np.sqrt(north**2 + east**2)
        shallow = ~(down >= level * math.tan(math.radians(MIN_DEPRESSION_DEG)))
        down[shallow] = np.nan
        per_metre, tangents = (rays[:2] / down).T, level / down
        drops_m, grounds, height_errors_m = self._ground(pose, per_metre, tangents)
        if len(failed := (shallow | ~(drops_m >= MIN_HEIGHT_M)).nonzero()[0]):
            drops_m[failed], grounds[failed] = np.nan, "too low"
            grounds[shallow] = "near the horizon"

        left, top, right, bottom = found.xyxy.T
        sizes_px = np.maximum(right - left, bottom - top)
        lengths_m = drops_m / down * sizes_px / (lens.focal[0] * size_wh[0])
        off_axis_squared = seen[1] ** 2 + seen[2] ** 2
        lens_errors = lens.error * np.sqrt(off_axis_squared) / (1 + off_axis_squared)
        places = np.empty((3, len(found))).T
        places[:, :2] = LocalPlane(pose.lat, pose.lon).to_degrees(per_metre * drops_m[:, None])
        places[:, 2] = self._radii_m(
            pose, drops_m, tangents, height_errors_m, lens_errors, lengths_m
        )
        return replace(found, places=places, grounds=grounds), lengths_m

    def picture_motion(self, before: Pose, after: Pose, size_wh: Size) -> np.ndarray | None:
        """The homography that level ground undergoes between two poses, if they tell enough."""
        plane, views = LocalPlane(before.lat, before.lon), []
        for pose in (before, after):
            to_earth, lens = self._camera(pose), self._lens or pose.lens
            height_m = (pose.height_m or 0) - _level(pose)[1]
            if to_earth is None or lens is None or height_m < MIN_HEIGHT_M:
                return None
            north_m, east_m = plane.to_metres((pose.lat, pose.lon))
            to_rays = np.array([[1, 0, -north_m], [0, 1, -east_m], [0, 0, height_m]])
            views.append(lens.matrix(size_wh) @ to_earth.T @ to_rays)
        motion = views[1] @ np.linalg.inv(views[0])
        return motion / motion[2, 2]

    def _camera(self, pose: Pose) -> np.ndarray | None:
        mount = self._settings.mount
        yaw, pitch, roll = self._mount_deg
        base = pose.gimbal_deg if mount == "gimbal" else pose.aircraft_deg
        if base is None:
            return None
        if mount == "fixed":
            return to_matrix(base) @ self._to_mount
        if mount == "stabilised":
            return to_matrix((base[0] + yaw, pitch, roll))
        return to_matrix((base[0] + yaw, *base[1:])) @ self._to_mount

    def _ground(
        self, pose: Pose, per_metre: np.ndarray, tangents: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """For each ray, how far below the camera the ground is, by what, and with what error."""
        assert pose.height_m is not None
        name, level_m = _level(pose)
        drops_m = np.full(len(tangents), pose.height_m - level_m)
        grounds = np.array([name], object).repeat(len(tangents))  # `full` would make each anew.
        errors_m = np.sqrt(GROUND_ERRORS_M[name] ** 2 + (SLOPE_ERROR * drops_m * tangents) ** 2)
        if self._elevation and len(rows := np.flatnonzero(np.isfinite(tangents))):
            altitude_m = self._altitude_m(pose.height_m, pose.altitude_m)
            hits_m = self._elevation.drops_m(pose.lat, pose.lon, altitude_m, per_metre[rows])
            rows = rows[np.isfinite(hits_m)]
            drops_m[rows], grounds[rows] = hits_m[np.isfinite(hits_m)], "elevation"
            errors_m[rows] = GROUND_ERRORS_M["elevation"]
        if self._settings.height_error:
            errors_m[:] = self._settings.height_error
        return drops_m, grounds, errors_m

    def _altitude_m(self, height_m: float, reported_m: float | None) -> float:
        if self._settings.takeoff_altitude is not None:
            return self._settings.takeoff_altitude + height_m
        if reported_m is None:
            raise InputError(
                "This telemetry has no reliable altitude to compare with --elevation. "
                "Give --takeoff-altitude, the file's height at the take-off point."
            )
        return reported_m

    def _radii_m(
        self,
        pose: Pose,
        drops_m: np.ndarray,
        tangents: np.ndarray,
        height_errors_m: np.ndarray,
        lens_errors: np.ndarray,
        lengths_m: np.ndarray,
    ) -> np.ndarray:
        """The circles that hold 95%, from the errors along and across the line of sight."""
        settings = self._settings
        late_s = math.hypot(settings.timing_error_ms / 1000, pose.slack_s)
        anywhere = settings.position_error**2 + pose.slack_m**2 + (late_s * pose.speed_m_s) ** 2
        anywhere_m2 = anywhere + (CENTRE_ERROR * lengths_m) ** 2
        tilt = math.radians(math.hypot(settings.angle_error, late_s * pose.tilt_deg_s))
        heading = math.radians(math.hypot(2 * settings.angle_error, late_s * pose.turn_deg_s))
        stretched_m = drops_m * (1 + tangents**2)
        along = (tilt**2 + lens_errors**2) * stretched_m**2 + (height_errors_m * tangents) ** 2
        across = (tilt**2 + (heading * tangents) ** 2) * drops_m**2
        along, across = along + anywhere_m2, across + anywhere_m2
        major, minor = np.maximum(along, across), np.minimum(along, across)
        # From 1.96 deviations for a line to 2.45 for a circle; within 1% of the exact figure.
        return np.sqrt(major) * (1.96 + 0.49 * (minor / major) ** 1.35)


def _level(pose: Pose) -> tuple[str, float]:
    """The best that is known of the ground under the aircraft, above the take-off point."""
    levels_m = {"rangefinder": pose.rangefinder_m, "terrain": pose.terrain_m, "take-off": 0.0}
    return next((name, level_m) for name, level_m in levels_m.items() if level_m is not None)


def _unlocated(found: Detections, reason: str) -> tuple[Detections, np.ndarray]:
    places, grounds = np.full((len(found), 3), np.nan), np.full(len(found), reason, object)
    return replace(found, places=places, grounds=grounds), np.full(len(found), np.nan)
