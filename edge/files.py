"""Writing files so that nothing is overwritten by accident or left half-written."""

import os
import uuid
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from edge.errors import OutputError

IMAGE_SUFFIXES = (".jpg", ".jpeg", ".png", ".webp", ".tif", ".tiff", ".bmp")
DATA_SUFFIXES = (*IMAGE_SUFFIXES, ".txt")
"""Of the files that are read from a folder of data."""


def check_target(path: Path, overwrite: bool, inputs: Iterable[Path] = ()) -> None:
    """Refuse a file that may not be written, before any work is spent on it."""
    if not path.parent.is_dir():
        raise OutputError(f"{path}: its folder does not exist. Create it first.")
    if path.is_dir():
        raise OutputError(f"{path} is a folder. Name a file instead.")
    if path.exists():
        refuse_inputs([path], inputs)
        if not overwrite:
            raise OutputError(f"{path} already exists. Choose another name, or pass --overwrite.")
    if not os.access(path if path.exists() else path.parent, os.W_OK):
        raise OutputError(f"{path} cannot be written. Check its permissions, or write elsewhere.")


def refuse_inputs(targets: Iterable[Path], inputs: Iterable[Path]) -> None:
    """Under any of its names. A folder among `inputs` stands for the images and labels in it."""
    taken = set(map(_identity, inputs)) - {None}
    for path in targets:
        if os.path.isfile(path):  # noqa: PTH113, since pathlib raises for a name that is too long.
            folders = path.resolve().parents if path.suffix.lower() in DATA_SUFFIXES else ()
            if taken.intersection(map(_identity, (path, *folders))):
                raise OutputError(f"{path} is also an input. Choose another name for the output.")


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yield a draft beside `path`, which takes its place only if the block succeeds."""
    if path.exists() and not path.is_file():
        yield path  # A device or a pipe is written to, and must stay what it is.
        return
    place = path.resolve()
    draft = place.with_name(f".{uuid.uuid4().hex}{path.suffix}")
    try:
        yield draft
        with draft.open("rb+") as file:
            os.fsync(file.fileno())
        draft.replace(place)
    finally:
        draft.unlink(missing_ok=True)


def write_atomically(path: Path, content: bytes) -> None:
    with replacing(path) as draft:
        draft.write_bytes(content)


def sync_name(path: Path) -> None:
    """Without this, a power cut can lose a new or renamed file although its bytes were synced."""
    with suppress(OSError):  # Not every file system can.
        folder = os.open(path.resolve().parent, os.O_RDONLY)
        try:
            os.fsync(folder)
        finally:
            os.close(folder)


def _identity(path: Path) -> tuple[int, int] | None:
    try:
        found = path.stat()
    except (OSError, ValueError):
        return None
    return found.st_dev, found.st_ino
