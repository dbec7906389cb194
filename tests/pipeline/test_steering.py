import itertools

import cv2
import numpy as np
import pytest

import edge
from edge.measure import degrade
from edge.measure.image_metrics import psnr_db
from edge.pipeline import conditions, governor
from edge.pipeline.enhancement import AUTOMATIC_ENHANCERS
from edge.pipeline.governor import Governor, size_ladder
from edge.sources.images import list_images, read_image
from tests.support import real_data, write_video


def simulate(cost_s, duration_s):
    """A 30 Hz camera, and a device on which a frame takes `cost_s(time, size)`."""
    steer, now_s, history = Governor(size_ladder(640), 30, 1), 0.0, []
    while now_s < duration_s:
        spent_s = cost_s(now_s, steer.size_px)
        now_s += max(spent_s, 1 / 30)
        history.append((now_s, steer.size_px, spent_s))
        steer.observe(steer.size_px, spent_s, now_s)
    return history


def moves(history):
    return [size for size, _ in itertools.groupby(size for _, size, _ in history)]


def test_a_hot_device_gets_a_smaller_size_and_the_full_one_back():
    history = simulate(lambda t, size: (0.06 if 5 < t < 20 else 0.02) * (size / 640) ** 2, 40)
    assert moves(history) == [640, 384, 512, 640]
    assert all(spent_s < 1 / 30 for at_s, _, spent_s in history if at_s > 7)


def test_one_slow_frame_moves_nothing():
    assert moves(simulate(lambda t, _: 0.4 if 5 < t < 5.04 else 0.028, 10)) == [640]


def test_a_size_that_looks_affordable_but_is_not_is_tried_ever_more_rarely():
    history = simulate(lambda _, size: 0.05 if size == 640 else 0.01, 300)
    assert 2 < moves(history).count(640) <= 8


def test_records_give_the_size_that_an_impossible_rate_comes_to(clip, monkeypatch):
    monkeypatch.setattr(governor, "WINDOW_S", 0)
    results = edge.Pipeline(fps=1000).stream(clip, overlap=False)
    sizes = [result.record()["size"] for result in results]
    assert len(sizes) == 12 and sizes[0] == 640 and sizes[-1] == 256


def test_auto_follows_the_weather_in_real_images():
    auto, rng = edge.Pipeline(None, enhance="auto"), np.random.default_rng(0)
    folder = real_data("visdrone/val/images")
    real_pan = read_image(next(folder.glob("0000316_00401*")))
    assert auto(real_pan).enhanced == ("deblur",)
    for path in list_images(folder)[:75:25]:
        clear = read_image(path)
        hazy, blurred = degrade.haze(clear, 0.3, 220), degrade.gaussian_blur(clear, 3)
        assert auto(clear).enhanced == ()
        assert auto(degrade.noise(hazy, rng, 2)).enhanced == ("dehaze",)
        assert auto(degrade.noise(blurred, rng, 2)).enhanced == ("deblur",)


def test_haze_that_hovers_at_the_threshold_does_not_flap(tmp_path, small_frames):
    off, on = conditions.THRESHOLDS["dehaze"]
    veiled = [degrade.haze(small_frames[0], share, 220) for share in np.linspace(0.1, 1, 90)]

    def reading(value):
        return min(veiled, key=lambda image: abs(conditions.haze_reading(image) - value))

    low, high = reading(0.7 * off + 0.3 * on), reading(0.3 * off + 0.7 * on)
    images = [veiled[-1], high, low, high, veiled[10], low, high, low, veiled[-1]]
    clip = write_video(tmp_path / "a.mp4", images, pts=range(0, 90, 10))
    applied = ["dehaze" in r.enhanced for r in edge.Pipeline(None, enhance="auto").stream(clip)]
    assert applied == [False] * 4 + [True] * 4 + [False]


@pytest.mark.parametrize("model", [*AUTOMATIC_ENHANCERS, "stretch", "degrain"])
@pytest.mark.parametrize("level", [0, 128, 255])
def test_nothing_is_drawn_on_a_flat_frame(model, level):
    flat = np.full((200, 900, 3), level, np.uint8)
    assert np.abs(edge.Pipeline(model)(flat).image().astype(int) - level).max() <= 4


def test_deblurring_sharpens_the_full_frame_and_spares_a_sharp_one(scene):
    deblur, blurred = edge.Pipeline("deblurnet"), degrade.gaussian_blur(scene, 2.2)
    assert psnr_db(deblur(blurred).image(), scene) > psnr_db(blurred, scene) + 1.5
    assert cv2.absdiff(deblur(scene).image(), scene).mean() < 2


def test_degraining_calms_noise_and_spares_an_edge_and_a_speck():
    clean = np.full((120, 200, 3), 80, np.uint8)
    clean[:, 100:], clean[60, 50] = 110, 120
    degrain, noisy = edge.Pipeline("degrain"), degrade.noise(clean, np.random.default_rng(0), 4)
    assert np.array_equal(degrain(clean).image(), clean)
    before, after = ((x.mean(2) - clean[..., 0]).std() for x in (noisy, degrain(noisy).image()))
    assert after < 0.6 * before


def test_grainnet_takes_grain_from_a_dehazed_frame(scene):
    hazy = degrade.noise(degrade.haze(scene, 0.25, 220), np.random.default_rng(0), 2)
    dehazed = degrade.haze(degrade.jpeg(hazy, 90), 1 / 0.25, 220)
    grainy, clear = (cv2.resize(image, (640, 360)) for image in (dehazed, scene))
    assert psnr_db(edge.Pipeline("grainnet")(grainy).image(), clear) > psnr_db(grainy, clear) + 0.3


def test_hazenet_undoes_uneven_haze_more_truly_than_the_stretch():
    rng, gains_db = np.random.default_rng(0), []
    learnt, plain = edge.Pipeline("hazenet"), edge.Pipeline("stretch")
    for path in sorted(real_data("visdrone/val/images").iterdir())[::10]:
        hazy = degrade.random_haze(clear := read_image(path), rng, 0.3)
        gains_db.append(psnr_db(learnt(hazy).image(), clear) - psnr_db(plain(hazy).image(), clear))
    assert np.mean(gains_db) > 2


def test_auto_dehazes_a_hazy_frame_and_does_not_smooth_it(scene):
    hazy = degrade.noise(degrade.haze(scene, 0.3, 220), np.random.default_rng(0), 2)
    auto, named = (edge.Pipeline(None, enhance=each)(hazy) for each in ("auto", "hazenet"))
    assert np.array_equal(auto.image(), named.image())
    assert auto.enhanced == named.enhanced == ("dehaze",)
