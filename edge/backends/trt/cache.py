"""Engines on disk, each beside the verdict of its check."""

import hashlib
import json
import logging
import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass
from pathlib import Path

from filelock import FileLock, Timeout
from onnx import ModelProto

from edge.backends.base import Job
from edge.backends.cuda.base import Gpu
from edge.backends.trt.location import CACHE_VARIABLE, cache_folder
from edge.backends.trt.lowering import size_label
from edge.errors import OutputError
from edge.files import write_atomically

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Verdict:
    """What came of building and checking an engine."""

    finding: str
    """How well it agreed with its reference, or why it cannot be used."""
    latency_ms: float | None = None
    """None if it cannot be used."""
    unbuilt: bool = False
    """Whether TensorRT refused the graph, rather than made an engine that failed its check."""


@dataclass(frozen=True)
class Entry:
    path: Path
    """The engine, in TensorRT's own format."""

    def read(self) -> tuple[Verdict, bytes] | None:
        """None if it is missing or damaged. A build that failed has no bytes."""
        try:
            record = json.loads(self._record.read_bytes())
            plan = self.path.read_bytes() if self.path.exists() else b""
            # TensorRT has no checksum of its own, so damaged weights would load and run.
            intact = record.pop("sha256") == hashlib.sha256(plan).hexdigest()
            return (Verdict(**record), plan) if intact else None
        except (OSError, ValueError, TypeError, KeyError, AttributeError):
            return None

    def write(self, verdict: Verdict, plan: bytes) -> None:
        write_atomically(self.path, plan) if plan else self.path.unlink(missing_ok=True)
        record = {**asdict(verdict), "sha256": hashlib.sha256(plan).hexdigest()}
        write_atomically(self._record, json.dumps(record, indent=2).encode())

    def why_missing(self) -> str:
        if self.path.exists():
            return "the cached one is damaged or stale"
        others = sorted(self.path.parent.parent.glob(f"*/{self.path.name}"))
        return f"the cached one is for {others[0].parent.name}" if others else "none is cached"

    @property
    def _record(self) -> Path:
        return self.path.with_suffix(".json")


class EngineCache:
    """A folder for each GPU and TensorRT release, since an engine suits only its own."""

    def __init__(self, gpu: Gpu, trt_version: str) -> None:
        major, minor = gpu.capability
        self.folder = cache_folder() / _slug(f"{gpu.name}-sm{major}{minor}-tensorrt-{trt_version}")
        self.timings = self.folder / "timings.cache"
        self._lock = FileLock(self.folder / "build.lock")  # Reentrant, as a check may build too.

    def entry(self, job: Job, graph: ModelProto, dla: bool) -> Entry:
        digest = hashlib.sha256(graph.SerializeToString(deterministic=True)).hexdigest()[:16]
        kind = f"{job.precision}-dla" if dla else job.precision
        name = f"{_slug(job.model.description.network)}-{size_label(job)}-{kind}-{digest}"
        return Entry(self.folder / f"{name}.engine")

    @contextmanager
    def building(self) -> Iterator[None]:
        """One build at a time: two would skew each other's timings, and exhaust a small board."""
        lock = self._lock
        try:
            self.folder.mkdir(parents=True, exist_ok=True)
            try:
                lock.acquire(timeout=0)
            except Timeout:
                log.info("Waiting for another build to finish.")
                lock.acquire()
        except OSError as error:
            raise OutputError(
                f"Engines cannot be kept in {self.folder}: {error.strerror}. "
                f"Set {CACHE_VARIABLE} to a folder that you can write to."
            ) from error
        try:
            yield
        finally:
            lock.release()


def _slug(text: str) -> str:
    return re.sub(r"[^a-z0-9.]+", "-", text.lower()).strip("-.")[:100]
