"""What the commands show. Progress and remarks go to standard error, figures to standard output."""

import json
import logging
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import partial
from logging.handlers import QueueHandler, QueueListener
from pathlib import Path
from queue import SimpleQueue
from typing import Any, TypeVar

import click
from rich import box
from rich.console import Console
from rich.progress import MofNCompleteColumn, Progress
from rich.table import Table

from edge.files import write_atomically

Item = TypeVar("Item")


def say(text: str) -> None:
    with suppress(OSError):  # A full disk or a lost terminal is no reason to stop the work.
        click.echo(text, err=True)


@contextmanager
def logging_aside() -> Iterator[None]:
    """Log from a thread of its own, since a terminal stalls when its radio link does."""
    root, waiting = logging.getLogger(), SimpleQueue[logging.LogRecord]()
    handlers, root.handlers = root.handlers, [QueueHandler(waiting)]
    listener = QueueListener(waiting, *handlers, respect_handler_level=True)
    listener.start()
    try:
        yield
    finally:
        root.handlers = handlers
        listener.stop()


@contextmanager
def progress_bar(total: int | None, doing: str) -> Iterator[Callable[[], None]]:
    """Yields the function that moves it on by one."""
    console = Console(stderr=True)
    progress = Progress(
        *Progress.get_default_columns(),
        MofNCompleteColumn(),
        console=console,
        transient=True,
        refresh_per_second=4,
        redirect_stdout=False,
        disable=not console.is_terminal,
    )
    progress.start()
    try:
        yield partial(progress.advance, progress.add_task(doing, total=total))
    finally:
        with suppress(OSError):  # The terminal may be gone.
            progress.stop()


def with_progress(items: Iterable[Item], total: int | None, doing: str) -> Iterator[Item]:
    with progress_bar(total, doing) as advance:
        for item in items:
            yield item
            advance()


def cell_text(value: str | float | None) -> str:
    return f"{value:.2f}" if isinstance(value, float) else str(value or "-")


def print_table(headings: Sequence[str], rows: Iterable[Sequence[str | float | None]]) -> None:
    table = Table(*headings, box=box.SIMPLE_HEAD, show_edge=False)
    for column in table.columns[1:]:
        column.justify = "right"
    for row in rows:
        table.add_row(*map(cell_text, row))
    Console(markup=False, emoji=False, highlight=False).print(table)


def write_json(path: Path | None, figures: dict[str, Any]) -> None:
    if path:
        write_atomically(path, f"{json.dumps(figures, indent=2, allow_nan=False)}\n".encode())
