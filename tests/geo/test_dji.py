import re

import cv2
import numpy as np
import pytest
from PIL import ExifTags, Image

from edge.errors import InputError
from edge.geo.earth import LocalPlane
from edge.geo.find import utc_text
from edge.geo.locator import Locator
from edge.geo.stills import read_still
from edge.geo.subtitles import read_subtitles
from edge.pipeline.geometry import size_of
from edge.pipeline.settings import Settings
from edge.sources.images import read_image
from tests.support import detections, real_data

N = r"(-?[\d.]+)"
NAMED = rf"latitude ?: {N}\] \[longt?itude ?: {N}\]"
# How to read each file's raw text: its pattern, and where in that latitude, longitude, height are.
DIALECTS = {
    "matrice_300.srt": (rf"GPS\({N},{N},.*BAROMETER:{N}", (0, 1, 2)),
    "mavic_2_style.SRT": (NAMED, (0, 1)),
    "mavic_3.srt": (rf"{NAMED} \[rel_alt: {N}", (0, 1, 2)),
    "mavic_air2.srt": (rf"{NAMED} \[altitude: {N}", (0, 1, 2)),
    "mavic_pro.SRT": (rf"GPS\({N},{N},.*BAROMETER:{N}", (1, 0, 2)),
    "old_format.SRT": (rf"GPS\({N},{N},.*Hb:{N}", (1, 0, 2)),
    "p4_rtk.SRT": (rf"GPS \({N}, {N},.* H {N}m", (1, 0, 2)),
    "p4p_sample.SRT": (rf"GPS \({N}, {N},.* H {N}m", (1, 0, 2)),
}
CUE = (
    "{n}\n00:00:0{n},000 --> 00:00:0{n},040\n<font size='28'>FrameCnt: {n}, DiffTime: 40ms\n"
    "2025-06-01 14:03:2{n}.500\n[focal_len: 24.00] [dzoom_ratio: 1.00], [latitude: -47.10000{n}] "
    "[longitude: 8.200000] [rel_alt: 70.5 abs_alt: 607.2] "
    "[gb_yaw: {yaw} gb_pitch: -63.1 gb_roll: 0.0] </font>\n\n"
)
NEWER = CUE.format(n=1, yaw=179) + CUE.format(n=2, yaw=-177)


def locate(pose, points, size_wh, **settings):
    found = detections(np.hstack([np.subtract(points, 1), np.add(points, 1)]))
    return Locator(Settings(**settings))(found, pose, size_wh)[0]


def test_every_sample_is_covered_here():
    names = {path.name for path in real_data("telemetry/dji_srt").iterdir()}
    assert names == {*DIALECTS, "mavic_air.SRT"}


@pytest.mark.parametrize("name", DIALECTS)
def test_each_cue_gives_the_position_in_its_raw_text(name):
    path, (pattern, order) = real_data(f"telemetry/dji_srt/{name}"), DIALECTS[name]
    text, timeline = path.read_text("utf-8"), read_subtitles(path, None)
    rows = np.array(re.findall(pattern, text), float)[:, order]
    starts = re.findall(r"(\d\d):(\d\d),(\d+) -->", text)
    times_s = [60 * int(m) + int(s) + int(ms) / 1000 for m, s, ms in starts]
    if not starts:
        clocks_s = np.array(re.findall(r" (\d\d):(\d\d):(\d\d)", text), int) @ (3600, 60, 1)
        times_s = (clocks_s - clocks_s[0]).tolist()
    # One sample repeats a second. The first cue at a time counts.
    for time_s, row in dict(zip(times_s[::-1], rows[::-1], strict=True)).items():
        pose = timeline.pose_at(time_s)
        assert (pose.lat, pose.lon, pose.height_m)[: len(row)] == pytest.approx(row, abs=1e-9)
    (record,) = locate(pose, [(960, 540)], (1920, 1080), fov=70).records()
    assert record.get("unlocated") == (None if name == "p4_rtk.SRT" else "camera angle unknown")


def test_subtitles_without_a_position_are_refused():
    with pytest.raises(InputError, match="no position"):
        read_subtitles(real_data("telemetry/dji_srt/mavic_air.SRT"), None)


def test_the_details_of_the_real_dialects():
    rtk, air, three, matrice = (
        read_subtitles(real_data(f"telemetry/dji_srt/{name}"), None).pose_at(0)
        for name in ("p4_rtk.SRT", "mavic_air2.srt", "mavic_3.srt", "matrice_300.srt")
    )
    assert rtk.gimbal_deg == pytest.approx((110.4, -24.4, 0), abs=1e-6)
    assert rtk.aircraft_deg == pytest.approx((110.1, 2.7, -7))
    assert air.lens == three.lens and air.lens.focal[0] == pytest.approx(24 / 34.6, 1e-3)
    assert matrice.slack_m > 3 > 0.1 > rtk.slack_m  # Four decimals are steps of 11 m.


@pytest.mark.parametrize(
    "saved",
    [
        NEWER,
        "\ufeff" + NEWER.replace("\n", "\r\n"),
        NEWER.replace("\n", " \n\n"),
        NEWER + "3\n00:0",
    ],
    ids=["plain", "windows", "spaced", "cut short"],
)
def test_the_newer_dialect_however_it_was_saved(here, saved):
    (here / "a.srt").write_bytes(saved.encode())
    timeline = read_subtitles(here / "a.srt", 2)
    pose = timeline.pose_at(1.5)
    assert (pose.lat, pose.lon, pose.height_m) == pytest.approx((-47.1000015, 8.2, 70.5), abs=1e-9)
    assert pose.gimbal_deg == pytest.approx((-179, -63.1, 0), abs=1e-6) and pose.lens
    assert utc_text(timeline.utc_at(1.5)) == "2025-06-01T12:03:22.000Z"
    assert read_subtitles(here / "a.srt", None).utc_at(1.5) is None


@pytest.mark.parametrize(
    "text", [NEWER.replace(".", ","), re.sub(r"itude: [-\d.]+", "itude: 0.000000", NEWER)]
)
def test_decimal_commas_and_zeros_are_no_position(here, text):
    (here / "a.srt").write_text(text)
    with pytest.raises(InputError, match="no position"):
        read_subtitles(here / "a.srt", None)


def test_matched_ground_points_of_the_survey_stills_land_together():
    paths = [real_data(f"telemetry/dji_stills/100_0005_01{n}.tif") for n in (40, 42)]
    images, poses = list(map(read_image, paths)), [read_still(path, None)[0] for path in paths]
    assert (poses[0].lat, poses[0].lon, poses[0].height_m) == (24.67974247, 120.95147418, 99.88)
    assert (poses[1].lat, poses[1].lon, poses[1].height_m) == (24.67986947, 120.95135295, 99.89)
    # Matched and sifted by the pictures alone, so that the poses have no say in which count.
    keys, features = zip(
        *(cv2.SIFT_create().detectAndCompute(x, None) for x in images), strict=True
    )
    nearest = cv2.BFMatcher().knnMatch(*features, 2)
    matches = [best for best, second in nearest if best.distance < 0.75 * second.distance]
    points = np.array([(keys[0][m.queryIdx].pt, keys[1][m.trainIdx].pt) for m in matches]) + 0.5
    points = points[cv2.findFundamentalMat(*points.swapaxes(0, 1), cv2.FM_RANSAC, 3)[1][:, 0] > 0]
    places = [locate(poses[i], points[:, i], size_of(images[i])).places for i in (0, 1)]
    plane = LocalPlane(poses[0].lat, poses[0].lon)
    apart_m = np.hypot(*(plane.to_metres(places[0][:, :2]) - plane.to_metres(places[1][:, :2])).T)
    inside = np.mean(apart_m <= np.hypot(places[0][:, 2], places[1][:, 2]))
    print(f"{len(points)} points, a median {np.median(apart_m):.2f} m apart, {inside:.0%} inside")
    assert len(points) > 30 and np.median(apart_m) <= 4


def test_the_thermal_still_has_a_position_but_looks_at_the_horizon():
    pose, utc_s = read_still(real_data("telemetry/dji_stills/DJI_XT2.jpg"), 5.5)
    in_exif = 9 + 58 / 60 + 19.7665 / 3600, 76 + 22 / 60 + 40.0291 / 3600
    assert (pose.lat, pose.lon) == pytest.approx(in_exif, abs=1e-9)
    assert utc_text(utc_s) == "2018-07-27T09:21:54.000Z"
    assert locate(pose, [(320, 256)], (640, 512), fov=32).grounds[0] == "near the horizon"


def test_a_southern_geotag_with_xmp_elements_and_a_time_zone(here):
    exif, tag = Image.Exif(), ExifTags.Base
    exif[ExifTags.IFD.GPSInfo] = {1: "S", 2: (33, 30, 0), 3: "W", 4: (70, 15, 36)}
    exif[ExifTags.IFD.Exif] = {
        tag.DateTimeOriginal: "2025:06:01 08:00:00",
        tag.OffsetTimeOriginal: "-04:00",
        tag.FocalLengthIn35mmFilm: 36,
    }
    fields = {"RelativeAltitude": "+50", "GimbalYawDegree": 10, "GimbalPitchDegree": -90}
    fields["GimbalRollDegree"] = 0
    xmp = "".join(f"<drone-dji:{k}>{x}</drone-dji:{k}>" for k, x in fields.items()).encode()
    Image.new("RGB", (60, 40)).save("a.jpg", exif=exif, xmp=xmp)
    pose, utc_s = read_still(here / "a.jpg", None)
    assert (pose.lat, pose.lon, pose.height_m) == pytest.approx((-33.5, -70.26, 50))
    assert pose.gimbal_deg == (10, -90, 0) and pose.lens.focal == pytest.approx((1, 1))
    assert utc_text(utc_s) == "2025-06-01T12:00:00.000Z"
    exif[tag.Orientation] = 6
    Image.new("RGB", (60, 40)).save("turned.jpg", exif=exif, xmp=xmp)
    turned = read_still(here / "turned.jpg", None)[0]
    assert turned.gimbal_deg is None and turned.lens is None
    Image.new("RGB", (60, 40)).save("plain.png")
    assert read_still(here / "plain.png", None) == (None, None)
