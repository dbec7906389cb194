"""A flight cannot be repeated: no fault may hang a run, pass unseen or spoil a file."""

import csv
import errno
import json
import logging
import os
import resource
import signal
import socket
import subprocess
import threading
import time
from contextlib import contextmanager
from pathlib import Path
from types import SimpleNamespace
from xml.etree import ElementTree

import cv2
import numpy as np
import psutil
import pytest

from edge import forgiving
from edge.geo.mavlink.vehicle import Vehicle
from edge.geo.survey import Survey
from edge.pipeline.detector import Detector
from edge.pipeline.overlap import overlapped
from edge.sinks import fanout
from edge.sinks.crops import CropFolder
from edge.sinks.mqtt import MqttPublisher
from edge.sinks.video import Mp4File
from edge.sources.live.link import Link
from edge.sources.video import VideoFile
from edge.stopping import Stop
from tests.cli.cameras import Camera, fly, lines_in, more_lines
from tests.geo.flying import packed, position
from tests.servers import PATIENCE_S, free_port, mosquitto, running, wait_for
from tests.support import COMMAND, read_records, read_video, uav_edge, write_video


@pytest.fixture
def camera(here, scene):
    return Camera(scene)


def features(name="f.geojson"):
    return json.loads(Path(name).read_text())["features"]


def spoil(monkeypatch, owner, name, when):
    """Make a method fail on the calls for which `when()` holds."""
    sound = getattr(owner, name)

    def spoilt(*arguments, **options):
        if when():
            raise RuntimeError("a bug")
        return sound(*arguments, **options)

    monkeypatch.setattr(owner, name, spoilt)


@contextmanager
def room_for(size_bytes):
    """As on a disk that fills, the write that crosses the limit is cut short, and then all fail."""
    before = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (size_bytes, before[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, before)


def test_every_file_can_be_read_at_any_moment_and_a_kill_leaves_no_process(camera, here):
    """A frozen process has written what a killed one would have."""
    source = write_video("in.mp4", 100 * camera.images), "--size=192"
    with socket.socket(type=socket.SOCK_DGRAM) as station:
        station.bind(("127.0.0.1", 0))
        link = f"udp://127.0.0.1:{station.getsockname()[1]}"
        targets = "a.jsonl", "a.mp4", "f.geojson", "f.kml", "f.csv", link
        with running(*COMMAND, "run", *source, *(f"--out={x}" for x in targets)) as run:
            process = psutil.Process(run.pid)
            wait_for(lambda: lines_in("a.jsonl") > 30 and (here / "f.csv").exists())
            for pause_s in np.random.default_rng(0).uniform(0, 0.03, 8):
                process.resume()
                time.sleep(pause_s)
                process.suspend()
                wait_for(lambda: process.status() == psutil.STATUS_STOPPED)
                records = read_records("a.jsonl")
                assert len(read_video("a.mp4")) >= len(records) - 25
                assert ElementTree.parse("f.kml") and isinstance(features(), list)
                rows = csv.DictReader(Path("f.csv").read_text().splitlines())
                assert all(None not in row.values() for row in rows)
            (sender,) = process.children()
    assert run.returncode == -signal.SIGKILL and read_records("a.jsonl") == records
    wait_for(lambda: not sender.is_running() or sender.status() == psutil.STATUS_ZOMBIE)


def test_all_that_was_written_is_synced_within_2_s_even_if_the_camera_then_stops(
    camera, monkeypatch
):
    names, synced, sync = ("a.jsonl", "a.mp4", "raw.mkv", "f.geojson", "."), {}, os.fsync

    def noting(descriptor):
        found = os.fstat(descriptor)
        synced[found.st_ino, found.st_size] = time.time()
        sync(descriptor)

    def lag_s(name):
        found = Path(name).stat()
        at_s = synced.get((found.st_ino, found.st_size))
        return None if at_s is None else at_s - found.st_mtime

    def lose_the_camera():
        more_lines(count=30)
        wait_for(Path("f.geojson").exists)
        camera.sending.clear()
        wait_for(lambda: all(lag_s(name) is not None and lag_s(name) < 2 for name in names))

    monkeypatch.setattr(os, "fsync", noting)
    run = fly(camera, lose_the_camera, "--out=a.mp4", "--out=f.geojson", "--record=raw.mkv")
    assert run.exit_code == 0


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP])
def test_a_signal_finishes_every_file_and_a_second_one_does_no_harm(camera, monkeypatch, stop):
    close = Mp4File.close

    def interrupted(sink):
        os.kill(os.getpid(), stop)
        time.sleep(0.05)
        close(sink)

    monkeypatch.setattr(Mp4File, "close", interrupted)
    outputs = "--out=a.mp4", "--out=f.geojson", "--record=raw.mkv"
    run = fly(camera, lambda: more_lines(count=10), *outputs, stop=stop)
    assert run.exit_code == 0 and "Wrote a.jsonl, a.mp4, f.geojson, raw.mkv" in run.stderr
    records = read_records("a.jsonl")
    assert len(read_video("a.mp4")) == len(records) <= len(read_video("raw.mkv"))
    assert all(Path(each["properties"]["crop"]).exists() for each in features())
    assert not list(Path().rglob(".*"))


def test_a_full_disk_leaves_whole_lines_and_frames_and_finds_come_back_with_room(camera, caplog):
    def fill_the_disk():
        more_lines(count=30)
        wait_for(lambda: Path("f.geojson").exists())
        with room_for(max(Path(name).stat().st_size for name in grown) + 101):
            wait_for(lambda: all(f"{name}: File too large" in caplog.text for name in grown))
        with room_for(20):
            wait_for(lambda: "f.geojson: File too large" in caplog.text)
        assert features()
        wait_for(lambda: "f.geojson is back" in caplog.text)

    caplog.set_level(logging.INFO)
    grown = "a.jsonl", "a.mp4", "raw.mkv"
    run = fly(camera, fill_the_disk, "--out=a.mp4", "--out=f.geojson", "--record=raw.mkv")
    assert run.exit_code == 1 and all(f"{name} failed" in run.stderr for name in grown)
    assert min(len(read_video("a.mp4")), len(read_video("raw.mkv"))) > 10
    assert max(x["properties"]["frame"] for x in features()) > read_records("a.jsonl")[-1]["frame"]


def test_crops_that_cannot_be_saved_cost_no_find(camera, monkeypatch, caplog):
    def full(*_):
        raise OSError(errno.ENOSPC, "No space left")

    def watch():
        wait_for(lambda: "f_crops: No space" in caplog.text)
        more_lines()

    monkeypatch.setattr(CropFolder, "save", full)
    run = fly(camera, watch, "--out=f.geojson")
    assert run.exit_code == 1 and "f_crops failed" in run.stderr and features()


def test_a_reader_that_stalls_is_reported_and_cannot_keep_the_process_alive(here, clip):
    reader, writer = os.pipe()
    os.set_blocking(writer, False)
    os.write(writer, bytes(1 << 22))
    os.set_blocking(writer, True)
    impatient = f"import edge.sinks.base as base; base.STUCK_AFTER_S = 0.5; {COMMAND[2]}"
    arguments = "run", clip, "--size=64", "--out=a.jsonl", "--out=a.mp4", "--out=-"
    with running(*COMMAND[:2], impatient, *arguments, stdout=writer, stderr=subprocess.PIPE) as run:
        wait_for(lambda: lines_in("a.jsonl") > fanout.BACKLOG_FRAMES)
        run.terminate()
        said = run.communicate(timeout=PATIENCE_S)[1]
    os.close(reader)
    os.close(writer)
    assert run.returncode == 1 and b"standard output took nothing" in said
    assert len(read_video("a.mp4")) == len(read_records("a.jsonl")) < 12


def test_on_a_camera_files_that_hang_are_reported_and_given_up(camera, monkeypatch, caplog):
    moving = threading.Event()
    monkeypatch.setattr("edge.sinks.video.VideoWriter.write_shot", lambda *_: moving.wait())
    monkeypatch.setattr(fanout, "LIVE_BACKLOG_FRAMES", 10)
    for module in ("fanout", "recording"):
        monkeypatch.setattr(f"edge.sinks.{module}.STUCK_AFTER_S", 0.5)

    def watch():
        wait_for(lambda: all(f"{x}: it is too slow" in caplog.text for x in ("a.mp4", "raw.mkv")))
        more_lines()

    try:
        run = fly(camera, watch, "--out=a.mp4", "--record=raw.mkv")
    finally:
        moving.set()
    assert run.exit_code == 1 and "Wrote a.jsonl\n" in run.stderr
    assert "a.mp4 took nothing" in run.stderr and "raw.mkv took nothing" in run.stderr


def test_a_terminal_that_stalls_holds_up_no_frame(camera, monkeypatch, caplog):
    moving, failing = threading.Event(), threading.Event()
    monkeypatch.setattr(caplog.handler, "emit", lambda _: moving.wait())
    spoil(monkeypatch, Survey, "follow", lambda: not failing.is_set() and not failing.set())

    def watch():
        try:
            more_lines()
        finally:
            moving.set()

    assert fly(camera, watch, "--track").exit_code == 0 and failing.is_set()


def test_a_broker_that_dies_and_a_viewer_that_stalls_cost_no_record(camera, here, caplog):
    port, page = free_port(), free_port()

    def watch():
        more_lines()
        with socket.create_connection(("127.0.0.1", page)) as viewer:
            viewer.sendall(b"GET /frame.jpg HTTP/1.0\r\nHost: localhost\r\n")
            wait_for(lambda: sent)
            broker.kill()
            wait_for(lambda: f"mqtt://127.0.0.1:{port}: " in caplog.text)
            more_lines()

    sent, send = [], MqttPublisher.send
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(MqttPublisher, "send", lambda *x: send(*x) and not sent.append(x))
        with mosquitto(here, port, "allow_anonymous true") as broker:
            run = fly(camera, watch, f"--out=mqtt://127.0.0.1:{port}", f"--out=http://:{page}")
    assert run.exit_code == 0 and f"\n{lines_in('a.jsonl')} frames in" in run.stderr


@pytest.mark.parametrize("fault", ["silence", "bug"])
def test_telemetry_that_stops_is_reported_and_used_again_when_it_is_back(
    camera, monkeypatch, caplog, fault
):
    port, stopped, start_s = free_port(socket.SOCK_DGRAM), threading.Event(), time.monotonic()
    monkeypatch.setattr("edge.geo.mavlink.link.TIMEOUT_S", 0.3)
    monkeypatch.setattr("edge.geo.mavlink.link.RETRY_S", 0.05)
    spoil(monkeypatch, Vehicle, "hear", stopped.is_set)

    def report():
        if fault == "bug" or not stopped.is_set():
            with socket.socket(type=socket.SOCK_DGRAM) as vehicle:
                vehicle.sendto(packed(position(time.monotonic() - start_s)), ("127.0.0.1", port))

    def posed():
        return lines_in("a.jsonl") and b'"pose"' in Path("a.jsonl").read_bytes().splitlines()[-1]

    def watch():
        wait_for(posed, report)
        caplog.clear()
        stopped.set()
        wait_for(lambda: not posed() and f"udpin:127.0.0.1:{port}: " in caplog.text, report)
        stopped.clear()
        wait_for(posed, report)

    run = fly(camera, watch, f"--telemetry=udpin:127.0.0.1:{port}")
    assert run.exit_code == 0 and "reconnects" in run.stderr.partition("udpin")[2]


@pytest.mark.parametrize(
    ("owner", "name"),
    [(Link, "deliver"), (Detector, "__call__"), (Survey, "follow"), (Mp4File, "write")],
)
def test_on_a_camera_a_bug_in_any_thread_is_reported_and_the_flight_goes_on(
    camera, monkeypatch, caplog, owner, name
):
    bugs = []
    spoil(monkeypatch, owner, name, lambda: bugs and bugs.pop())

    def watch():
        wait_for(Path("a.mp4").exists)
        bugs.append(True)
        wait_for(lambda: "a bug" in caplog.text)
        more_lines()

    run = fly(camera, watch, "--track", "--out=a.mp4")
    assert run.exit_code == (owner is Mp4File) and read_video("a.mp4")


def test_a_sender_outlives_a_bug_in_its_own_clearing_up(camera, here, monkeypatch):
    tries = []
    spoil(monkeypatch, MqttPublisher, "after_failure", lambda: not tries.append(True))
    target = f"--out=mqtt://127.0.0.1:{free_port()}"
    run = fly(camera, lambda: (more_lines(), wait_for(lambda: len(tries) > 1)), target)
    assert run.exit_code == 1 and "Nothing reached" in run.stderr


@pytest.mark.parametrize(("owner", "name"), [(Detector, "__call__"), (Link, "join")])
def test_a_bug_that_leaves_no_frames_ends_the_run_loudly_with_whole_files(
    camera, monkeypatch, owner, name
):
    monkeypatch.setattr(forgiving, "MAX_FAILURES_IN_A_ROW", 3)
    spoil(monkeypatch, owner, name, lambda: lines_in("a.jsonl") > 3)
    if owner is Link:  # Only a lost camera makes the watching thread do anything.
        spoil(monkeypatch, Link, "stay", lambda: lines_in("a.jsonl") > 3)
    with pytest.raises(RuntimeError, match="a bug"):
        fly(camera, lambda: None, "--out=a.mp4", stop=None)
    assert len(read_video("a.mp4")) == len(read_records("a.jsonl")) > 3


def test_on_a_file_a_bug_in_the_reader_ends_the_run_after_the_frames_before_it(
    here, clip, monkeypatch
):
    frames = VideoFile.frames

    def five(source):
        yield from list(frames(source))[:5]
        raise cv2.error("a bug")

    monkeypatch.setattr(VideoFile, "frames", five)
    with pytest.raises(cv2.error):
        uav_edge("run", clip, "--size=64", "--out=a.jsonl", "--out=a.mp4")
    assert len(read_video("a.mp4")) == len(read_records("a.jsonl")) == 5


def test_a_signal_that_lands_on_another_thread_still_ends_the_wait_for_a_lost_camera():
    lost = threading.Event()

    def frames():
        time.sleep(0.1)
        signal.pthread_kill(threading.get_ident(), signal.SIGTERM)
        lost.wait(5)
        yield "too late"

    start_s, camera = time.monotonic(), SimpleNamespace(close=lost.set)
    with Stop() as stop:
        assert not list(stop.until(overlapped(frames(), str, 2, camera)))
    assert stop.number == signal.SIGTERM and time.monotonic() - start_s < 3
