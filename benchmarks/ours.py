"""uav-edge's side of each comparison, through its Python interface. Each gives a worker's pass."""

import json
import tempfile
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import av
import numpy as np
from worker import Pass

import edge


def stream(source: str, model: str = "uav-det", **settings: Any) -> Pass:
    pipeline = edge.Pipeline(model, **settings)
    return lambda: (len(result.detections or ()) for result in pipeline.stream(source))


def one_at_a_time(frames: str, repeats: int, **settings: Any) -> Pass:
    pipeline, images = edge.Pipeline(**settings), list(np.load(frames)) * repeats
    return lambda: (len(pipeline(image).detections or ()) for image in images)


def annotate(source: str) -> Pass:
    from edge.sinks.fanout import FanOut
    from edge.sinks.opening import open_sinks
    from edge.sources.opening import open_source

    pipeline = edge.Pipeline()

    def one_pass() -> Iterator[float]:
        with tempfile.TemporaryDirectory() as folder:
            opened = open_source(source)
            with FanOut(open_sinks([f"{folder}/out.mp4"], opened, False)) as sinks:
                for result in pipeline.stream(opened):
                    sinks.write(result)
                    yield len(result.detections or ())

    return one_pass


def bare_encode(source: str) -> Pass:
    """Detection, and the decoded frames straight into x264: nothing is drawn, muxed or written."""
    from edge.sinks.encoding import X264_OPTIONS

    pipeline = edge.Pipeline()

    def one_pass() -> Iterator[float]:
        encoder = av.CodecContext.create("libx264", "w")
        for result in pipeline.stream(source):
            frame = result.picture.as_decoded()
            if not encoder.is_open:
                encoder.width, encoder.height, encoder.pix_fmt = *result.size_wh, "yuv420p"
                encoder.time_base, encoder.options = frame.time_base, dict(X264_OPTIONS)
                encoder.framerate = 30
            frame.pict_type = 0
            encoder.encode(frame)
            yield len(result.detections or ())
        encoder.encode(None)

    return one_pass


def enhance(model: str, spoilt: str, clear: str, backend: str) -> Pass:
    pipeline, images = edge.Pipeline(model, backend=backend), list(np.load(spoilt))
    return _scored(lambda: (result.picture.bgr() for result in pipeline.stream(images)), clear)


def eager(checkpoint: str, spoilt: str, clear: str, channels_last: bool) -> Pass:
    """The same network in PyTorch, from and to uint8 BGR."""
    import cv2
    import torch

    from training.checkpoint import load_checkpoint

    layout = torch.channels_last if channels_last else torch.contiguous_format
    network, images = load_checkpoint(checkpoint).build().to(memory_format=layout), np.load(spoilt)

    @torch.inference_mode()
    def run(image: np.ndarray) -> np.ndarray:
        planes = torch.from_numpy(cv2.cvtColor(image, cv2.COLOR_BGR2RGB)[None]).permute(0, 3, 1, 2)
        made = network(planes.contiguous(memory_format=layout).float().div_(255))
        levels = made.mul_(255).add_(0.5).clamp_(0, 255).byte()[0].permute(1, 2, 0)
        return cv2.cvtColor(levels.contiguous().numpy(), cv2.COLOR_RGB2BGR)

    return _scored(lambda: map(run, images), clear)


def _scored(images: Any, clear: str) -> Pass:
    """Yields each picture's PSNR, which takes OpenCV well under a millisecond."""
    import cv2

    truths = np.load(clear)
    return lambda: map(cv2.PSNR, images(), truths)


def decoding(source: str) -> Pass:
    """Half of the floor. Every core decodes the file. Yields a frame's milliseconds of one core."""
    from edge.device.machine import usable_cores

    def decode(_: int) -> list[float]:
        with av.open(source) as container:
            container.streams.video[0].codec_context.thread_count = 1
            times_s = [time.thread_time()] + [time.thread_time() for _ in container.decode(video=0)]
        return list(1000 * np.diff(times_s))

    cores = usable_cores()
    return lambda: iter(np.mean(list(ThreadPoolExecutor(cores).map(decode, range(cores))), 0))


def convolutions(source: str) -> Pass:
    """The other half: with every core busy, what ONNX Runtime's profiler counts in convolutions."""
    import onnxruntime

    from edge.backends.base import Job
    from edge.backends.onnxrt.backend import lower
    from edge.backends.onnxrt.cpu import PROVIDERS
    from edge.backends.onnxrt.runner import session_options
    from edge.device.machine import usable_cores
    from edge.model.file import load_model
    from edge.pipeline.geometry import Fit
    from edge.sources.opening import open_source

    graph = lower(Job(load_model("uav-det"), "int8", min_score=0.25)).SerializeToString()
    picture = next(open_source(source).frames()).picture
    fit = Fit.to_long_side(picture.size_wh, 640, 32)
    feeds = [{"images": fit.pad(picture.bgr(fit.content_wh))[None]}] * 30 * usable_cores()

    def one_pass() -> Iterator[float]:
        with tempfile.TemporaryDirectory() as folder, ThreadPoolExecutor(usable_cores()) as pool:
            options = session_options(1)
            options.enable_profiling, options.profile_file_prefix = True, f"{folder}/profile"
            session = onnxruntime.InferenceSession(graph, options, PROVIDERS)
            list(pool.map(lambda feed: session.run(None, feed), feeds))
            events = json.loads(Path(session.end_profiling()).read_text())
        spent_us: dict[str, list[int]] = {}
        for event in events:
            if event["name"].endswith("_kernel_time") and "Conv" in event["args"]["op_name"]:
                spent_us.setdefault(event["name"], []).append(event["dur"])
        yield sum(np.median(each) for each in spent_us.values()) / 1000

    return one_pass
