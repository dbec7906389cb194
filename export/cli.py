import re
from pathlib import Path
from typing import Any

import click

from edge.cli import options

MAX_SAMPLE_IMAGES = 4


def _parse_shape(_: click.Context, __: click.Parameter, text: str | None) -> tuple[int, int] | None:
    if text is None:
        return None
    if not (sides := re.fullmatch(r"(\d+)[xX](\d+)", text)):
        raise click.BadParameter("give the height and the width, as in 384x640.")
    return int(sides[1]), int(sides[2])


def _class_names(text: str | None) -> list[str] | None:
    if text is None:
        return None
    if not text.lower().endswith((".txt", ".names")):
        return [name.strip() for name in text.split(",") if name.strip()]
    from edge.measure.labels import read_class_names

    return list(read_class_names(Path(text)))


@click.command()
@click.argument("checkpoint")
@options.onnx_out
@click.option("--names", help="Class names, with commas, or a .txt file with one a line.")
@click.option("--layout", help="How outputs are laid out, where they could be read two ways.")
@click.option("--repo", type=options.PATH, help="The YOLOv5 or YOLOv7 checkout that trained it.")
@click.option("--trust", is_flag=True, help="Let the checkpoint run any code that it holds.")
@click.option("--plain", is_flag=True, help="A bare float graph for other tools.")
@click.option("--shape", "shape_hw", metavar="HxW", callback=_parse_shape, help="Fix the size.")
@options.half
@click.option("--data", default="demo", help="Frames on which to compare it with the original.")
@options.overwrite
def export(checkpoint: str, out: Path, data: str, names: str | None, **choices: Any) -> None:
    """Turn a checkpoint into a model file, checked against the original.

    CHECKPOINT is from `uav-edge train`, Ultralytics, YOLOv5 or YOLOv7; a Hugging Face DETR; a
    restoration model that spandrel knows; or another tool's ONNX file.
    """
    from edge.cli.display import say
    from edge.model.file import load_model
    from edge.sources.opening import open_source
    from edge.sources.sampling import spread_frames
    from export.convert import export as convert

    images = [frame.picture.bgr() for frame in spread_frames(open_source(data), MAX_SAMPLE_IMAGES)]
    gaps = convert(checkpoint, out, class_names=_class_names(names), images=images, **choices)
    differences = "; ".join(f"{gap:.2g} in {what}" for what, gap in gaps.items())
    fixed_wh = None if choices["plain"] else load_model(out).description.input_wh
    size = f", whose input is fixed at {fixed_wh[0]}x{fixed_wh[1]}" if fixed_wh else ""
    say(f"Wrote {out}{size}. Largest differences from the original: {differences}.")
