"""What was written is read back, however it was saved. What is damaged gives a plain error."""

import io
import json
from contextlib import suppress

import numpy as np
import pytest
from PIL import ExifTags, Image

from edge.cli.config import read_config
from edge.cli.run import run
from edge.errors import InputError
from edge.geo.lens import read_lens
from edge.geo.stills import read_still
from edge.geo.subtitles import read_subtitles
from edge.measure.labels import load_labels
from edge.sources.images import list_images, read_image
from edge.sources.opening import open_source

seeds = pytest.mark.parametrize("seed", range(3))
ROUNDS = 40
DIALECTS = (
    "[latitude: {0:.6f}] [longitude: {1:.6f}] [rel_alt: {2:.1f} abs_alt: 607.2] </font>",
    "[focal_len : 240] [latitude : {0:.6f}] [longtitude : {1:.6f}] [altitude: {2:.1f}]",
    "GPS ({1:.6f}, {0:.6f}, 15), D 698.70m, H {2:.1f}m, G.PRY (-24.4°, 0.0°, 110.4°)",
    "HOME(8.1,47.2) 2017.8.5 14:11:51\nGPS({1:.6f},{0:.6f},19) Hb:{2:.1f} Hs:0.2",
    "GPS({0:.6f},{1:.6f},0.0M) BAROMETER:{2:.1f}M",
)
LENS = """image_width: 1280
image_height: 720
camera_matrix:
  data: [{}, 0, 639.5, 0, {}, 359.5, 0, 0, 1]
distortion_coefficients:
  data: [{}, {}, {}, {}]
"""
CONFIG = """size = {}\nconf = {}\nclasses = ["car", "vélo",]\nout = ['C:\\a.jsonl']\ntile = true"""
INSERTS = [b"-", b"9" * 400, b"e99", b"nan", b"null", b",", b".", b"\n", b"[", b'"', b"\0", b"\xff"]


def as_saved(rng, text):
    ending = rng.choice(["\n", "\r\n", " \r\n", "\n\n"])
    start, end = rng.choice(["", "\ufeff", "\ufeff\r\n"]), rng.choice(["", ending, 3 * ending])
    return (start + ending.join(text.splitlines()) + end).encode()


def damaged(rng, content):
    at, kind = rng.integers(len(content)), rng.integers(4)
    new = (b"", rng.bytes(2), INSERTS[rng.integers(len(INSERTS))], b"")[kind]
    return content[:at] + new + content[at + (3, 2, 0, len(content))[kind] :]


def any_places(rng):
    places = rng.uniform((-80, -179, -20), (80, 179, 500)) + rng.normal(0, 1e-4, (4, 3))
    return np.column_stack([places[:, :2].round(6), places[:, 2].round(1)])


def subtitles(dialect, places):
    return "".join(
        f"{n + 1}\n00:00:0{n},000 --> 00:00:0{n + 1},000\n{dialect.format(*place)}\n\n"
        for n, place in enumerate(places)
    )


def place_of(pose):
    return pose.lat, pose.lon, pose.height_m


def label_files(rng):
    """The same boxes, on an image of 1000x500, in each format."""
    xywh, classes = rng.integers(1, 250, (3, 4)), rng.integers(0, 10, 3)
    comma, space = rng.choice([",", ", "]), rng.choice([" ", "\t", "  "])
    visdrone, yolo, notes = [], [], []
    for (x, y, w, h), c in zip(xywh.tolist(), classes.tolist(), strict=True):
        visdrone.append(comma.join(map(str, (x, y, w, h, 1, c + 1, 0, 0))) + rng.choice(["", ","]))
        shares = np.divide((x + w / 2, y + h / 2, w, h), (1000, 500) * 2)
        yolo.append(space.join([str(c), *(format(s, rng.choice(["f", "e"])) for s in shares)]))
        notes.append({"image_id": 1, "category_id": 3 * c, "bbox": [x, y, w, h]})
    categories = [{"id": 3 * c, "name": f"é{c}"} for c in rng.permutation(10).tolist()]
    coco = {"images": [{"id": 1, "file_name": "a.jpg"}], "categories": categories}
    texts = {
        "annotations/a.txt": "\n".join(visdrone),
        "labels/a.txt": "\n".join(yolo),
        "a.json": json.dumps(coco | {"annotations": notes}, indent=1, ensure_ascii=False),
    }
    return texts, np.hstack([xywh[:, :2], xywh[:, :2] + xywh[:, 2:]]), classes


def read_labels(folder, name, content):
    root = folder / name.partition("/")[0].replace(".", "")
    for path, written in ((root / "images/a.jpg", b""), (root / name, content)):
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(written)
    return load_labels(root / name if name == "a.json" else root).images[0]


def photograph(rng, kind):
    """Its bytes, and the place in its tags."""
    lat, lon, height_m = any_places(rng)[0]
    exif, gps = Image.Exif(), {1: "NS"[int(lat < 0)], 3: "EW"[int(lon < 0)]}
    for tag, degrees in ((2, abs(lat)), (4, abs(lon))):
        gps[tag] = int(degrees), int(degrees * 60 % 60), round(degrees * 3600 % 60, 4)
    exif[ExifTags.IFD.GPSInfo], exif[ExifTags.Base.Orientation] = gps, 1
    exif[ExifTags.IFD.Exif] = {ExifTags.Base.FocalLengthIn35mmFilm: 24}
    exif[ExifTags.Base.XMLPacket] = xmp = f'drone-dji:RelativeAltitude="{height_m:+.2f}"'.encode()
    image = Image.fromarray(rng.integers(0, 256, (6, 8, 3), np.uint8))
    image.save(file := io.BytesIO(), kind, exif=exif.tobytes(), xmp=xmp)
    return file.getvalue(), (lat, lon, height_m)


@seeds
@pytest.mark.parametrize("dialect", range(len(DIALECTS)))
def test_subtitles_give_their_places_and_cut_short_no_others(tmp_path, seed, dialect):
    rng, path = np.random.default_rng([seed, dialect]), tmp_path / "a.srt"
    places = any_places(rng)
    path.write_bytes(content := as_saved(rng, subtitles(DIALECTS[dialect], places)))
    timeline = read_subtitles(path, None)
    found = np.array([place_of(timeline.pose_at(time_s)) for time_s in range(4)])
    assert found == pytest.approx(places, abs=1e-9)
    for length in range(len(content) - 110, len(content)):
        path.write_bytes(content[:length])
        timeline = read_subtitles(path, None)
        pose = timeline.pose_at(last := round(timeline.span_s[1]))
        assert (pose.lat, pose.lon) == pytest.approx(places[last, :2], abs=1e-9)
        assert pose.height_m in (None, places[last, 2])


@seeds
def test_labels_give_their_boxes(tmp_path, seed):
    rng = np.random.default_rng(seed)
    for _ in range(15):
        texts, xyxy, classes = label_files(rng)
        for name, text in texts.items():
            image = read_labels(tmp_path, name, as_saved(rng, text))
            assert image.xyxy_px((1000, 500)) == pytest.approx(xyxy, abs=0.01)
            assert image.class_ids.tolist() == classes.tolist()


@seeds
def test_calibrations_and_options_give_their_numbers(tmp_path, seed):
    rng, path = np.random.default_rng(seed), tmp_path / "a"
    for _ in range(15):
        focal_px, distortion = (
            rng.uniform(300, 4000, 2),
            rng.normal(0, 10.0 ** -rng.integers(1, 7, 4)),
        )
        path.write_bytes(as_saved(rng, LENS.format(*focal_px, *distortion)))
        lens = read_lens(path)
        assert (*lens.focal, *lens.distortion) == pytest.approx((*focal_px / 1280, *distortion))
        size, conf = rng.integers(32, 4000), rng.uniform(0.01, 1)
        path.write_bytes(as_saved(rng, CONFIG.format(size, conf)))
        values = read_config(path, run, run)
        assert (int(values["size"]), float(values["conf"])) == (size, conf)
        assert (values["classes"], values["targets"]) == ("car,vélo", ["C:\\a.jsonl"])


@seeds
@pytest.mark.parametrize("kind", ["JPEG", "TIFF", "WEBP"])
def test_a_geotag_gives_its_place_in_every_hemisphere(tmp_path, seed, kind):
    rng = np.random.default_rng(seed)
    for _ in range(8):
        content, place = photograph(rng, kind)
        (tmp_path / "a").write_bytes(content)
        assert place_of(read_still(tmp_path / "a", None)[0]) == pytest.approx(place, abs=1e-7)


@seeds
def test_numbered_names_come_in_the_order_of_their_numbers(tmp_path, seed):
    rng = np.random.default_rng(seed)
    numbers = sorted(set(map(tuple, (10 ** rng.uniform(0, (1, 5), (40, 2))).astype(int).tolist())))
    names = [f"{rng.choice(['dji', 'DJI'])}{a}_{b:0{rng.integers(1, 6)}}.jpg" for a, b in numbers]
    for name in rng.permutation(names):
        (tmp_path / name).touch()
    assert [path.name for path in list_images(tmp_path)] == names


@seeds
@pytest.mark.filterwarnings("ignore::RuntimeWarning")
def test_damaged_text_gives_finite_numbers_or_a_plain_error(tmp_path, seed):
    rng, path = np.random.default_rng(seed), tmp_path / "a"
    for _ in range(ROUNDS):
        for name, text in label_files(rng)[0].items():
            with suppress(InputError):
                image = read_labels(tmp_path, name, damaged(rng, text.encode()))
                assert np.isfinite(image.boxes).all() and image.class_ids.min(initial=0) >= -1
        path.write_bytes(damaged(rng, subtitles(rng.choice(DIALECTS), any_places(rng)).encode()))
        with suppress(InputError):
            timeline = read_subtitles(path, 0)
            for time_s in timeline.span_s:
                json.dumps(timeline.pose_at(time_s).record(), allow_nan=False)
        path.write_bytes(damaged(rng, LENS.format(900, 900, 0.1, 0, 0, 0).encode()))
        with suppress(InputError):
            assert min(read_lens(path).focal) > 0
        path.write_bytes(damaged(rng, CONFIG.format(640, 0.5).encode()))
        with suppress(InputError):
            assert read_config(path, run, run).keys() <= {each.name for each in run.params}


@seeds
@pytest.mark.parametrize("kind", ["JPEG", "PNG", "TIFF", "WEBP"])
@pytest.mark.filterwarnings("ignore:::PIL")
def test_a_damaged_photograph_gives_pixels_or_a_plain_error(tmp_path, seed, kind):
    rng, path = np.random.default_rng(seed), tmp_path / "a.jpg"
    content, _ = photograph(rng, kind)
    for _ in range(ROUNDS):
        path.write_bytes(damaged(rng, content))
        pose, _ = read_still(path, None)
        json.dumps(pose and pose.record(), allow_nan=False)
        with suppress(InputError):
            picture = next(open_source(path).frames()).picture
            assert picture.bgr((2, 2)).shape == (2, 2, 3)
            assert read_image(path).shape == (*picture.size_wh[::-1], 3)
