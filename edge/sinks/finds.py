"""Files of finds. Each is replaced whole, so that it parses whenever the power goes."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from edge.errors import OutputError
from edge.files import check_target, replacing, sync_name
from edge.geo.find import Find, News
from edge.health import cause_of
from edge.pipeline.result import Result
from edge.sinks.base import SYNC_EVERY_S, Sink, named_failure
from edge.sinks.crops import CropFolder
from edge.sinks.find_formats import FORMATS
from edge.sinks.later import Later


class FindFiles(Sink):
    """All of a run's files of finds, which share one folder of crops.

    One that cannot be written costs the others nothing, and is tried again with each change.
    """

    def __init__(
        self, paths: Sequence[Path], overwrite: bool, crops: CropFolder | None = None
    ) -> None:
        for path in paths:
            check_target(path, overwrite)
            if [other.resolve() for other in paths].count(path.resolve()) > 1:
                raise OutputError(f"{path} is named twice as an output. Name it once.")
        self.target, self._crops = ", ".join(map(str, paths)), crops
        self._entries: dict[Path, dict[int, bytes]] = {path: {} for path in paths}
        self._news, self._saving = News(), Later("finds", SYNC_EVERY_S / 2)
        self._finds: dict[int, Find] | None = None
        self._failures: dict[Path, OutputError] = {}

    def write(self, result: Result) -> None:
        self.update(result.finds)

    def update(self, finds: Sequence[Find]) -> None:
        if not (news := self._news(finds)) and self._finds is not None:
            return
        before, self._finds = self._finds or {}, {find.id: find for find in finds}
        for find in news:
            crops, record = self._crops if find.crop else None, find.record()
            if crops and (find.id not in before or find.crop is not before[find.id].crop):
                with self._noting_failure(crops.folder):
                    crops.save(find)
            for path, entries in self._entries.items():
                links = crops.links(find, path.parent) if crops else {}
                entries[find.id] = FORMATS[path.suffix.lower()].entry(record | links)
        self._saving.do(None, self._save)

    def close(self) -> None:
        if self._failures:
            self._saving.do(None, self._save)
        self._saving.finish()
        if self._crops:
            with self._noting_failure(self._crops.folder):
                self._crops.close()
        if self._failures:
            raise OutputError(" ".join(map(str, self._failures.values())))

    def _save(self) -> None:
        for path, entries in self._entries.items():
            with self._noting_failure(path):
                # The list is a copy, since finds go on arriving.
                pieces = FORMATS[path.suffix.lower()].pieces(list(entries.values()))
                with replacing(path) as draft, draft.open("wb") as file:
                    file.writelines(pieces)
                sync_name(path)
                self._failures.pop(path, None)
        if not self._failures:
            self.health.recover()

    @contextmanager
    def _noting_failure(self, path: Path) -> Iterator[None]:
        try:
            yield
        except Exception as error:
            if path not in self._failures:
                self.health.fail(f"{path}: {cause_of(error)}")
            self._failures[path] = named_failure(str(path), error)
