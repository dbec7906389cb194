"""The contract that every backend keeps."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Literal

import numpy as np
from onnx import ModelProto, TensorProto

from edge.errors import ModelError
from edge.graph.edit import clone, fix_input_shape, set_outputs, tidy
from edge.graph.precision import strip_quantisation, to_half
from edge.model.description import CORRECTION
from edge.model.file import Model

Precision = Literal["fp32", "fp16", "int8"]
Outputs = list[np.ndarray]


@dataclass(frozen=True)
class Job:
    """A model, and how it is to be run."""

    model: Model
    precision: Precision
    shape: tuple[int, int, int, int] | None = None
    """Batch, height, width and 3. None is one image of any size, where the backend allows."""
    min_score: float = 0.0
    """A detector may leave out the candidates that score less."""
    any_precision: bool = False
    """Whether `precision` is only a first guess."""

    def graph(self, half: bool) -> ModelProto:
        """A copy of the graph for this job. With `half`, what is not INT8 computes in FP16."""
        graph = clone(self.model.onnx)
        if self.model.description.working_size_px:
            set_outputs(graph, {CORRECTION: TensorProto.FLOAT})
        if self.shape:
            fix_input_shape(graph, self.shape)
        tidy(graph) if self.precision == "int8" else strip_quantisation(graph)
        return to_half(graph, set(self.model.description.float_nodes)) if half else graph


class Runner(ABC):
    """A loaded job. Any number of threads may call it; as many as it has lanes run at once."""

    @abstractmethod
    def __call__(self, images: np.ndarray) -> list[np.ndarray]:
        """The graph's outputs for uint8 BGR NHWC images. The caller owns them."""

    @abstractmethod
    def close(self) -> None:
        """Free what the runner holds. Closing twice is harmless."""


class Backend(ABC):
    name: str
    device: str
    fixed_shapes: bool
    """Whether every job needs a shape, and each new shape is costly."""
    lanes: int
    """How many frames in flight give the most frames a second."""
    float_precision: Precision

    def precision_for(self, model: Model, wanted: Precision | Literal["auto"]) -> Precision:
        if wanted == "auto":
            return "int8" if model.has_int8 else self.float_precision
        if wanted == "int8" and not model.has_int8:
            raise ModelError(
                f"{model.name} has no INT8 scales. Add them with `uav-edge calibrate`, "
                "or leave --precision at auto."
            )
        return wanted

    def best_precision(self, job: Job) -> Precision:
        """What `auto` comes to once the shape is known, for a backend that tries them out."""
        return job.precision

    def ready(self, job: Job) -> None:  # noqa: B027 (most backends have nothing to do)
        """Do the slow part of loading, such as a build, so that `load` is quick."""

    @abstractmethod
    def load(self, job: Job, lanes: int) -> Runner:
        """With one lane, a frame gets the whole device; with more, frames share it."""
