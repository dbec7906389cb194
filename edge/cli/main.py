"""The `uav-edge` command. Each package registers its subcommands as entry points."""

import logging
import os
import signal
import sys
import threading
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.metadata import entry_points
from typing import Any

import click

from edge.address import without_secrets
from edge.errors import EdgeError
from edge.stopping import stop_signals

GROUP = "uav_edge.commands"
EXTRA_MODULES = {
    "bench": ("matplotlib",),
    "export": ("torch", "onnxscript", "safetensors"),
    "train": ("torch", "matplotlib", "safetensors"),
}


@contextmanager
def _discreetly() -> Iterator[None]:
    try:
        yield
    except click.ClickException as error:
        error.message = without_secrets(error.message)  # type: ignore[misc]
        raise


class Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return sorted(entry_points(group=GROUP).names)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        return next((entry.load() for entry in entry_points(group=GROUP, name=cmd_name)), None)

    @_discreetly()
    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        return super().parse_args(ctx, args)

    @_discreetly()
    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except EdgeError as error:
            raise click.ClickException(" ".join(str(error).splitlines())) from error
        except BrokenPipeError:
            raise
        except OSError as error:
            cause = f"{error.filename}: {error.strerror}" if error.filename else error
            raise click.ClickException(f"{cause}. Check the path, its rights and space.") from error
        except ModuleNotFoundError as error:
            extra = ctx.invoked_subcommand or ""
            if error.name not in EXTRA_MODULES.get(extra, ()):
                raise
            raise click.ClickException(
                f"`uav-edge {extra}` needs {error.name}. In a checkout: pip install '.[{extra}]'"
            ) from error


@click.group(cls=Commands, context_settings={"show_default": True, "max_content_width": 100})
@click.version_option(package_name="uav-edge")
def cli() -> None:
    """From a training checkpoint to a flying camera pipeline. Try: uav-edge run demo"""


def main() -> None:
    logging.basicConfig(format="%(message)s")
    logging.getLogger("edge").setLevel(logging.INFO)
    warnings.filterwarnings("ignore", module=r"PIL\.")  # About flaws in files that it still reads.
    for each in set(stop_signals()) - {signal.SIGINT}:
        # Leave by an exception, as on Ctrl-C, so that no draft stays behind.
        signal.signal(each, lambda number, _: sys.exit(128 + number))
    try:
        cli()
    except SystemExit as leaving:
        # Python would wait for ever for the thread of an output that is stuck.
        if leaving.code and any(x.name.startswith("uav-edge-write") for x in threading.enumerate()):
            os._exit(1)
        raise
