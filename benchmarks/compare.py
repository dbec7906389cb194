"""uav-edge beside other tools: same weights, same inputs, one run. See docs/performance.md.

Where uav-edge runs on TensorRT, as on a Jetson, so does Ultralytics.
"""

import tempfile
from contextlib import ExitStack
from pathlib import Path

import click
import numpy as np
from contender import Contender, Figures
from materials import Materials
from trials import OURS, TRIALS, Row, Trial

from edge.backends.choice import open_backend
from edge.cli.display import print_table, say, write_json
from edge.device.machine import describe_machine, usable_cores

WARM_UP_FRAMES = 8
FILE = click.Path(exists=True, path_type=Path)
Runs = dict[str, list[Figures]]


def take_turns(trial: Trial, rounds: int) -> Runs:
    """A pass of each contender in each round, so that a drifting machine treats them alike."""

    def launched(contender: Contender, limit: int | None) -> Figures:
        with contender.started() as one_pass:
            return one_pass(limit)

    with ExitStack() as stack:
        passes = {
            name: (lambda limit, each=each: launched(each, limit))
            if trial.fresh
            else stack.enter_context(each.started())
            for name, each in trial.contenders.items()
        }
        for one_pass in passes.values():
            one_pass(WARM_UP_FRAMES)
        runs: Runs = {name: [] for name in passes}
        for _ in range(rounds):
            for name, one_pass in passes.items():
                runs[name].append(one_pass(None))
    counts = {len(each[0]["figures"]) for name, each in runs.items() if "Floor" not in name}
    if len(counts) != 1:
        raise click.ClickException("The contenders did not all process the same number of frames.")
    return runs


def values(runs: list[Figures], measure: str) -> np.ndarray:
    if measure in runs[0]:
        return np.array([run[measure] for run in runs])
    return np.array([np.percentile(run["delays_ms"], int(measure[1:3])) for run in runs])


def judged(row: Row, runs: Runs) -> list[str | float | None]:
    ours, power = values(runs[row.ours], row.measure), 1 if row.measure == "frames_per_s" else -1
    leads = {name: (ours / values(runs[name], row.measure)) ** power for name in row.rivals}
    rival = min(leads, key=lambda name: np.median(leads[name]))
    lead, theirs = np.median(leads[rival]), values(runs[rival], row.measure)
    lost = np.mean(runs[rival][0]["figures"]) - np.mean(runs[row.ours][0]["figures"])
    met = lead >= row.target and (row.most_lost_db is None or lost <= row.most_lost_db)
    verdict = f"{row.target:.2f} {'met' if met else 'MISSED'}" if row.target else ""
    spread = f"{lead:.2f} ({leads[rival].min():.2f}-{leads[rival].max():.2f})"
    work = row.work + row.ours.removeprefix(OURS)
    return [work, rival, row.measure, np.median(ours), np.median(theirs), spread, verdict]


def report(runs: Runs) -> None:
    """Boxes a frame, or an enhancer's PSNR, show that all did the same work."""
    floor_ms = 0.0
    for name, each in runs.items():
        figure = np.median([np.mean(run["figures"]) for run in each])
        if "Floor" in name:
            floor_ms += figure
            say(f"  {name}: {figure:.1f} ms of a core")
        else:
            rate = np.median(values(each, "frames_per_s"))
            say(f"  {name}: {rate:.1f} frames/s, {figure:.2f} boxes or dB")
    if floor_ms:
        say(f"  Floor: {1000 * usable_cores() / floor_ms:.0f} frames/s")


@click.command()
@click.argument("video", type=FILE)
@click.option("--peer-python", required=True, help="With ultralytics, openvino, nncf and sahi.")
@click.option("--scenes", type=FILE, help="Aerial images to calibrate on and piece together.")
@click.option("--imported", type=FILE, nargs=2, help="A YOLO as our file, and as its own ONNX.")
@click.option("--only", multiple=True, type=click.Choice(list(TRIALS)), help="Repeat it for more.")
@click.option("--rounds", default=3)
@click.option("--keep", type=click.Path(path_type=Path), help="Keep and reuse models and inputs.")
@click.option("--json", "json_file", type=click.Path(path_type=Path))
def main(
    video: Path,
    peer_python: str,
    scenes: Path | None,
    imported: tuple[Path, Path] | None,
    only: tuple[str, ...],
    rounds: int,
    keep: Path | None,
    json_file: Path | None,
) -> None:
    on_gpu, table, everything = open_backend("auto").name == "tensorrt", [], {}
    with tempfile.TemporaryDirectory() as scratch:
        (folder := (keep or Path(scratch)).resolve()).mkdir(parents=True, exist_ok=True)
        kit = Materials(video, scenes or video, imported, peer_python, folder, on_gpu)
        for trial in [trial for name in only or TRIALS for trial in TRIALS[name](kit)]:
            say(title := trial.rows[0].work)
            runs = everything[title] = take_turns(trial, rounds)
            report(runs)
            table += [judged(row, runs) for row in trial.rows]
    print_table(("Work", "Against", "Measure", "Ours", "Theirs", "Lead (range)", "Target"), table)
    write_json(json_file, {"machine": describe_machine(), "video": video.name, "runs": everything})


if __name__ == "__main__":
    main()
