"""Random crops of labelled images, at many scales and in all weathers."""

from collections.abc import Sequence

import cv2
import numpy as np

from edge.measure import degrade
from edge.measure.labels import IGNORED, LabelledImage
from edge.pipeline.correction import CorrectedPicture
from edge.pipeline.geometry import PAD_LEVEL, Size, resize, size_of
from edge.sources.base import ArrayPicture
from training.data import ImageStore, stack, to_network
from training.networks.stretch import REGION_PX, Levels

LONG_SIDES_PX = ((400, 560), (560, 860), (860, 1300), (1300, 1920))
LONG_SIDE_SHARES = (0.08, 0.57, 0.3, 0.05)
MIN_SIDE_PX = 1.5
MIN_VISIBLE_SHARE = 0.4
MAX_BANK_DEG = 12


class SceneSampler:
    """Crops are centred near objects, and near rare classes more often than chance would have."""

    def __init__(self, images: Sequence[LabelledImage], store: ImageStore, crop_px: int) -> None:
        self._images, self._store, self.crop_px = images, store, crop_px
        self._objects = [
            (index, row)
            for index, image in enumerate(images)
            for row in np.flatnonzero(image.class_ids != IGNORED)
        ]
        class_ids = np.array([images[index].class_ids[row] for index, row in self._objects])
        crowding = np.array([len(images[index].class_ids) for index, _ in self._objects])
        weights = np.bincount(class_ids)[class_ids] ** -0.5 * crowding**-0.3
        self._cumulative = np.cumsum(weights / weights.sum())

    def sample(self, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
        """A BGR crop, and rows of class and corners."""
        image, objects = self._scene(rng)
        if rng.random() < 0.1:  # A double exposure, which no network can have learnt by heart.
            other, more = self._scene(rng)
            share = rng.uniform(0.4, 0.6)
            return cv2.addWeighted(image, share, other, 1 - share, 0), np.vstack([objects, more])
        return _weather(image, rng), objects

    def _scene(self, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
        side = self.crop_px
        if rng.random() < 0.5:
            image, objects = self._crop(rng, (side, side))
        else:  # Two scenes side by side, so that a scene's look does not give away its classes.
            seam = int(rng.uniform(0.35, 0.65) * side)
            left, left_objects = self._crop(rng, (seam, side))
            right, right_objects = self._crop(rng, (side - seam, side))
            right_objects[:, 1::2] += seam
            image, objects = np.hstack([left, right]), np.vstack([left_objects, right_objects])
        if rng.random() < 0.5:
            image = cv2.flip(image, 1)
            objects[:, [1, 3]] = side - objects[:, [3, 1]]
        return image, objects

    def _crop(self, rng: np.random.Generator, crop_wh: Size) -> tuple[np.ndarray, np.ndarray]:
        index, row = self._objects[np.searchsorted(self._cumulative[:-1], rng.random())]
        anywhere = rng.random() < 0.3
        labels = self._images[int(rng.integers(len(self._images))) if anywhere else index]
        image = self._store[labels.path]
        image_wh, xyxy = np.array(size_of(image)), labels.xyxy_px(size_of(image))
        band = LONG_SIDES_PX[rng.choice(len(LONG_SIDES_PX), p=LONG_SIDE_SHARES)]
        zoom = rng.uniform(*band) / image_wh.max() * np.exp(rng.uniform(-0.08, 0.08, 2))
        window_wh = np.clip(np.rint(crop_wh / zoom), 1, image_wh).astype(int)
        focus = rng.random(2) * image_wh if anywhere else (xyxy[row, :2] + xyxy[row, 2:]) / 2
        corner = focus - rng.uniform(0.1, 0.9, 2) * window_wh
        x, y = np.clip(corner, 0, image_wh - window_wh).astype(int)
        width, height = np.clip(np.rint(window_wh * zoom), 1, crop_wh).astype(int).tolist()

        window = image[y : y + window_wh[1], x : x + window_wh[0]]
        # Runners shrink frames in different ways, some softer than others.
        if rng.random() < 0.25:
            window = cv2.resize(window, (width, height), interpolation=cv2.INTER_AREA)
        window = _recolour(resize(window, (width, height)), rng)
        moved = (xyxy - (x, y, x, y)) * np.tile((width, height) / window_wh, 2)
        objects = _visible(moved, labels.class_ids, (width, height))
        if rng.random() < 0.35:
            window, moved = _banked(window, objects[:, 1:], rng.uniform(-1, 1) * MAX_BANK_DEG)
            objects = _visible(moved, objects[:, 0], (width, height))
        crop = np.full((crop_wh[1], crop_wh[0], 3), PAD_LEVEL, np.uint8)
        crop[:height, :width] = window
        return crop, objects


def _banked(image: np.ndarray, xyxy: np.ndarray, angle_deg: float) -> tuple[np.ndarray, np.ndarray]:
    """Turned about its middle. A box turns as the ellipse within it: its corners are empty."""
    width, height = size_of(image)
    turn = cv2.getRotationMatrix2D((width / 2 - 0.5, height / 2 - 0.5), angle_deg, 1)
    centres = ((xyxy[:, :2] + xyxy[:, 2:]) / 2 - 0.5) @ turn[:, :2].T + turn[:, 2] + 0.5
    halves = np.sqrt(np.square(xyxy[:, 2:] - xyxy[:, :2]) @ np.square(turn[:, :2].T)) / 2
    turned = cv2.warpAffine(image, turn, (width, height), borderValue=(PAD_LEVEL,) * 3)
    return turned, np.hstack([centres - halves, centres + halves])


def _visible(xyxy: np.ndarray, class_ids: np.ndarray, size_wh: Size) -> np.ndarray:
    """Boxes clipped to the crop. Slivers and specks become regions to ignore."""
    clipped = np.clip(xyxy, 0, size_wh * 2)
    sides, full_sides = clipped[:, 2:] - clipped[:, :2], xyxy[:, 2:] - xyxy[:, :2]
    clear = (sides.min(1) >= MIN_SIDE_PX) & (
        sides.prod(1) >= MIN_VISIBLE_SHARE * full_sides.prod(1)
    )
    rows = np.column_stack([np.where(clear, class_ids, IGNORED), clipped])
    return rows[sides.min(1) > 0].astype(np.float32)


def _recolour(image: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    # Turning the hue repaints the vehicles, whose class does not depend on it.
    hue_rad = rng.uniform(-np.pi, np.pi) if rng.random() < 0.12 else rng.normal(0, 0.1)
    turn, _ = cv2.Rodrigues(np.full(3, hue_rad / 3**0.5))
    saturation = rng.uniform(0.5, 1.5)
    image = cv2.transform(image, saturation * turn + (1 - saturation) / 3)
    curve = np.linspace(0, 1, 256)[:, None] ** np.exp(rng.uniform(-0.3, 0.3))
    gains = rng.uniform(0.7, 1.25) * rng.uniform(0.94, 1.06, 3)
    return cv2.LUT(image, degrade.to_uint8(255 * curve * gains)[None])


def _weather(image: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    if rng.random() < 0.08:
        image = degrade.random_blur(image, rng, rng.uniform(0.4, 1.3))
    if (draw := rng.random()) < 0.1:
        image = degrade.random_haze(image, rng, rng.uniform(0.25, 0.9))
    elif draw < 0.35:
        image = _as_if_dehazed(image, rng)
    if rng.random() < 0.08:
        image = degrade.noise(image, rng, rng.uniform(1, 6))
    return image


def _as_if_dehazed(image: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """What dehazing leaves: the contrast is back, with the camera's noise and compression."""
    transmission: float | np.ndarray = rng.uniform(0.2, 0.38)
    if rng.random() < 0.4:
        field = degrade.smooth_field(rng, size_of(image), int(rng.integers(2, 4)))
        transmission = transmission * (0.8 + 0.4 * field)
    hazy = degrade.haze(image, transmission, degrade.random_airlight(rng))
    hazy = degrade.jpeg(degrade.noise(hazy, rng, rng.uniform(0.5, 1.4)), int(rng.integers(93, 100)))
    regions_wh = rng.integers(2, 6, 2)  # A crop spans only some of a frame's regions.
    small = resize(hazy, tuple((regions_wh * REGION_PX).tolist()))
    correction = Levels()(to_network(stack([small]))) * rng.uniform(0.8, 1)
    return CorrectedPicture(ArrayPicture(hazy), correction[0].numpy()).bgr()
