"""Whether a long flight leaks: memory, threads and open files over 100,000 frames.

    python -m benchmarks.soak [--frames 100000] [--legs 50]

`uav-edge run` reads an RTSP camera and live telemetry, tracks, records, and feeds every kind of
output. Before each leg, the video server and the broker are killed and launched again.
It needs MediaMTX and Mosquitto (.ci/install-servers). The exit status is 1 if anything grew.
"""

import argparse
import itertools
import json
import socket
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from fractions import Fraction
from http.client import HTTPConnection
from pathlib import Path
from typing import NamedTuple

import av
import psutil

from edge.sinks.canvas import Canvas, Shot
from edge.sinks.encoding import X264Encoder
from edge.sinks.muxing import Muxer
from edge.sources.base import ArrayPicture
from edge.sources.coded import Coded
from edge.sources.demo.flight import DemoFlight
from tests.geo.flying import attitude, gimbal, packed, position
from tests.servers import free_port, mediamtx, mosquitto, running, wait_for
from tests.support import COMMAND

WIDTH, HEIGHT, CLIP_FRAMES, RATE_HZ = 96, 64, 50, 25
STARTED_S = time.monotonic()
WARM_UP_SHARE, MAX_GROWTH = 0.2, 0.05
FILES = ("a.jsonl", "a.mp4", "frames/", "finds.geojson", "finds.kml", "finds.csv")


class Usage(NamedTuple):
    memory_mb: float
    senders_mb: float
    """Of the processes that send video. The next two count them in."""
    threads: int
    open_files: int

    @classmethod
    def of(cls, process: psutil.Process) -> "Usage":
        family = process, *process.children()
        # Without mapped files, whose pages the system may drop, which would hide a leak.
        own_mb, *others_mb = (
            (x.rss - x.shared) / 1e6 for x in map(psutil.Process.memory_info, family)
        )
        threads, files = (sum(x.num_threads() for x in family), sum(x.num_fds() for x in family))
        return cls(own_mb, sum(others_mb), threads, files)


def clip() -> list[Coded]:
    """The middle of the demo flight, where vehicles come and go."""
    flight, (left, top) = DemoFlight(hazy=False), (640 - WIDTH, 360 - HEIGHT)
    middles = (
        flight.render(n / RATE_HZ)[top:-top:2, left:-left:2].copy() for n in range(CLIP_FRAMES)
    )
    shots = [Shot(ArrayPicture(x), n / RATE_HZ, (WIDTH, HEIGHT)) for n, x in enumerate(middles)]
    encoder = X264Encoder(Canvas(shots[0].picture), Fraction(RATE_HZ), None)
    return [coded for shot in shots for coded in encoder.encode(shot)]


@contextmanager
def repeating(step: Callable[[], None], every_s: float) -> Iterator[None]:
    done = threading.Event()

    def repeat() -> None:
        while not done.wait(every_s):
            with suppress(OSError, av.FFmpegError):
                step()

    thread = threading.Thread(target=repeat, daemon=True)
    thread.start()
    try:
        yield
    finally:
        done.set()
        thread.join()


def publish(url: str, frames: list[Coded], taken: threading.Semaphore) -> None:
    """Until the server goes. A frame for each that is `taken`, so that any machine keeps up."""
    with av.open(url, "w", "rtsp", container_options={"rtsp_transport": "tcp"}) as container:
        muxer, start_s = Muxer(container, frames[0], Fraction(RATE_HZ)), time.monotonic()
        for coded in itertools.cycle(frames):
            muxer.write(coded._replace(time_s=time.monotonic() - start_s))
            taken.acquire(timeout=2 / RATE_HZ)


def report_pose(port: int) -> None:
    """Straight on at 12 m/s, so that all that is seen is new."""
    now_s = time.monotonic() - STARTED_S
    messages = position(now_s, 12 * now_s), attitude(now_s), gimbal(now_s, (0, -90, 0))
    with socket.socket(type=socket.SOCK_DGRAM) as link:
        link.sendto(b"".join(map(packed, messages)), ("127.0.0.1", port))


def fetch(port: int, path: str) -> bytes:
    connection = HTTPConnection("127.0.0.1", port)
    connection.request("GET", path)
    with connection.getresponse() as answer:
        return answer.read()


def soak(folder: Path, frames: int, legs: int) -> Iterator[Usage]:
    """For each leg, the least of ten samples, which leaves out what is only passing through."""
    video, broker, page = free_port(), free_port(), free_port()
    vehicle, coded = free_port(socket.SOCK_DGRAM), clip()
    url, results, taken = f"rtsp://127.0.0.1:{video}", 0, threading.Semaphore(0)

    def restart() -> None:
        servers.close()
        servers.enter_context(mediamtx(folder, video))
        servers.enter_context(mosquitto(folder, broker, "allow_anonymous true"))

    def count_results() -> None:
        nonlocal results
        for _ in run.stdout:
            results += 1
            taken.release()

    def all_back(times: int) -> bool:
        health = json.loads(fetch(page, "/state.json"))["health"]
        linked = [each for each in health if each["name"].startswith(("rtsp", "mqtt"))]
        return all("fault" not in x and x["reconnects"] >= times for x in linked)

    with ExitStack() as stack:
        station = stack.enter_context(socket.socket(type=socket.SOCK_DGRAM))
        station.bind(("127.0.0.1", 0))
        stack.enter_context(repeating(lambda: publish(f"{url}/camera", coded, taken), 0.05))
        stack.enter_context(repeating(lambda: report_pose(vehicle), 0.1))
        stack.enter_context(repeating(lambda: fetch(page, "/frame.jpg"), 0.25))
        servers = stack.enter_context(ExitStack())
        restart()
        links = f"udp://127.0.0.1:{station.getsockname()[1]}", f"{url}/seen", f"http://:{page}"
        arguments = [
            *("run", f"{url}/camera", f"--size={WIDTH}", "--record=raw.mkv", "--statustext"),
            *(f"--telemetry=udpin:127.0.0.1:{vehicle}", "--fov=20"),
            *(f"--out={each}" for each in (*FILES, *links, f"mqtt://127.0.0.1:{broker}", "-")),
        ]
        run = stack.enter_context(running(*COMMAND, *arguments, cwd=folder, stdout=subprocess.PIPE))
        threading.Thread(target=count_results, daemon=True).start()
        # Pools start their threads when first needed: for a crop, or for frames that overlap.
        wait_for(lambda: any(folder.glob("finds_crops/*.jpg")))
        taken.release(CLIP_FRAMES)
        for leg in range(legs):
            wait_for(lambda: all_back(leg))  # noqa: B023
            samples, start = [], results
            for tenth in range(1, 11):
                wait_for(lambda: results >= start + frames / legs * tenth / 10)  # noqa: B023
                samples.append(Usage.of(psutil.Process(run.pid)))
            yield Usage(*map(min, zip(*samples, strict=True)))
            for picture in folder.glob("frames/camera*.jpg"):
                picture.unlink()
            if leg < legs - 1:
                restart()
        run.terminate()
        if run.wait():
            raise ChildProcessError("The run failed.")


def growth(legs: list[Usage]) -> list[str]:
    """What grew after the warm-up."""
    warm = round(WARM_UP_SHARE * len(legs))
    grown = []
    for name, values in zip(Usage._fields, zip(*legs, strict=True), strict=True):
        first, *later = values[warm:]
        if name.endswith("_mb"):
            grew = max(later) > (1 + MAX_GROWTH) * first
        else:  # A leak goes on, unlike a pool that starts its last thread late.
            grew = first < later[(len(later) - 1) // 2] < later[-1]
        grown += [name] * grew
    return grown


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--frames", type=int, default=100_000)
    parser.add_argument("--legs", type=int, default=50)
    arguments, legs = parser.parse_args(), []
    with tempfile.TemporaryDirectory() as folder:
        for leg in soak(Path(folder), arguments.frames, arguments.legs):
            legs.append(leg)
            print(
                f"leg {len(legs)}: {leg.memory_mb:.1f} MB, senders {leg.senders_mb:.1f} MB, "
                f"{leg.threads} threads, {leg.open_files} open files",
                flush=True,
            )
    if grown := growth(legs):
        sys.exit(f"Grew after the warm-up: {', '.join(grown)}.")
    print("Nothing grew after the warm-up.")


if __name__ == "__main__":
    main()
