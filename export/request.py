"""What an importer is given, and what it gives back."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from onnx import ModelProto

from edge.backends.base import Runner
from edge.model.description import Description
from edge.model.hints import Hints
from edge.pipeline.geometry import Size

Comparison = Callable[[Runner, np.ndarray], Iterator[tuple[str, np.ndarray, np.ndarray]]]
"""For a batch of uint8 images: what is compared, the file's values, and the original's."""


@dataclass(frozen=True)
class Request:
    checkpoint: Any
    """A file, a folder, a name, an `nn.Module` or a `torch.export` program."""
    told: Hints
    """What the user said, which overrules what the checkpoint says."""
    plain: bool = False
    repo: Path | None = None
    trust: bool = False

    @property
    def path(self) -> Path | None:
        return Path(self.checkpoint) if isinstance(self.checkpoint, str | Path) else None

    @property
    def name(self) -> str:
        return str(self.checkpoint) if self.path else type(self.checkpoint).__name__

    def is_file(self, *endings: str) -> bool:
        return bool(self.path and self.path.is_file() and self.path.suffix.lower() in endings)


@dataclass(frozen=True)
class Conversion:
    graph: ModelProto
    description: Description | None
    """None for a plain graph."""
    sizes_wh: Sequence[Size]
    compare: Comparison


Attempts = Sequence[Callable[[], Conversion]]
"""Best first. The first whose file agrees with the original is kept."""
