"""Ways to spoil a clear 8-bit image, for training and for measuring what enhancement wins."""

import cv2
import numpy as np

from edge.pipeline.geometry import Size, size_of


def to_uint8(image: np.ndarray) -> np.ndarray:
    return np.clip(np.rint(image), 0, 255).astype(np.uint8)


def smooth_field(rng: np.random.Generator, size_wh: Size, cells: int = 4) -> np.ndarray:
    """Random values in 0..1 that change about `cells` times across the image."""
    coarse = rng.random((cells, cells), np.float32)
    return np.clip(cv2.resize(coarse, size_wh, interpolation=cv2.INTER_CUBIC), 0, 1)


def haze(
    image: np.ndarray, transmission: float | np.ndarray, airlight_bgr: float | np.ndarray
) -> np.ndarray:
    """The scattering model, I = J t + A (1 - t), with one transmission or one for each pixel."""
    airlight = np.asarray(airlight_bgr, np.float32)
    if np.ndim(transmission) == 0:
        levels = np.arange(256)[:, None] - np.broadcast_to(airlight, 3)
        return cv2.LUT(image, to_uint8(levels * transmission + airlight)[None])
    clear_share = np.asarray(transmission, np.float32)[..., None]
    return to_uint8((image - airlight) * clear_share + airlight)


def random_haze(image: np.ndarray, rng: np.random.Generator, transmission: float) -> np.ndarray:
    """Uneven haze around a typical transmission."""
    depth = 1 + rng.uniform(0, 1.2) * (
        smooth_field(rng, size_of(image), int(rng.integers(2, 5))) - 0.5
    )
    return haze(image, transmission**depth, random_airlight(rng))


def random_airlight(rng: np.random.Generator) -> np.ndarray:
    """Bright, and faintly tinted."""
    return np.minimum(rng.uniform(175, 260) + rng.normal(0, 3, 3), 255)


def gaussian_blur(image: np.ndarray, sigma_px: float, window_px: int = 0) -> np.ndarray:
    """A window of 0 is as wide as the sigma needs."""
    return cv2.GaussianBlur(image, (window_px,) * 2, sigma_px, borderType=cv2.BORDER_REPLICATE)


def motion_blur(image: np.ndarray, length_px: float, angle_deg: float) -> np.ndarray:
    """The smear of a camera that moves in a straight line while the shutter is open."""
    reach = np.arange(-np.ceil(length_px / 2), np.ceil(length_px / 2) + 1)
    x, y = np.meshgrid(reach, reach)
    cos, sin = np.cos(np.radians(angle_deg)), np.sin(np.radians(angle_deg))
    along = np.clip(length_px / 2 + 0.5 - np.abs(x * cos + y * sin), 0, 1)
    across = np.clip(1 - np.abs(y * cos - x * sin), 0, 1)
    kernel = along * across
    return cv2.filter2D(image, -1, kernel / kernel.sum(), borderType=cv2.BORDER_REPLICATE)


def random_blur(image: np.ndarray, rng: np.random.Generator, sigma_px: float) -> np.ndarray:
    """Defocus or motion, of about the same spread."""
    if rng.random() < 0.5:
        return gaussian_blur(image, sigma_px)
    return motion_blur(image, sigma_px * 12**0.5, rng.uniform(0, 180))


def noise(image: np.ndarray, rng: np.random.Generator, sigma_levels: float) -> np.ndarray:
    cv2.setRNGSeed(int(rng.integers(2**31)))  # OpenCV's generator is several times quicker.
    grain = np.empty(image.shape, np.int16)
    cv2.randn(grain.reshape(-1), 0, sigma_levels)  # type: ignore[call-overload]
    return cv2.add(image, grain, dtype=cv2.CV_8U)


def jpeg(image: np.ndarray, quality: int) -> np.ndarray:
    encoded = cv2.imencode(".jpg", image, [cv2.IMWRITE_JPEG_QUALITY, int(quality)])[1]
    return np.asarray(cv2.imdecode(encoded, cv2.IMREAD_UNCHANGED))


def bicubic(image: np.ndarray, size_wh: Size) -> np.ndarray:
    """MATLAB's `imresize`, on which super-resolution scores rest. OpenCV's kernel differs."""
    values = image.astype(np.float32)
    for length in size_wh[::-1]:
        ratio = len(values) / length
        stretch = max(ratio, 1)
        centres = (np.arange(length)[:, None] + 0.5) * ratio - 0.5
        taps = np.floor(centres - 2 * stretch).astype(int) + np.arange(1, int(4 * stretch) + 2)
        x = np.abs(taps - centres) / stretch
        near, far = (1.5 * x - 2.5) * x**2 + 1, ((2.5 - 0.5 * x) * x - 4) * x + 2
        weights = np.select([x < 1, x < 2], [near, far]).astype(np.float32)
        mirrored = np.minimum(taps % (2 * len(values)), (-1 - taps) % (2 * len(values)))
        weights /= weights.sum(1, keepdims=True)
        values = np.einsum("ot,otxc->xoc", weights, values[mirrored])
    return to_uint8(values)
