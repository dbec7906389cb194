"""Ordinary image files, each beside the clean picture that it holds."""

import io
import struct
import subprocess
import zlib

import cv2
import numpy as np
import pytest
from PIL import ExifTags, Image

from edge.errors import InputError
from edge.pipeline.geometry import resize
from edge.sources.encoded import EncodedImage
from edge.sources.images import list_images, read_image
from edge.sources.opening import open_source
from tests.support import COMMAND, assert_refused, read_records, real_data, share_found, uav_edge

STORED_AS = {
    1: lambda upright: upright,
    2: np.fliplr,
    3: lambda upright: np.rot90(upright, 2),
    4: np.flipud,
    5: lambda upright: upright.swapaxes(0, 1),
    6: np.rot90,
    7: lambda upright: np.rot90(upright, 2).swapaxes(0, 1),
    8: lambda upright: np.rot90(upright, -1),
}
TRUEST = {"quality": 100, "subsampling": 0, "lossless": True, "method": 0}


def pillow(bgr):
    return Image.fromarray(np.ascontiguousarray(bgr[..., ::-1]))


def save(path, upright, orientation=1, **options):
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = orientation
    options = ({} if path.suffix == ".tif" else TRUEST) | options
    pillow(STORED_AS[orientation](upright)).save(path, exif=exif, **options)
    return path


def picture_of(path):
    return next(open_source(path).frames()).picture


def names_in(folder):
    return sorted(path.name for path in folder.iterdir())


def strays(image, clean):
    assert image.shape == clean.shape and image.dtype == np.uint8
    return cv2.absdiff(image, np.ascontiguousarray(clean))


def assert_same_objects(result, clean):
    """Rounding may move a box across the threshold, but not a confident one."""
    assert result.size_wh == clean.size_wh
    for one, other in ((result, clean), (clean, result)):
        sure = one.detections[one.detections.scores >= np.median(one.detections.scores)]
        assert len(sure) and share_found(sure.xyxy, other.detections.xyxy, 0.7) >= 0.85


@pytest.fixture(autouse=True)
def small_jpegs_stand_for_large_ones(monkeypatch):
    monkeypatch.setattr("edge.sources.encoded.MIN_REDUCED_PIXELS", 0)


@pytest.fixture
def clean(small_frames):
    """Soft, so that two ways of reducing it agree."""
    return cv2.GaussianBlur(small_frames[0], (0, 0), 1.5)[:179, :317]


@pytest.mark.parametrize("suffix", [".jpg", ".png", ".webp", ".tif"])
def test_every_exif_orientation_gives_the_upright_picture(tmp_path, clean, suffix):
    for orientation in STORED_AS:
        path = save(tmp_path / f"a{suffix}", clean, orientation)
        assert picture_of(path).size_wh == (317, 179)
        assert strays(read_image(path), clean).max() <= (4 if suffix == ".jpg" else 0)
        assert strays(picture_of(path).bgr((79, 44)), resize(clean, (79, 44))).mean() < 3


def test_boxes_refer_to_the_upright_picture_at_its_full_size(tmp_path, pipeline, scene):
    large = cv2.resize(scene, (2563, 1445))
    (result,) = pipeline.stream(save(tmp_path / "a.jpg", large, 6))
    assert_same_objects(result, pipeline(large))
    assert strays(result.image(), large).max() <= 4


@pytest.mark.parametrize(
    ("name", "mode", "options", "most"),
    [
        ("a.png", "RGBA", {}, 0),
        ("a.tif", "RGBA", {}, 0),
        ("a.webp", "RGBA", TRUEST, 0),
        ("a.png", "P", {}, 0),
        ("a.png", "P", {"transparency": bytes(range(256))}, 0),
        ("a.tif", "P", {}, 0),
        ("a.png", "L", {}, 0),
        ("a.png", "LA", {}, 0),
        ("a.jpg", "L", TRUEST, 2),
        ("a.jpg", "CMYK", TRUEST, 2),
        ("a.tif", "CMYK", {}, 0),
        ("a.tif", "RGB", {"compression": "tiff_lzw"}, 0),
        ("a.jpg", "RGB", TRUEST | {"progressive": True}, 4),
        ("a.jpg", "RGB", TRUEST | {"exif": b"Exif\0\0broken"}, 4),
        ("a.jpg", "RGB", {"format": "PNG"}, 0),
        ("a.BMP", "RGB", {}, 0),
    ],
)
@pytest.mark.filterwarnings("error")
def test_every_kind_of_pixel_reads_as_plain_colour(tmp_path, clean, name, mode, options, most):
    stored = pillow(clean).convert(mode)
    if mode == "P":
        clean = np.reshape(stored.getpalette(), (-1, 3)).astype(np.uint8)[stored][..., ::-1]
    elif mode.startswith("L"):
        clean = np.dstack([stored.getchannel(0)] * 3)
    if mode.endswith("A"):
        stored.putalpha(128)
    stored.save(tmp_path / name, **options)
    assert strays(read_image(tmp_path / name), clean).max() <= most
    assert strays(picture_of(tmp_path / name).bgr((79, 44)), resize(clean, (79, 44))).mean() < 3


def test_a_cameras_preview_is_not_taken_for_the_picture(tmp_path, clean):
    preview = [Image.new("RGB", (80, 45))]
    path = save(tmp_path / "a.jpg", clean, format="MPO", save_all=True, append_images=preview)
    assert strays(read_image(path), clean).max() <= 4
    assert EncodedImage(path).reduction_for((79, 44)) == 4


def test_zeros_after_a_whole_jpeg_are_only_padding(tmp_path, clean):
    path = save(tmp_path / "a.jpg", clean)
    path.write_bytes(path.read_bytes() + bytes(4096))
    assert strays(read_image(path), clean).max() <= 4


def test_grey_alpha_and_16_bits_give_the_boxes_of_plain_colour(tmp_path, pipeline, scene):
    colour = cv2.resize(scene, (640, 360))
    grey = cv2.cvtColor(colour, cv2.COLOR_BGR2GRAY)
    for stored, twin in (
        (grey, np.dstack([grey] * 3)),
        (grey[..., None], np.dstack([grey] * 3)),
        (np.dstack([colour, grey]), colour),
        (colour * np.uint16(257), colour),
    ):
        cv2.imwrite(str(tmp_path / "a.png"), stored)
        (from_file,), wanted = pipeline.stream(tmp_path / "a.png"), pipeline(twin).detections
        assert from_file.detections.records() == wanted.records() != []
        assert pipeline(stored).detections.records() == wanted.records()


def test_big_endian_counts_read_as_little_endian_ones(tmp_path):
    counts = np.arange(29_000, 30_024, dtype=np.uint16).reshape(32, 32)
    Image.frombytes("I;16B", (32, 32), counts.astype(">u2").tobytes()).save(tmp_path / "a.tif")
    assert np.array_equal(read_image(tmp_path / "a.tif"), picture_of(counts).bgr())


def test_any_name_in_any_folder_gives_the_same_records(here, clean):
    folder, content = here / "Flüge 飞行 %d", save(here / "a.jpg", clean).read_bytes()
    names = ["1.jpg", "2 vol été.JPG", "3 드론.JPEG", "4 無人機 [a]'#.Jpg"]
    folder.mkdir()
    for name in names:
        (folder / name).write_bytes(content)
    done = uav_edge(
        "run", folder, "--size", 320, "--conf", 0.01, "--out", "a.jsonl", "--out", "结果/"
    )
    assert done.exit_code == 0
    records = read_records("a.jsonl")
    assert [record["source"] for record in records] == names_in(here / "结果") == names
    assert all(record["detections"] == records[0]["detections"] != [] for record in records)


def test_a_folder_is_in_natural_order_without_its_side_files(tmp_path):
    wanted = ["DJI_2.JPG", "dji_9.png", "DJI_0010.JPG", "DJI_11.tif", "é².jpg"]
    for name in [*wanted, "._DJI_2.JPG", ".DS_Store", "Thumbs.db", "DJI_2.SRT", "DJI_2.DNG"]:
        (tmp_path / name).touch()
    (tmp_path / "folder.jpg").mkdir()
    assert [path.name for path in list_images(tmp_path)] == wanted


@pytest.mark.parametrize("options", [[], ["--tile", "--track", "--enhance", "auto"]])
def test_odd_and_tiny_pictures_go_through_whole(here, options):
    sizes = [(33, 31), (1, 1), (2, 3), (1, 301), (301, 1), (1001, 7)]
    (here / "in").mkdir()
    for index, size_wh in enumerate(sizes):
        Image.new("RGB", size_wh, (90, 120, 60)).save(f"in/{index}.jpg")
    done = uav_edge("run", "in", "--size", 96, *options, "--out", "out/", "--out", "a.mp4")
    assert done.exit_code == 0, done.stderr
    assert [picture_of(path).size_wh for path in list_images(here / "out")] == sizes


def test_48_megapixels_are_detected_on_without_being_decoded_whole(
    tmp_path, pipeline, scene, monkeypatch
):
    monkeypatch.undo()
    small, sizes, decode = cv2.resize(scene[:, :960], (1000, 750)), [], EncodedImage.decode
    cv2.imwrite(str(tmp_path / "a.jpg"), cv2.resize(small, (8000, 6000), interpolation=0))

    def noted(*arguments):
        sizes.append((decoded := decode(*arguments)).image.shape)
        return decoded

    monkeypatch.setattr(EncodedImage, "decode", noted)
    (result,), wanted = pipeline.stream(tmp_path / "a.jpg"), pipeline(small).detections
    assert result.size_wh == (8000, 6000) and sizes == [(750, 1000, 3)]
    sure = wanted[wanted.scores >= np.median(wanted.scores)]
    assert share_found(8 * sure.xyxy, result.detections.xyxy, 0.7) >= 0.85


def test_a_jpeg_of_a_few_megapixels_gives_the_very_boxes_of_its_pixels(
    tmp_path, pipeline, scene, monkeypatch
):
    monkeypatch.undo()
    (result,) = pipeline.stream(path := save(tmp_path / "a.jpg", cv2.resize(scene, (2000, 1500))))
    assert result.detections.records() == pipeline(read_image(path)).detections.records() != []


def test_asking_for_whole_pictures_changes_no_box_and_needs_no_file(tmp_path, pipeline, scene):
    paths = [save(tmp_path / f"{index}.jpg", scene) for index in range(3)]
    alone = list(pipeline.stream(tmp_path, overlap=False))
    for result, wanted in zip(pipeline.stream(tmp_path, overlap=False), alone, strict=True):
        assert strays(result.image(), scene).max() <= 4
        assert result.record() == wanted.record()
    paths[2].unlink()
    assert strays(alone[2].image(), scene).max() <= 4


def test_each_bad_image_is_named_and_the_rest_is_done(here, clean):
    (here / "in").mkdir()
    jpeg, png = (save(here / f"in/{name}", clean).read_bytes() for name in ("1.jpg", "9.png"))
    bad = {
        "2 empty.jpg": b"",
        "3 text.jpg": b"<html>",
        "4 cut 飞.jpg": jpeg[: len(jpeg) // 2],
        "5 power lost.jpg": jpeg[: len(jpeg) // 2].ljust(len(jpeg), b"\0"),
        "6 cut.png": png[: len(png) // 2],
    }
    for name, content in bad.items():
        (here / "in" / name).write_bytes(content)
    (here / "in/7 link.jpg").symlink_to("gone")
    Image.new("F", (8, 8)).save("in/8 float.tif")
    done = uav_edge("run", "in", "--size", 96, "--out", "a.jsonl", "--out", "out/")
    assert done.exit_code == 1 and "7 of 9" in done.stderr
    assert all(f"Skipped: in/{name}" in done.stderr for name in [*bad, "7 link.jpg", "8 float.tif"])
    records = read_records("a.jsonl")
    assert [(each["frame"], each["source"]) for each in records] == [(0, "1.jpg"), (8, "9.png")]
    assert names_in(here / "out") == ["1.jpg", "9.png"]


def test_too_many_pixels_are_refused_by_the_header_alone(here):
    Image.new("RGB", (1, 1)).save(file := io.BytesIO(), "PNG")
    png = file.getvalue()
    header = b"IHDR" + struct.pack(">II", 20_000, 9_000) + png[24:29]
    (here / "a.png").write_bytes(
        png[:12] + header + zlib.crc32(header).to_bytes(4, "big") + png[33:]
    )
    assert_refused(uav_edge("run", "a.png"), "a.png", "limit of 178 megapixels")


def test_too_many_tiles_are_refused_by_the_files_name(here):
    Image.new("RGB", (2400, 2400)).save("a.jpg")
    assert_refused(uav_edge("run", "a.jpg", "--tile", "--size", 64), "a.jpg", "limit is 1024")


def test_a_survey_tiff_brings_no_warnings():
    path = real_data("telemetry/dji_stills/100_0005_0140.tif")
    done = subprocess.run([*COMMAND, "run", path, "--size", "96"], capture_output=True, text=True)
    assert done.returncode == 0 and done.stderr.startswith("Running"), done.stderr


def test_a_missing_image_is_named(tmp_path):
    with pytest.raises(InputError, match="été"):
        read_image(tmp_path / "été.jpg")
