"""How CPU time and memory grow with the work. See docs/performance.md.

Each case has a process of its own. Its input is made from VIDEO, or from a part of --data.
"""

import itertools
import multiprocessing
import re
import resource
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path
from typing import Any

import av
import click
import cv2

import edge
from edge.cli.display import print_table, say
from edge.pipeline.geometry import Size
from edge.sources.opening import open_source

FRAMES = 24
LEAST_TIMED_S = 2


def folder(count: int, size_wh: Size, video: Path, path: Path) -> Path:
    path.mkdir()
    cv2.imwrite(str(path / "0.jpg"), next(open_source(video).frames()).picture.bgr(size_wh))
    for index in range(1, count):
        (path / f"{index}.jpg").hardlink_to(path / "0.jpg")
    return path


def clip(codec: str, pixels: str, size_wh: Size, video: Path, path: Path, turn: int = 0) -> Path:
    options = {"preset": "ultrafast"} | ({"x265-params": "log-level=none"} if "5" in codec else {})
    with av.open(str(path), "w", "mp4") as container:
        stream = container.add_stream(codec, 25, options=options)
        assert isinstance(stream, av.VideoStream)
        stream.codec_context.width, stream.codec_context.height = size_wh
        stream.codec_context.pix_fmt = pixels
        stream.set_display_rotation(turn)
        for frame in itertools.islice(open_source(video).frames(), FRAMES):
            image = frame.picture.bgr(size_wh)
            container.mux(stream.encode(av.VideoFrame.from_ndarray(image, "bgr24")))
        container.mux(stream.encode())
    return path


h264, h265 = partial(clip, "libx264", "yuv420p"), partial(clip, "libx265")
INPUTS: dict[str, Callable[[Path, Path], Path]] = {
    "10 JPEGs, 640x360": partial(folder, 10, (640, 360)),
    "10,000 JPEGs, 640x360": partial(folder, 10_000, (640, 360)),
    "JPEG, 1080p": partial(folder, 2, (1920, 1080)),
    "JPEG, 8K": partial(folder, 2, (7680, 4320)),
    "H.264, VGA": partial(h264, (640, 480)),
    "H.264, 1080p": partial(h264, (1920, 1080)),
    "H.264, 1080p, portrait by its tag": partial(h264, (1920, 1080), turn=90),
    "H.264, 4K": partial(h264, (3840, 2160)),
    "H.264, 8K": partial(h264, (7680, 4320)),
    "H.265, 1080p": partial(h265, "yuv420p", (1920, 1080)),
    "H.265, 1080p, 10 bits": partial(h265, "yuv420p10le", (1920, 1080)),
    "H.265, 4K, 10 bits": partial(h265, "yuv420p10le", (3840, 2160)),
}
SETTINGS: dict[str, tuple[str, dict[str, Any]]] = {
    "Tracking 1 object": ("H.264, 1080p", {"track": True, "conf": 0.02, "max_detections": 1}),
    "Tracking 1,000 objects": ("H.264, 1080p", {"track": True, "conf": 0.02}),
    "Tiles, 1080p": ("JPEG, 1080p", {"tile": True}),
    "Tiles, 8K": ("JPEG, 8K", {"tile": True}),
}
COMMANDS = {
    "--help": (0, "--help"),
    "run, 1 image": (1, "run images --out out.jsonl"),
    "eval, 20 images": (20, "eval uav-det --data ."),
    "eval, 200 images": (200, "eval uav-det --data ."),
    "calibrate, 16 frames": (16, "calibrate uav-det --data images -o out.onnx --max-drop 99"),
    "calibrate, 128 frames": (128, "calibrate uav-det --data images -o out.onnx --max-drop 99"),
    "train, 1 step": (40, "train uav-det --data . --out run --batch-size 4 --steps 1"),
    "train, 11 steps": (40, "train uav-det --data . --out run --batch-size 4 --steps 11"),
}
"""How many labelled images each is given, and its arguments."""


def stream(source: Path, settings: dict[str, Any]) -> tuple[str, int]:
    with edge.Pipeline(**settings) as pipeline:
        next(pipeline.stream(source))
        frames, start_s = 0, time.process_time()
        while time.process_time() - start_s < LEAST_TIMED_S:
            frames += sum(1 for _ in pipeline.stream(source))
        spent_ms = 1000 * (time.process_time() - start_s) / frames
    peak_kib = re.findall(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[0]
    return f"{spent_ms:.1f} ms a frame", round(int(peak_kib) * 1024 / 1e6)


def command(folder: Path, arguments: str) -> tuple[str, int]:
    program = [Path(sys.executable).with_name("uav-edge"), *arguments.split()]
    subprocess.run(program, cwd=folder, check=True, capture_output=True)
    used = resource.getrusage(resource.RUSAGE_CHILDREN)
    return f"{used.ru_utime + used.ru_stime:.2f} s", round(used.ru_maxrss * 1024 / 1e6)


def _part_of(data: Path, count: int, folder: Path) -> Path:
    for name in ("images", "annotations"):
        (folder / name).mkdir(parents=True)
        paths = sorted((data / name).resolve().iterdir(), key=lambda path: path.stem)
        for path in paths[:: len(paths) // max(count, 1)][:count]:
            (folder / name / path.name).symlink_to(path)
    return folder


@click.command()
@click.argument("video", type=click.Path(exists=True, path_type=Path))
@click.option("--data", type=click.Path(exists=True, path_type=Path), help="In VisDrone's layout.")
@click.option("--only", default="", help="The cases whose names match this.")
def main(video: Path, data: Path | None, only: str) -> None:
    streams, rows = {name: (name, {}) for name in INPUTS} | SETTINGS, []
    for name in filter(re.compile(only).search, [*streams, *(COMMANDS if data else ())]):
        say(name)
        with (
            tempfile.TemporaryDirectory() as scratch,
            ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool,
        ):
            if name in streams:
                source = INPUTS[streams[name][0]](video, Path(scratch, "input"))
                figures = pool.submit(stream, source, streams[name][1])
            else:
                count, arguments = COMMANDS[name]
                figures = pool.submit(command, _part_of(data, count, Path(scratch)), arguments)
            rows.append((name, *figures.result()))
    print_table(("Case", "CPU time", "Peak MB"), rows)


if __name__ == "__main__":
    main()
