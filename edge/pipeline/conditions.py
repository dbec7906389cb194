"""Cheap measures of haze and blur, and which enhancers they call for."""

import math

import cv2
import numpy as np

THRESHOLDS = {"dehaze": (0.3, 0.4), "deblur": (1.0, 1.15)}
"""A stage goes off under the first reading and on over the second. See docs/enhancement.md."""
MEASURED_SIDE_PX = 640
GRID = 4
MIN_SIDE_PX = 32
MIN_AIRLIGHT_LEVEL = 96
MAX_BLOCKS = 5000
DIRECTIONS = {(0, 1): 1, (1, 0): 1, (1, 1): 0.8, (1, -1): 0.8}
"""A step down and right, and its weight: diagonal steps are longer."""
_DOWN, _RIGHT = np.hstack([reach * np.transpose(list(DIRECTIONS)) for reach in (1, 2)])
_NEIGHBOURS = 2 + np.array([_DOWN, -_DOWN]), slice(None), 2 + np.array([_RIGHT, -_RIGHT])

# Both readings make few calls: after a network has run, each finds the processor's caches cold.


def haze_reading(image: np.ndarray) -> float:
    """How bright the darkest things are against the airlight: 0 in clear air, 1 in thick fog."""
    rows, columns = image.shape[0] // GRID, image.shape[1] // GRID
    bands = image[: GRID * rows, : GRID * columns].reshape(GRID, rows, -1)[:, :: 1 + rows // 24]
    # A low quarter: sky and concrete have no dark things even in clear air.
    black = sorted(bands.min(1).reshape(GRID**2, -1).min(1).tolist())[GRID**2 // 4]
    if black < THRESHOLDS["dehaze"][0] * MIN_AIRLIGHT_LEVEL:  # Clear, whatever the airlight is.
        return float(black) / MIN_AIRLIGHT_LEVEL
    pixels = cv2.resize(image, (96, 96), interpolation=cv2.INTER_NEAREST)
    darkest = np.minimum(np.minimum(pixels[..., 0], pixels[..., 1]), pixels[..., 2])
    airlight = np.partition(darkest, -darkest.size // 200, axis=None)[-darkest.size // 200]
    return float(black) / max(float(airlight), MIN_AIRLIGHT_LEVEL)


def blur_reading(image: np.ndarray) -> float:
    """How much stronger curvature is over two pixels than over one: near 0 if sharp, 2 at most.

    It is a ratio, so haze and exposure cancel. The worst of four directions catches motion.
    """
    rows, columns = image.shape[0] // 5, image.shape[1] // 5
    bands = image[: 5 * rows, : 5 * columns].reshape(rows, -1, 3)
    green = cv2.extractChannel(bands[:: 1 + rows * columns // MAX_BLOCKS], 1)
    # Blocks of 5x5, turned so that the same pixel of many blocks lies side by side in memory.
    blocks = cv2.transpose(green).reshape(5, columns, 5, -1)
    bends = np.add(*blocks[_NEIGHBOURS], dtype=np.int16)
    bends -= np.add(blocks[2, :, 2], blocks[2, :, 2], dtype=np.int16)
    squares = np.square(bends.reshape(len(bends), -1), dtype=np.float32)
    # Fourth powers, so that edges count and noise does not. The 1 is for a flat frame.
    powers = [total / len(squares.T) + 1 for total in np.einsum("ij,ij->i", squares, squares)]
    pairs = zip(DIRECTIONS.values(), powers, powers[len(DIRECTIONS) :], strict=False)
    return max(weight * math.log2(far / near) / 4 for weight, near, far in pairs)


def called_for(image: np.ndarray, active: frozenset[str] | None) -> frozenset[str]:
    """The stages that help on this image. `active` are those now on, if any."""
    if min(image.shape[:2]) < MIN_SIDE_PX:
        return frozenset()
    readings = {"dehaze": haze_reading(image), "deblur": blur_reading(image)}
    return frozenset(
        task
        for task, (off, on) in THRESHOLDS.items()
        if readings[task] > (off if active and task in active else on)
    )
