"""Benchmarks as one HTML file."""

from collections.abc import Callable, Iterator, Sequence
from html import escape

import numpy as np
from matplotlib.figure import Figure

from edge.cli.page import WIDTH_INCHES, page, plot, plot_style, table
from edge.measure.bench import BenchReport
from edge.measure.sustained import Window
from edge.measure.sweep import HEADINGS, Variant

Reports = dict[str, BenchReport]
BARS: dict[str, Callable[[BenchReport], float | None]] = {
    "Frames/s, overlapped": lambda report: report.frames_per_s,
    "Latency p99, ms": lambda report: report.latency_ms["p99"],
    "Joules a frame": lambda report: report.board.joules_per_frame if report.board else None,
}
LINES: dict[str, Callable[[Window], float | None]] = {
    "Frames/s": lambda window: window.frames_per_s,
    "Power, W": lambda window: window.board.mean_w if window.board else None,
    "Hottest zone, °C": lambda window: window.board.hottest_c if window.board else None,
    "GPU clock, MHz": lambda window: window.board.mean_gpu_mhz if window.board else None,
}


def bench_page(variants: Sequence[Variant]) -> str:
    """At least one of them must have a report."""
    reports = {variant.name: variant.report for variant in variants if variant.report}
    first = next(iter(reports.values()))
    with plot_style():
        plots = "".join(f"<h2>{title}</h2>{plot(title, drawn)}" for title, drawn in _plots(reports))
    failures = (f"<p>{escape(f'{v.name}: {v.failure}')}</p>" for v in variants if v.failure)
    details = (
        f"<details{' open' * (len(reports) == 1)}><summary>{escape(name)}</summary>"
        f"<p>{escape(report.pipeline)}</p>{table(('Measure', 'Value'), report.rows())}</details>"
        for name, report in reports.items()
    )
    return page(
        "uav-edge bench",
        f"<p>{escape(first.setting())}. "
        f"Each pass timed {first.frames} frames, after {first.warm_up_frames} to warm up.</p>"
        f"{table(HEADINGS, (variant.row() for variant in variants))}{''.join(failures)}{plots}"
        f"<h2>All figures</h2>{''.join(details)}"
        f"<h2>Machine</h2>{table(('Part', 'Value'), first.machine.items())}",
    )


def _plots(reports: Reports) -> Iterator[tuple[str, Figure]]:
    if len(reports) > 1:
        yield "Speed and cost", _bars(reports)
    yield "Where a frame's time goes", _stages(reports)
    if runs := {name: r.sustained.windows for name, r in reports.items() if r.sustained}:
        yield "Sustained run", _drift(runs)


def _bars(reports: Reports) -> Figure:
    figure = Figure((WIDTH_INCHES, 0.8 + 0.35 * len(reports)))
    known = {title: read for title, read in BARS.items() if any(map(read, reports.values()))}
    panels = figure.subplots(1, len(known), sharey=True, squeeze=False)[0]
    for axes, (title, read) in zip(panels, known.items(), strict=True):
        values = np.array([read(report) for report in reports.values()], float)
        axes.bar_label(axes.barh(list(reports), values), fmt="%.3g", padding=3)
        axes.set_title(title)
        axes.margins(x=0.2)
    panels[0].invert_yaxis()
    return figure


def _stages(reports: Reports) -> Figure:
    figure = Figure((WIDTH_INCHES, 1.2 + 0.35 * len(reports)))
    axes, before_ms = figure.subplots(), np.zeros(len(reports))
    stages = dict.fromkeys(name for report in reports.values() for name in report.stages_ms)
    for stage in stages:
        spent_ms = [report.stages_ms.get(stage, 0) for report in reports.values()]
        axes.barh(list(reports), spent_ms, left=before_ms, label=stage)
        before_ms = before_ms + spent_ms
    axes.set_xlabel("Mean milliseconds, one frame at a time")
    axes.invert_yaxis()
    axes.legend(loc="lower left", bbox_to_anchor=(0, 1), ncols=6)
    return figure


def _drift(runs: dict[str, list[Window]]) -> Figure:
    every = [window for windows in runs.values() for window in windows]
    known = {title: read for title, read in LINES.items() if any(map(read, every))}
    figure = Figure((WIDTH_INCHES, 1 + 1.7 * len(known)))
    panels = figure.subplots(len(known), sharex=True, squeeze=False)[:, 0]
    for axes, (title, read) in zip(panels, known.items(), strict=True):
        for windows in runs.values():
            values = np.array([read(window) for window in windows], float)
            hot = [n for n, w in enumerate(windows) if w.board and w.board.throttled_share]
            axes.plot([window.end_s for window in windows], values, marker="x", markevery=hot)
        axes.set_ylabel(title)
        axes.set_ylim(0, 1.1 * max(read(window) or 0 for window in every))
    marked = any(window.board and window.board.throttled_share for window in every)
    panels[-1].set_xlabel(f"Seconds{'. Crosses mark throttling by heat.' * marked}")
    panels[0].legend(panels[0].lines, list(runs), loc="lower left", bbox_to_anchor=(0, 1), ncols=3)
    return figure
