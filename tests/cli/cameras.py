"""A camera that a test steers, under the real command."""

import itertools
import os
import signal
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from edge.sources.base import ArrayPicture
from edge.sources.live.link import Feed
from tests.servers import wait_for
from tests.support import uav_edge


class Camera(Feed):
    name = "camera"

    def __init__(self, scene):
        # Small, with the vehicles as large as the detector sees them in the demo.
        forth = [scene[232:488:2, x : x + 384 : 2].copy() for x in range(448, 480, 4)]
        self.images = forth + forth[::-1]
        self.sending = threading.Event()
        self.sending.set()

    def read(self, link):
        for image in itertools.cycle(self.images):
            if self.sending.is_set():
                link.deliver_uncoded(ArrayPicture(image))
            link.stay()
            if link.over.wait(0.02):
                return


def lines_in(name):
    return Path(name).read_bytes().count(b"\n") if Path(name).exists() else 0


def more_lines(name="a.jsonl", count=5):
    before = lines_in(name)
    wait_for(lambda: lines_in(name) >= before + count)


def fly(camera, meanwhile, *arguments, stop=signal.SIGTERM):
    """Run on this camera in this process, and signal it once `meanwhile` has returned."""

    def steer():
        try:
            meanwhile()
        finally:
            if stop:
                os.kill(os.getpid(), stop)

    before = signal.signal(stop or signal.SIGTERM, lambda *_: None)  # If the run is over by then.
    try:
        with pytest.MonkeyPatch.context() as patch, ThreadPoolExecutor(1) as pilot:
            patch.setattr("edge.sources.opening.feed_for", lambda _: camera)
            steering = pilot.submit(steer)
            run = uav_edge("run", "0", "--size=192", "--out=a.jsonl", *arguments)
        steering.result()
    finally:
        signal.signal(stop or signal.SIGTERM, before)
    return run
