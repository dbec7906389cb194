"""A file that grows, and can be read whenever the power goes or the disk fills."""

import os
import stat
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO, cast

from edge.files import sync_name
from edge.sinks.base import SYNC_EVERY_S
from edge.sinks.later import Later


class GrowingFile:
    def __init__(self, path: Path, overwrite: bool) -> None:
        self.target, self._path, self._mode = str(path), path, "wb" if overwrite else "xb"
        self._file: BinaryIO | None = None
        self._whole_bytes, self._named, self.broken = 0, False, False
        # By the clock, since no further write may come for as long as a camera is lost.
        self._syncing = Later("sync", SYNC_EVERY_S)

    @contextmanager
    def appending(self) -> Iterator[BinaryIO]:
        """For a whole line or frame. If the block fails, the file ends where the block began."""
        file = self._file = self._file or cast(BinaryIO, self._path.open(self._mode))
        try:
            yield file
            file.flush()
        except Exception:
            self.broken = True
            with suppress(OSError):
                self._close_file()
            with suppress(OSError):
                os.truncate(self._path, self._whole_bytes)
            raise
        self._whole_bytes = os.fstat(file.fileno()).st_size
        self._syncing.do(None, self._sync, file)

    def close(self) -> None:
        self._close_file()

    def _close_file(self) -> None:
        if self._file and not self._file.closed:
            with self._file:
                self._syncing.finish()

    def _sync(self, file: BinaryIO) -> None:
        if stat.S_ISREG(os.fstat(file.fileno()).st_mode):  # A pipe cannot be synced.
            os.fsync(file.fileno())
            if not self._named:
                sync_name(self._path)
                self._named = True
