import logging
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from edge.cli import options

if TYPE_CHECKING:
    from training.tasks.base import Task

POSITIVE = click.FloatRange(0, min_open=True)
BOX_LOSS_NAMES = ("siou", "ciou", "eiou", "focal-eiou", "giou", "wiou")
shared = options.combine(
    click.option("--data", required=True, multiple=True, type=options.PATH, help="Repeatable."),
    click.option("--out", type=options.PATH, help="The run's folder.  [default: runs/NETWORK]"),
    click.option("--seed", type=click.IntRange(0), default=0),
    click.option("--licence", help="The terms of the weights, which model files then carry."),
    options.overwrite,
)
by_gradient = options.combine(
    shared,
    click.option("--val", type=options.PATH, help="Held-out data.  [default: 5% of --data]"),
    click.option("--weights", help="Start from this checkpoint or bundled name."),
    click.option("--steps", type=click.IntRange(1), help="Stop after so many."),
    click.option("--hours", type=POSITIVE, help="Stop after so long.  [default: 1, or --steps]"),
    click.option("--batch-size", type=click.IntRange(2), help="For each process."),
    click.option("--learning-rate", type=POSITIVE),
    click.option("--validate-every", type=click.IntRange(1), default=1000, help="In steps."),
    click.option("--device", type=click.Choice(("auto", "cpu", "cuda")), default="auto"),
    click.option("--mixed-precision/--float32", default=True, help="Where bfloat16 is native."),
    click.option(
        "--cuda-graphs/--no-cuda-graphs",
        default=None,
        help="Launch each step as one graph.  [default: for one process on a GPU]",
    ),
    click.option("--resume", is_flag=True, help="Go on with the run in --out."),
)
small_crop = click.option(
    "--crop", "crop_px", type=click.IntRange(16), default=32, help="An input's side, in pixels."
)


def _whole_strides(_context: click.Context, _option: click.Parameter, side_px: int) -> int:
    if side_px % 32:
        raise click.BadParameter(f"{side_px} is not a multiple of 32.")
    return side_px


@click.group()
def train() -> None:
    """Train a network, or fine-tune it."""
    logging.getLogger("training").setLevel(logging.INFO)


@train.command("uav-det")
@by_gradient
@click.option("--pconv/--no-pconv", default=True)
@click.option("--stride4-head/--no-stride4-head", default=True)
@click.option("--se/--no-se", default=True)
@click.option("--activation", type=click.Choice(("relu", "leaky")), default="relu")
@click.option("--box-loss", type=click.Choice(BOX_LOSS_NAMES), default="siou")
@click.option(
    "--crop",
    "crop_px",
    type=click.IntRange(64),
    default=320,
    callback=_whole_strides,
    help="The side of a sample, in pixels.",
)
def uav_det(
    data: tuple[Path, ...], val: Path | None, box_loss: str, crop_px: int, **run: Any
) -> None:
    """The detector, on VisDrone, YOLO or COCO labels."""
    from training.tasks.detection import DetectionTask

    settings = {name: run.pop(name) for name in ("pconv", "stride4_head", "se", "activation")}
    _run(lambda: DetectionTask(data, val, settings, box_loss, crop_px), "uav-det", **run)


@train.command()
@by_gradient
def ldanet(data: tuple[Path, ...], val: Path | None, **run: Any) -> None:
    """The dehazer, on clear images and on folders of hazy/ and clear/."""
    from training.tasks.dehazing import DehazingTask

    _run(lambda: DehazingTask(data, val), "ldanet", **run)


@train.command()
@by_gradient
def hazenet(data: tuple[Path, ...], val: Path | None, **run: Any) -> None:
    """The dehazer for dense haze, on clear images and on folders of hazy/ and clear/."""
    from training.tasks.dehazing import DenseHazeTask

    _run(lambda: DenseHazeTask(data, val), "hazenet", **run)


@train.command()
@by_gradient
def grainnet(data: tuple[Path, ...], val: Path | None, **run: Any) -> None:
    """The denoiser for dehazed frames, on VisDrone, YOLO or COCO labels."""
    from training.tasks.degraining import DegrainingTask

    _run(lambda: DegrainingTask(data, val), "grainnet", **run)


@train.command()
@by_gradient
@click.option("--scale", type=click.IntRange(2, 4), default=2)
@small_crop
def lmafn(data: tuple[Path, ...], val: Path | None, scale: int, crop_px: int, **run: Any) -> None:
    """The light super-resolver, on clear images."""
    from training.tasks.upscaling import UpscalingTask

    _run(
        lambda: UpscalingTask("lmafn", {"scale": scale}, data, val, crop_px),
        f"lmafn-x{scale}",
        **run,
    )


@train.command()
@by_gradient
@click.option("--adversarial", is_flag=True, help="The second stage; give the first's --weights.")
@small_crop
def srgan(
    data: tuple[Path, ...], val: Path | None, adversarial: bool, crop_px: int, **run: Any
) -> None:
    """The perceptual x4 super-resolver, on clear images."""
    from training.tasks.upscaling import AdversarialTask, UpscalingTask

    kind = AdversarialTask if adversarial else UpscalingTask
    _run(lambda: kind("srgan", {}, data, val, crop_px), "srgan-x4", **run)


@train.command()
@by_gradient
def deblurnet(data: tuple[Path, ...], val: Path | None, **run: Any) -> None:
    """The deblurrer for wide blur, on clear images and on folders of blurred/ and clear/."""
    from training.tasks.deblurring import DeblurringTask

    _run(lambda: DeblurringTask(data, val), "deblurnet", **run)


@train.command()
@shared
@click.option("--search", type=click.Choice(("ics", "cs", "pso", "none")), default="ics")
def icsbp(out: Path | None, **run: Any) -> None:
    """The 221-weight deblurrer, on clear images and on folders of blurred/ and clear/."""
    from training.start import train_perceptron

    train_perceptron(out=out or Path("runs", "icsbp"), **run)


def _run(make_task: Callable[[], "Task"], name: str, out: Path | None, **run: Any) -> None:
    from training import start
    from training.loop import Plan

    how = {key: run.pop(key) for key in ("weights", "resume", "overwrite", "device")}
    if not (run["steps"] or run["hours"]):
        run["hours"] = 1
    start.train(make_task, Plan(out or Path("runs", name), **run), **how)
