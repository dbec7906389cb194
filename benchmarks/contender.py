"""A tool that is started in a worker, and asked for one pass at a time."""

import json
import os
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import click

WORKER = Path(__file__).with_name("worker.py")
Figures = dict[str, Any]


@dataclass(frozen=True)
class Contender:
    python: str
    function: str
    """Such as `peers.stream`."""
    arguments: dict[str, Any]
    folder: Path

    @contextmanager
    def started(self) -> Iterator[Callable[[int | None], Figures]]:
        """Gives a function that makes a pass, over at most so many frames."""
        arguments = *self.function.split("."), json.dumps(self.arguments, default=str)
        environment = os.environ | {
            "YOLO_OFFLINE": "true",
            "YOLO_AUTOINSTALL": "false",
            "CI": "true",  # Or OpenVINO and NNCF report their use to Intel.
            # Some installers leave no bytecode, which would treble a tool's start.
            "PYTHONDONTWRITEBYTECODE": "",
            "PYTHONPYCACHEPREFIX": str(self.folder / "bytecode"),
        }
        with tempfile.TemporaryFile("w+") as log:
            pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": log}
            command, launched_s = [self.python, str(WORKER), *arguments], time.time()

            def failure() -> click.ClickException:
                log.seek(0)
                return click.ClickException(f"{self.function} failed:\n{log.read()[-3000:]}")

            def one_pass(limit: int | None) -> Figures:
                print(json.dumps(limit), file=process.stdin, flush=True)
                if not (line := process.stdout.readline()):
                    raise failure()
                figures = json.loads(line)
                return figures | {"first_result_s": figures["first_result_at_s"] - launched_s}

            with subprocess.Popen(command, env=environment, text=True, **pipes) as process:
                yield one_pass
            if process.returncode:
                raise failure()

    def run(self) -> None:
        """For a function that does all its work when it is called."""
        with self.started():
            pass
