"""Rotations, as yaw, pitch and roll in degrees, as quaternions (w, x, y, z) and as matrices.

Each turns a body's forward, right and down into north, east and down.
"""

import math
from collections.abc import Sequence

import numpy as np


def to_quaternion(angles_deg: Sequence[float]) -> tuple[float, ...]:
    halves = [math.radians(angle) / 2 for angle in angles_deg]
    (cy, cp, cr), (sy, sp, sr) = map(math.cos, halves), map(math.sin, halves)
    return (
        cr * cp * cy + sr * sp * sy,
        sr * cp * cy - cr * sp * sy,
        cr * sp * cy + sr * cp * sy,
        cr * cp * sy - sr * sp * cy,
    )


def to_angles(quaternion: Sequence[float]) -> tuple[float, ...]:
    """The quaternion may have any length."""
    w, x, y, z = quaternion
    # Half the sum and half the difference of yaw and roll. Looking straight down only the sum
    # is defined, and this form keeps it exact where the usual one gives noise.
    lower, upper = math.hypot(w - y, z + x), math.hypot(w + y, z - x)
    total = math.atan2(z + x, w - y)
    difference = math.atan2(z - x, w + y) if upper > 1e-5 * lower else total
    yaw, roll = (wrapped(math.degrees(total + sign * difference)) for sign in (1, -1))
    return yaw, 2 * math.degrees(math.atan2(upper, lower)) - 90, roll


def to_matrix(angles_deg: Sequence[float]) -> np.ndarray:
    w, x, y, z = to_quaternion(angles_deg)
    return 2 * np.array(
        [
            [0.5 - y * y - z * z, x * y - w * z, x * z + w * y],
            [x * y + w * z, 0.5 - x * x - z * z, y * z - w * x],
            [x * z - w * y, y * z + w * x, 0.5 - x * x - y * y],
        ]
    )


def between(start: Sequence[float], end: Sequence[float]) -> tuple[float, ...]:
    """The rotation, about the earth's axes, that turns one quaternion into the other."""
    (a, b, c, d), (w, x, y, z) = start, end
    return (
        w * a + x * b + y * c + z * d,
        x * a - w * b - y * d + z * c,
        y * a - w * c - z * b + x * d,
        z * a - w * d - x * c + y * b,
    )


def wrapped(angle_deg: float) -> float:
    return (angle_deg + 180) % 360 - 180
