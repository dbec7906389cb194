"""Wherever the aircraft is and however it lies, a point on the ground is found where it is."""

import json
from dataclasses import replace

import cv2
import numpy as np
import pytest
import rasterio.warp

from edge.geo.lens import calibrated
from edge.geo.locator import Locator
from edge.geo.pose import Pose
from edge.pipeline.settings import Settings
from tests.support import detections

seeds = pytest.mark.parametrize("seed", range(4))
SIZE_WH = (1920, 1080)


def rotation(yaw, pitch, roll):
    """Made without the product's quaternions."""
    about = np.eye(3) * np.radians([roll, pitch, yaw])
    x, y, z = (cv2.Rodrigues(axis)[0] for axis in about)
    return z @ y @ x


def any_view(rng):
    """A pose, boxes around points of level ground, and those points north and east of it."""
    focal_px, offset_px = rng.uniform(1400, 4000), rng.uniform(-20, 20, 2)
    distortion = rng.uniform(-1, 1, 5) * (0.15, 0.03, 0.001, 0.001, 0.005)
    pose = Pose(
        rng.uniform(-75, 75),
        rng.choice([rng.uniform(-180, 180), 179.9999, -179.9999]),
        rng.uniform(5, 120),
        gimbal_deg=(
            rng.uniform(-180, 180),
            rng.choice([-90, rng.uniform(-90, -55)]),
            rng.normal(0, 9),
        ),
        lens=calibrated((focal_px,) * 2, offset_px, distortion.tolist(), SIZE_WH),
    )
    right_down_ahead = np.column_stack(
        [rng.uniform(-0.5, 0.5, (6, 2)) * SIZE_WH / focal_px, [1] * 6]
    )
    rays = right_down_ahead[:, [2, 0, 1]] @ rotation(*pose.gimbal_deg).T
    x, y = np.divide(SIZE_WH, 2) + offset_px
    matrix = np.array([[focal_px, 0, x], [0, focal_px, y], [0, 0, 1]])
    points = cv2.projectPoints(right_down_ahead, np.zeros(3), np.zeros(3), matrix, distortion)[0]
    boxes = np.hstack([points[:, 0] - 5, points[:, 0] + 5])
    return pose, boxes, rays[:, :2] / rays[:, 2:] * pose.height_m


def north_east_m(pose, boxes, size_wh=SIZE_WH, **settings):
    lat, lon, radii_m = Locator(Settings(**settings))(detections(boxes), pose, size_wh)[0].places.T
    assert np.abs(lon).max() <= 180 and radii_m.min() > 0
    plane = f"+proj=aeqd +lat_0={pose.lat} +lon_0={pose.lon} +datum=WGS84"
    return np.column_stack(rasterio.warp.transform("EPSG:4326", plane, lon, lat)[::-1])


@seeds
def test_a_projected_point_is_found_again_at_any_frame_size(seed):
    rng = np.random.default_rng(seed)
    for _ in range(20):
        pose, boxes, truth_m = any_view(rng)
        assert north_east_m(pose, boxes) == pytest.approx(truth_m, abs=0.05)
        assert north_east_m(pose, boxes / 3, (640, 360)) == pytest.approx(truth_m, abs=0.05)


@seeds
def test_a_fixed_camera_finds_what_a_gimbal_at_its_angles_would(seed):
    rng = np.random.default_rng(seed)
    for _ in range(20):
        pose, boxes, truth_m = any_view(rng)
        aircraft_deg = tuple(rng.uniform((-180, -30, -30), (180, 30, 30)))
        mount = rotation(*aircraft_deg).T @ rotation(*pose.gimbal_deg)
        yaw, roll = np.arctan2(mount[1, 0], mount[0, 0]), np.arctan2(mount[2, 1], mount[2, 2])
        angles = np.degrees([yaw, -np.arcsin(mount[2, 0]), roll]).tolist()
        pose = replace(pose, aircraft_deg=aircraft_deg, gimbal_deg=None)
        found_m = north_east_m(pose, boxes, mount="fixed", mount_angles=angles)
        assert found_m == pytest.approx(truth_m, abs=0.05)


@seeds
def test_a_recorded_pose_gives_the_same_places(seed):
    rng = np.random.default_rng(seed)
    for _ in range(20):
        pose, boxes, truth_m = any_view(rng)
        again = Pose.from_record(json.loads(json.dumps(pose.record())))
        assert north_east_m(again, boxes) == pytest.approx(truth_m, abs=0.05)
