"""What the training loop needs to know about a job."""

import logging
from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from torch import Tensor, nn

from edge.sources.unreadable import Unreadable
from training.networks import NETWORKS

Batch = tuple[Tensor, ...]

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Learner:
    """A module and the losses that it descends. A task's learners step in turn."""

    module: nn.Module
    losses: Callable[[Batch], dict[str, Tensor]]


class Task(ABC):
    batch_size = 16
    learning_rate = 3e-3
    weight_decay = 0.01

    def __init__(self, network_name: str, settings: dict[str, Any]) -> None:
        self.network_name, self.settings = network_name, settings
        self.network = NETWORKS[network_name](**settings)
        self.learners = {"network": Learner(self.network, self.losses)}
        self.skipped = Unreadable(log.warning)

    @abstractmethod
    def batch(self, rng: np.random.Generator, size: int) -> Batch:
        """Samples that depend on `rng` alone, so that a resumed run sees the same ones."""

    @abstractmethod
    def losses(self, batch: Batch) -> dict[str, Tensor]:
        """Named terms, already weighted."""

    @abstractmethod
    def validate(self, network: nn.Module) -> dict[str, float]:
        """Scores on held-out data. The highest first score picks the best checkpoint."""
