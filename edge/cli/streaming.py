"""A source through a pipeline into sinks, for `run` and `enhance`."""

import sys
import time
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing, nullcontext
from pathlib import Path

import click

from edge.cli.display import logging_aside, progress_bar, say
from edge.cli.survey import Tally
from edge.device.heap import share_one_heap
from edge.device.watchdog import feeding_watchdog
from edge.pipeline.pipeline import Pipeline
from edge.pipeline.result import Result
from edge.sinks.fanout import FanOut
from edge.sinks.opening import open_recording, open_sinks
from edge.sinks.recording import Recording
from edge.sources.live.source import LiveSource
from edge.sources.opening import open_source
from edge.sources.unreadable import Unreadable
from edge.stopping import Stop


def stream_to(
    pipeline: Pipeline,
    name: str,
    targets: Sequence[str],
    overwrite: bool,
    record: Path | None = None,
    real_time: bool = False,
) -> None:
    share_one_heap()
    source = open_source(name)
    sinks = open_sinks(targets, source, overwrite, pipeline.settings.crop_upscaler)
    recording = open_recording(record, source, sinks, overwrite) if record else None
    others = [
        each.health for each in (source, recording) if isinstance(each, LiveSource | Recording)
    ]
    skipped = Unreadable(say)
    results = pipeline.stream(source, on_unreadable=None if source.count == 1 else skipped)
    paced = _at_their_own_pace(results) if real_time and not source.live else results
    told_elsewhere = recording or pipeline.settings.statustext
    frames = capped = 0
    labels: Counter[str] = Counter()
    finds = Tally()
    start_s = time.monotonic()
    with (
        Stop() as stop,
        logging_aside(),
        progress_bar(source.count, "Frames") as advance,
        FanOut(sinks, source.live, others + pipeline.health, lambda: stop.number) as outputs,
        recording or nullcontext(),
        closing(results),
    ):
        for result in stop.until(feeding_watchdog(paced)):
            if not frames:
                say(f"Running {pipeline.describe()}{'. Ctrl-C ends it.' * source.live}")
                start_s = result.captured_s or start_s
            outputs.write(result)
            frames, capped = frames + 1, capped + result.capped
            labels.update(result.detections.labels if result.detections else ())
            finds.add(result.finds)
            advance()
            if sinks and len(outputs.failures) == len(sinks) and not told_elsewhere:
                break  # Nobody is left to take a result.
    spent_s = time.monotonic() - start_s

    noun = "frame" if frames == 1 else "frames"
    say(f"{frames} {noun} in {spent_s:.2f} s: {frames / spent_s:.1f} frames/s")
    for health in outputs.everything:
        if health.dropped or health.reconnects or (others and health is others[0]):
            say(f"{health.name}: {health.dropped} frames dropped, {health.reconnects} reconnects")
    if pipeline.detector:
        counts = ", ".join(f"{count} {label}" for label, count in labels.most_common())
        say(f"Boxes over all frames: {counts or 'none'}")
    if pipeline.settings.track:
        say(finds.summary())
    if capped:
        say(f"{capped} of the frames held more detections than the cap allows.")
    written = [sink.target for sink in sinks if frames and sink not in outputs.failures]
    failures = list(map(str, outputs.failures.values()))
    if recording and recording.failure:
        failures.append(str(recording.failure))
    elif recording:
        written += recording.written
    if written:
        say(f"Wrote {', '.join(written)}")
    elif frames and not sinks:
        say("Pass --out to keep results.")
    if skipped.reasons:
        failures.append(f"{len(skipped.reasons)} of {source.count} images could not be read.")
    if failures:
        raise click.ClickException(" ".join(failures))
    if stop.number and not source.live:  # For a camera, that is how a run is meant to end.
        say("Stopped before the end.")
        sys.exit(128 + stop.number)


def _at_their_own_pace(results: Iterable[Result]) -> Iterator[Result]:
    start_s = None
    for result in results:
        start_s = start_s or time.monotonic()
        time.sleep(max(0, start_s + (result.time_s or 0) - time.monotonic()))
        yield result
