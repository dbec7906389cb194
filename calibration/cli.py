import logging
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import click

from calibration import DEFAULT_FRAMES, MAX_DROP_DB, MAX_DROP_MAP50, RULE_NAMES
from edge.cli import options
from edge.pipeline.settings import Settings


@click.command()
@click.argument("model")
@click.option("--data", required=True, multiple=True, help="A folder or a video. Repeatable.")
@options.onnx_out
@click.option("--val", type=options.PATH, help="Judge on this labelled set, or on image pairs.")
@click.option(
    "--max-drop",
    type=float,
    help=f"The loss that INT8 may cause.  [default: {MAX_DROP_MAP50} mAP50, {MAX_DROP_DB} dB]",
)
@click.option("--ranges", type=click.Choice(("auto", *RULE_NAMES)), default="auto")
@click.option("--frames", default=DEFAULT_FRAMES, help="How many varied frames to use.")
@options.size
@click.option("--conf", default=Settings.conf, help="The score at which recall is compared.")
@click.option("--classes", default="", help="Judge only these, with commas.")
@click.option(
    "--backend",
    type=click.Choice(("auto", "tensorrt", "onnxruntime")),
    default="auto",
    help="Where the result is confirmed and timed.",
)
@click.option("--int8/--no-int8", default=True, help="Without it, only FP16 is checked.")
@click.option("--report", type=options.PATH, help="Also write an HTML report here.")
@options.half
@options.overwrite
def calibrate(model: str, data: tuple[str, ...], out: Path, **choices: Any) -> None:
    """Add INT8 scales that keep a model's accuracy, from frames like those it will fly on."""
    from calibration.calibrate import calibrate as add_scales
    from edge.cli.display import print_table, say
    from edge.sources.unreadable import Unreadable

    if choices["report"] and not find_spec("matplotlib"):
        raise click.ClickException(
            "--report needs matplotlib. In a checkout: pip install '.[bench]'"
        )
    logging.getLogger("calibration").setLevel(logging.INFO)
    skipped = Unreadable(say)
    result = add_scales(model, data, out, on_unreadable=skipped, **choices)
    if result.proof:
        rows = [(rule, f"{error:.4f}") for rule, error in result.errors.items()]
        print_table(("Ranges", result.error_unit), rows)
        click.echo()
        print_table(*result.proof.table())
    say("\n".join([*result.summary(), f"Wrote {out}."]))
    skipped.raise_if_any()
