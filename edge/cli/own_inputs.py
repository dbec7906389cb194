"""Keeping every command from writing over a file that its own arguments name for reading."""

import functools
import re
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import click

from edge.files import refuse_inputs

OUTPUT_NAMES = {"--out", "output", "--record", "--json", "--report"}
LISTS = re.compile(r"[,=+]")
"""What separates the models in --enhance and --sweep."""
PIPELINE_FILES = re.compile(r"""location\s*=\s*(?:"([^"]+)"|'([^']+)'|(\S+))|file://([^\s"']+)""")


def guarded(command: Callable[..., Any]) -> Callable[..., Any]:
    @functools.wraps(command)
    def checked_first(*arguments: Any, **values: Any) -> Any:
        context = click.get_current_context()
        outputs: list[str] = []
        inputs = [context.meta["config"]] if "config" in context.meta else []
        for parameter in context.command.params:
            value = context.params.get(str(parameter.name))
            texts = [str(x) for x in (value if isinstance(value, tuple) else [value]) if x]
            if OUTPUT_NAMES.intersection(parameter.opts):
                outputs += texts
            else:
                inputs += [path for text in texts for path in _files_in(text)]
        refuse_inputs(map(Path, outputs), inputs)
        return command(*arguments, **values)

    return checked_first


def _files_in(text: str) -> Iterator[Path]:
    """All that it might name. What does not exist protects nothing."""
    names = text, *LISTS.split(text), *map("".join, PIPELINE_FILES.findall(text))
    yield from map(Path, filter(None, names))
    stem = text.rpartition(".")[0]
    yield from (Path(f"{stem}.srt"), Path(f"{stem}.SRT"))  # A video's telemetry.
    if (split := Path(text)).parent.name == "images":
        yield split.parents[1] / "labels" / split.name  # Where YOLO keeps its labels.
