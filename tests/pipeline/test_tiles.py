import cv2
import numpy as np
import pytest

import edge
from edge.errors import InputError
from edge.pipeline.geometry import Fit
from edge.pipeline.suppress import suppress
from edge.pipeline.tiles import Tiling
from edge.pipeline.views import Views
from edge.sources.base import ArrayPicture
from tests.support import detections, share_found


def test_tiles_are_equal_cover_the_frame_and_overlap():
    rng = np.random.default_rng(0)
    for width, height in rng.integers((641, 20), 3000, (40, 2)).tolist():
        covered, tiling = (
            np.zeros((height, width), np.uint8),
            Tiling.of((width, height), (640, 384)),
        )
        tiles = tiling.cut(covered)
        for tile in tiles:
            tile += 1
        assert covered.all() and {tile.shape for tile in tiles} == {(min(384, height), 640)}
        assert np.diff(sorted({left for left, _ in tiling.corners_xy})).max() <= 640 - 64


def test_a_small_frame_has_no_tiles_and_a_vast_one_is_refused():
    assert not Tiling.of((640, 360), (640, 384)).corners_xy
    with pytest.raises(InputError, match="limit"):
        Tiling.of((8000, 6000), (64, 64))


@pytest.mark.parametrize("zoom", [1, 0.6])
def test_every_object_comes_out_once_and_whole_wherever_the_seams_fall(zoom):
    """The stand-in for a detector boxes each white patch that it is shown, cut or not."""
    rng = np.random.default_rng(1)
    for _ in range(10):
        image, truth = np.zeros((1080, 1920), np.uint8), []
        for left in range(0, 1920, 320):
            for top in range(0, 1080, 270):
                (x, y), (width, height) = rng.integers(0, 60, 2), rng.choice((14, 40, 70, 190), 2)
                truth.append([left + x, top + y, left + x + width, top + y + height])
                image[top + y : top + y + height, left + x : left + x + width] = 255
        whole = Fit.to_long_side((1920, 1080), round(640 * zoom), 32)
        views, seen = Views.of(whole, whole.canvas_wh, zoom), []
        for canvas in views.canvases(ArrayPicture(image)):
            patches = cv2.connectedComponentsWithStats((canvas[..., 0] > 127).view(np.uint8))[2][1:]
            xyxy = np.hstack([patches[:, :2], patches[:, :2] + patches[:, 2:4]])
            seen.append(detections(xyxy, [0.9 if seen else 0.5] * len(xyxy)))
        found = suppress(views.merge(seen), 0.5)
        assert len(found) == len(truth) and share_found(np.array(truth), found.xyxy, 0.6) == 1


def test_tiles_find_vehicles_too_small_for_the_whole_frame(pipeline, flight, scene):
    vast = np.full((2160, 3840, 3), 110, np.uint8)
    vast[1000:1180, 1700:2020] = cv2.resize(scene, (320, 180), interpolation=cv2.INTER_AREA)
    truth = flight.truth(1)[0].xyxy / 4 + (1700, 1000, 1700, 1000)
    tiled = edge.Pipeline(tile=True)(vast).detections
    assert share_found(truth, tiled.xyxy) > share_found(truth, pipeline(vast).detections.xyxy) + 0.4


def test_tiles_spread_over_the_cores_give_what_one_core_gives(scene):
    alone, spread = (edge.Pipeline(tile=True, size=320, conf=0.05) for _ in range(2))
    alone.backend.lanes, spread.backend.lanes = 1, 3
    one, other = (each(scene[200:600, 300:1000]).detections for each in (alone, spread))
    assert len(one) and np.array_equal(one.xyxy, other.xyxy)
