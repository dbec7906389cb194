import struct
from contextlib import suppress
from itertools import chain

import av
import numpy as np
import pytest
from av.stream import Disposition

from edge.errors import InputError
from edge.sources.opening import open_source
from tests.support import assert_refused, read_records, uav_edge, write_video

PATCHES = np.array([[[30, 30, 200], [40, 190, 40]], [[210, 60, 20], [16, 16, 16]]], np.uint8)
CHART = PATCHES.repeat(48, 0).repeat(64, 1)


def patches_of(picture, size_wh=None):
    image = picture.bgr(size_wh).astype(int)
    return image[len(image) // 4 :: len(image) // 2, image.shape[1] // 4 :: image.shape[1] // 2]


@pytest.mark.parametrize(
    "how",
    [
        {},
        {"colorspace": 1, "color_range": 1},
        {"colorspace": 1, "color_range": 2},
        {"colorspace": 5, "color_range": 2},
        {"colorspace": 6, "color_range": 1},
        {"pix_fmt": "yuv422p", "colorspace": 1, "color_range": 1},
        {"codec": "libx265", "colorspace": 1, "color_range": 1},
        {"codec": "libx265", "pix_fmt": "yuv420p10le", "colorspace": 1, "color_range": 2},
        {"codec": "libx265", "pix_fmt": "yuv420p10le", "colorspace": 1, "color_range": 1},
    ],
)
def test_colours_are_right_in_every_encoding(tmp_path, how):
    # Given under three frames, x265 can write timestamps that MP4 refuses.
    frame = next(open_source(write_video(tmp_path / "a.mp4", [CHART] * 4, **how)).frames())
    for size_wh in (None, (64, 48)):
        assert np.abs(patches_of(frame.picture, size_wh) - PATCHES).max() <= 5


@pytest.mark.parametrize("turn", [90, 180, -90])
def test_a_rotation_tag_turns_the_frame_upright(tmp_path, turn):
    source = open_source(write_video(tmp_path / "a.mp4", [CHART] * 2, turn=turn))
    assert source.size_wh == ((128, 96) if turn == 180 else (96, 128))
    upright = patches_of(next(source.frames()).picture, (40, 40))
    assert np.abs(upright - np.rot90(PATCHES, turn // 90)).max() <= 5


@pytest.mark.parametrize(
    ("matrix", "shown"),
    [
        ((-1, 0, 0, 1), np.fliplr),
        ((1, 0, 0, -1), np.flipud),
        ((0, 1, 1, 0), lambda x: x.swapaxes(0, 1)),
    ],
)
def test_a_mirroring_tag_is_followed(tmp_path, matrix, shown):
    content = bytearray((path := write_video(tmp_path / "a.mp4", [CHART] * 2)).read_bytes())
    a, b, c, d = (entry << 16 for entry in matrix)
    struct.pack_into(">5i", content, content.rindex(b"tkhd") + 44, a, b, 0, c, d)
    path.write_bytes(content)
    for frame in open_source(path).frames():
        assert np.abs(patches_of(frame.picture) - shown(PATCHES)).max() <= 5


def test_uneven_timestamps_are_kept(tmp_path):
    path = write_video(tmp_path / "a.mkv", [CHART] * 4, pts=[5, 6, 15, 30])
    times_s = [frame.time_s for frame in open_source(path).frames()]
    assert times_s == pytest.approx([0, 0.04, 0.4, 1])


def test_a_file_name_is_never_a_protocol(here):
    write_video(here / "concat:a.mp4", [CHART] * 2)
    assert len(list(open_source("concat:a.mp4").frames())) == 2


def copy_video(path, video, before=lambda container: None, **options):
    """The same frames in another container, after the streams that `before` adds."""
    with av.open(str(video)) as whole, av.open(str(path), "w", container_options=options) as copy:
        others = before(copy)
        stream = copy.add_stream_from_template(whole.streams.video[0])
        for packet in filter(lambda packet: packet.size, whole.demux()):
            packet.stream = stream
            copy.mux(packet)
        copy.mux(list(others or ()))
    return path


def read(path, frames=None):
    """Times and pixels. `frames` keeps what came before an error."""
    frames = [] if frames is None else frames
    frames.extend(
        (round(f.time_s, 3), f.picture.bgr().tobytes()) for f in open_source(path).frames()
    )
    return frames


@pytest.fixture(scope="module")
def long_clip(tmp_path_factory, small_frames):
    images = [np.ascontiguousarray(image[:64, :96]) for image in small_frames] * 8
    return write_video(tmp_path_factory.mktemp("long") / "a.mp4", images)


@pytest.mark.parametrize("name", ["a.MOV", "a.mkv", "a.ts", "a.h264", "飞行 été %d #1.MP4"])
def test_the_container_and_the_name_change_nothing(tmp_path, clip, name):
    assert read(copy_video(tmp_path / name, clip)) == read(clip)


def test_longer_sound_and_a_cover_change_nothing(tmp_path, clip):
    def others(container):
        cover = container.add_stream("mjpeg", width=16, height=16, pix_fmt="yuvj420p")
        cover.disposition = Disposition.attached_pic.value
        sound = container.add_stream("aac", 8000, layout="mono")
        silence = av.AudioFrame.from_ndarray(np.zeros((1, 40_000), np.float32), "fltp", "mono")
        silence.sample_rate, silence.pts = 8000, 0
        return chain(cover.encode(av.VideoFrame(16, 16)), sound.encode(silence), sound.encode())

    assert read(copy_video(tmp_path / "a.mp4", clip, others)) == read(clip)


def test_a_data_stream_before_the_picture_changes_nothing(tmp_path, clip):
    def klv(container):
        packet = av.Packet(bytes(range(40)))
        packet.stream, packet.pts, packet.dts = container.add_data_stream("klv"), 0, 0
        return [packet]

    with av.open(str(path := copy_video(tmp_path / "a.ts", clip, klv))) as container:
        assert [stream.type for stream in container.streams] == ["data", "video"]
    assert read(path) == read(clip)


def test_a_title_in_another_encoding_changes_nothing(tmp_path, clip):
    path = copy_video(tmp_path / "a.mp4", clip, lambda copy: copy.metadata.update(title="vol XtX"))
    path.write_bytes(path.read_bytes().replace(b"XtX", "été".encode("latin-1"), 1))
    assert read(path) == read(clip)


def test_an_avi_with_reordered_frames_has_even_times(tmp_path):
    with av.open(str(tmp_path / "a.avi"), "w") as container:
        stream = container.add_stream("libx264", 25, width=128, height=96)
        for _ in range(10):
            container.mux(stream.encode(av.VideoFrame.from_ndarray(CHART, "bgr24")))
        container.mux(stream.encode())
    assert [time_s for time_s, _ in read(tmp_path / "a.avi")] == pytest.approx(np.arange(10) / 25)


def test_time_goes_on_where_two_recordings_were_joined(tmp_path, long_clip):
    path = copy_video(tmp_path / "a.ts", long_clip)
    path.write_bytes(2 * path.read_bytes())
    seen = []
    with suppress(InputError):  # The packet counter jumps at the joint, which may cost a frame.
        read(path, seen)
    assert len(seen) >= 191
    steps = np.round(25 * np.diff([time_s for time_s, _ in seen]))
    assert set(steps) <= {1, 2} and steps.sum() <= 191


def test_an_odd_size_is_kept_and_can_be_tracked_and_written(here):
    write_video(here / "a.mkv", [CHART[:95, :127].copy()] * 2, pix_fmt="yuv444p")
    done = uav_edge("run", "a.mkv", "--size", 96, "--track", "--out", "b.mp4")
    assert done.exit_code == 0 and open_source("a.mkv").size_wh == (127, 95)
    for name in ("a.mkv", "b.mp4"):
        assert np.abs(patches_of(next(open_source(name).frames()).picture) - PATCHES).max() <= 8


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("a.mp4", {"movflags": "faststart"}),
        ("a.mp4", {"movflags": "frag_every_frame+empty_moov"}),
        ("a.mkv", {}),
    ],
)
def test_a_recording_cut_short_gives_its_good_frames_and_then_says_so(
    tmp_path, long_clip, name, options
):
    path, seen = copy_video(tmp_path / name, long_clip, **options), []
    with av.open(str(path)) as container:
        cut_at = list(container.demux())[40].pos + 20
    path.write_bytes(path.read_bytes()[:cut_at])
    with pytest.raises(InputError, match="cut short"):
        read(path, seen)
    assert seen == read(long_clip)[:40]


def test_a_cut_between_two_frames_is_noticed_and_the_records_are_kept(here, long_clip):
    path = copy_video(here / "a.mp4", long_clip, movflags="faststart")
    with av.open(str(path)) as container:
        path.write_bytes(path.read_bytes()[: list(container.demux())[10].pos])
    done = uav_edge("run", "a.mp4", "--size", 64, "--out", "a.jsonl")
    assert done.exit_code == 1 and "ends after 0.4 of its 3.8 s" in done.stderr
    assert len(read_records("a.jsonl")) == 10


@pytest.mark.parametrize(
    ("spoil", "words"),
    [
        (lambda content: content[: len(content) // 2], "no index"),
        (lambda content: content.replace(b"isom", b"heic", 1), "HEIF"),
        (lambda _: b"1\n00:00:00,000 --> 00:00:01,000\nText\n", "not a video"),
    ],
)
def test_what_cannot_be_played_is_named(here, clip, spoil, words):
    (here / "a.mp4").write_bytes(spoil(clip.read_bytes()))
    assert_refused(uav_edge("run", "a.mp4"), "a.mp4", words)
