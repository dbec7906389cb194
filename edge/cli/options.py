"""Options that several commands share."""

from collections.abc import Callable
from pathlib import Path
from typing import Any, get_args

import click

from edge.cli import config
from edge.cli.own_inputs import guarded
from edge.pipeline.settings import DEFAULT_DETECTOR, BackendChoice, PrecisionChoice, Settings

Decorator = Callable[[Callable[..., Any]], Callable[..., Any]]
PATH = click.Path(path_type=Path, readable=False)


def combine(*options: Decorator) -> Decorator:
    def decorate(command: Callable[..., Any]) -> Callable[..., Any]:
        for option in reversed(options):
            command = option(command)
        return command

    return decorate


model = click.option("--model", default=DEFAULT_DETECTOR, help="A model file or a bundled name.")
overwrite = combine(
    click.option("--overwrite", is_flag=True, help="Replace outputs that exist."), guarded
)
record = click.option("--record", type=PATH, help="Keep a camera's own stream: .mkv or .mp4.")
onnx_out = click.option("-o", "--out", required=True, type=PATH, help="The .onnx file to write.")
half = click.option("--half", is_flag=True, help="Store weights in 16 bits, for half the size.")
json_file = click.option("--json", "json_file", type=PATH, help="Also write the figures here.")
size = click.option(
    "--size",
    type=int,
    help=f"The long side that the detector sees.  [default: the model's own, or {Settings.size}]",
)
device = combine(
    click.option("--backend", type=click.Choice(get_args(BackendChoice)), default="auto"),
    click.option("--precision", type=click.Choice(get_args(PrecisionChoice)), default="auto"),
)
pipeline = combine(
    click.option(
        "--enhance", default="off", help="auto; or dehaze, deblur, upscale, models, with commas."
    ),
    size,
    click.option("--tile", is_flag=True, help="Also look at the frame in tiles, at full size."),
    click.option("--fps", type=float, help="Hold this rate, at a smaller size if need be."),
    click.option("--conf", default=Settings.conf, help="The lowest score that is reported."),
    click.option("--iou", default=Settings.iou, help="Boxes of a class that overlap more are one."),
    click.option("--classes", default="", help="Report only these, with commas."),
    click.option("--max-detections", default=Settings.max_detections, help="For each frame."),
    device,
    config.option,
)
