"""A run as a systemd service: its unit, and new files for each start."""

import os
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

from edge.address import is_address
from edge.backends.trt.location import CACHE_VARIABLE, cache_folder
from edge.errors import InputError, OutputError

FLIGHT = re.compile(r"flight-(\d+)")
UNIT = """\
[Unit]
Description=uav-edge camera pipeline
After=network.target nvargus-daemon.service nvpmodel.service
# A camera that is missing now may be back later, so it never gives up.
StartLimitIntervalSec=0

[Service]
Type=notify
User={user_id}
Environment={cache}
ExecStart={command} service start {config}
Restart=on-failure
RestartSec=2
# It is ready at its first result, and may have engines to build before that.
TimeoutStartSec=30min
# Each result feeds the watchdog. Unlike the usual SIGABRT, SIGTERM lets files be finished.
WatchdogSec=30
WatchdogSignal=SIGTERM
TimeoutStopSec=30
SuccessExitStatus=143

[Install]
WantedBy=multi-user.target
"""


def unit_text(command: Path, config: Path) -> str:
    """It runs as this user, with this user's engines. Passwords stay in the TOML file."""
    if re.search(r"""["'\\]""", str(command)):
        raise InputError(f"systemd cannot run {command}. Install it under a path without quotes.")
    return UNIT.format(
        user_id=os.getuid(),
        cache=_quoted(f"{CACHE_VARIABLE}={cache_folder().parent.absolute()}"),
        command=_quoted(str(command)),
        config=_quoted(str(config.absolute())).replace("$", "$$"),  # Only arguments expand it.
    )


@contextmanager
def new_flight(targets: Sequence[str]) -> Iterator[list[str]]:
    """The same targets, with each file moved into a new numbered folder where it would have been.

    Numbers, since a board without a clock battery starts each boot at the same time.
    """
    files = {text: Path(text) for text in targets if text != "-" and not is_address(text)}
    parents = {path.parent.resolve() for path in files.values()}
    for parent in parents:
        if not parent.is_dir():
            raise OutputError(f"There is no folder {parent}. Create it, or mount its disk.")
    taken = (FLIGHT.fullmatch(path.name) for parent in parents for path in parent.iterdir())
    name = f"flight-{1 + max((int(found[1]) for found in taken if found), default=0):04}"
    moved = {
        text: f"{path.parent / name / path.name}{'/' * text.endswith('/')}"
        for text, path in files.items()
    }
    try:
        for parent in parents:
            (parent / name).mkdir()
        yield [moved.get(text, text) for text in targets]
    finally:
        for parent in parents:
            with suppress(OSError):  # Only if it is empty, as after a start with no camera.
                (parent / name).rmdir()


def _quoted(text: str) -> str:
    if not text.isprintable():
        raise InputError(f"A unit file cannot hold {text!r}. Use a path of printable characters.")
    return '"' + re.sub(r'(["\\])', r"\\\1", text).replace("%", "%%") + '"'
