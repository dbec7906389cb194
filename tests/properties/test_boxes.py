"""Whatever the sizes, a box that goes into a detector's view comes back to its place."""

import cv2
import numpy as np
import pytest
from PIL import ExifTags, Image

from edge.pipeline.geometry import Fit, resize, scaled_to, size_of
from edge.pipeline.views import Views
from edge.sources.opening import open_source
from tests.support import detections

seeds = pytest.mark.parametrize("seed", range(4))


def any_size(rng, low, high):
    """As often a sliver as a square."""
    return tuple(np.exp(rng.uniform(np.log(low), np.log(high), 2)).round().astype(int).tolist())


def any_boxes(rng, size_wh, count):
    return np.sort(rng.uniform(0, size_wh, (count, 2, 2)), axis=1).reshape(count, 4)


def ramps(size_wh):
    """Each pixel holds where its middle is, in fractions of the width and the height."""
    across, down = np.meshgrid(*((np.arange(side) + 0.5) / side for side in size_wh))
    return np.dstack([across, down, across]).astype(np.float32)


@seeds
def test_a_fit_keeps_the_shape_and_returns_every_box(seed):
    rng = np.random.default_rng(seed)
    for _ in range(200):
        frame_wh, long_px = any_size(rng, 1, 12_000), int(rng.integers(32, 2000))
        stride_px = int(rng.choice([1, 8, 32, 64]))
        tight = Fit.to_long_side(frame_wh, long_px, stride_px)
        spare_px = np.subtract(tight.canvas_wh, tight.content_wh)
        assert max(tight.content_wh) == long_px and not np.any(np.mod(tight.canvas_wh, stride_px))
        assert spare_px.min() >= 0 and spare_px.max() < stride_px
        exact_wh = np.multiply(frame_wh, long_px / max(frame_wh))
        assert np.abs(exact_wh - tight.content_wh).max() < 1

        for fit in (tight, tight.within(any_size(rng, 32, 2000))):
            assert np.all(np.less_equal(fit.content_wh, fit.canvas_wh)) and min(fit.content_wh) > 0
            boxes = any_boxes(rng, frame_wh, 5)
            seen = (boxes / (frame_wh * 2) * (fit.content_wh * 2)).astype(np.float32)
            assert np.abs(fit.to_frame(seen) - boxes).max() < 0.01
            astray = fit.to_frame(rng.uniform(-3000, 6000, (5, 4)).astype(np.float32))
            assert astray.min() >= 0 and np.all(astray <= frame_wh * 2)


@seeds
def test_resizing_shifts_nothing(seed):
    rng = np.random.default_rng(seed)
    for _ in range(20):
        from_wh = any_size(rng, 40, 1200)
        to_wh = scaled_to(from_wh, int(rng.integers(8, max(from_wh))))
        shift = resize(ramps(from_wh), to_wh) - ramps(to_wh)
        assert np.abs(shift[..., :2] * to_wh).max() < 0.01


@seeds
def test_a_jpeg_decoded_small_shifts_nothing_however_it_is_turned(tmp_path, monkeypatch, seed):
    monkeypatch.setattr("edge.sources.encoded.MIN_REDUCED_PIXELS", 0)
    rng = np.random.default_rng(seed)
    for orientation in range(1, 9):
        exif = Image.Exif()
        exif[ExifTags.Base.Orientation] = orientation
        waves = 128 + 100 * np.sin(6 * ramps(any_size(rng, 200, 400)))
        stored = Image.fromarray(waves.round().astype(np.uint8))
        stored.save(tmp_path / "a.jpg", exif=exif, quality=100, subsampling=0)
        picture = next(open_source(tmp_path / "a.jpg").frames()).picture
        to_wh = scaled_to(picture.size_wh, int(max(picture.size_wh) / rng.uniform(2, 18)))
        small, whole = picture.bgr(to_wh), picture.bgr()
        assert size_of(small) == to_wh and size_of(whole) == picture.size_wh
        wanted = cv2.resize(whole.astype(np.float32), to_wh)
        assert np.abs(small - wanted).mean() < 1.5


@seeds
def test_an_object_within_the_overlap_is_whole_in_some_tile_and_comes_back_exactly(seed):
    rng = np.random.default_rng(seed)
    for _ in range(15):
        frame_wh, zoom = any_size(rng, 900, 5000), float(rng.choice([1, 0.75]))
        whole = Fit.to_long_side(frame_wh, int(rng.integers(480, 641)), 32)
        views = Views.of(whole, whole.canvas_wh, zoom)
        tiling = views.tiling
        sides = rng.uniform(2, tiling.overlap_px - 6, (40, 2))
        # Clipped, so that some touch the frame's own edges, which are no seams.
        corners = rng.uniform(-0.1, 1.1, (40, 2)).clip(0, 1) * (tiling.image_wh - sides)
        boxes = np.hstack([corners, corners + sides])
        seen = [detections([])]
        for corner in tiling.corners_xy:
            cut = np.clip(boxes - corner * 2, 0, tiling.tile_wh * 2)
            seen.append(detections(cut[np.all(cut[:, 2:] > cut[:, :2], axis=1)]))

        truth = boxes / (tiling.image_wh * 2) * (frame_wh * 2)
        apart_px = np.abs(views.merge(seen).xyxy[:, None] - truth).max(2)
        assert apart_px.min(0).max() < 0.01, "an object was lost"
        assert apart_px.min(1).max() < 0.01, "a fragment was kept"
