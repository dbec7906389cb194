from dataclasses import asdict
from pathlib import Path
from typing import Any

import click

from edge.cli import options


@click.command("eval")
@click.argument("model")
@click.option("--data", required=True, type=options.PATH, help="A labelled set, or image pairs.")
@options.pipeline
@options.json_file
@options.overwrite
def evaluate(
    model: str, data: Path, json_file: Path | None, overwrite: bool, **settings: Any
) -> None:
    """Measure accuracy through the pipeline that `run` runs."""
    from edge.cli.display import print_table, say, with_progress, write_json
    from edge.files import check_target
    from edge.measure.evaluate import evaluate as measure
    from edge.model.file import load_model
    from edge.sources.unreadable import Unreadable

    if json_file:
        check_target(json_file, overwrite, [data, Path(model)])
    skipped = Unreadable(say)
    report = measure(load_model(model), data, with_progress, skipped, **settings)
    say(f"{report.images} images through {report.pipeline}")
    print_table(("Measure", "Value"), report.scores.rows())
    write_json(json_file, asdict(report))
    skipped.raise_if_any()
