"""A training step as a CUDA graph. These networks are so small that launching is most of it."""

from collections.abc import Callable
from typing import NamedTuple

import torch
from torch import Tensor

Step = Callable[..., dict[str, Tensor]]
# Optimisers and libraries allocate on their first steps, which a graph must not repeat.
PLAIN_STEPS = 3


class Recording(NamedTuple):
    graph: torch.cuda.CUDAGraph
    inputs: list[Tensor]
    outputs: dict[str, Tensor]


class Replayed:
    """`step` must never wait for the GPU. What it returns is valid until the next call."""

    def __init__(self, step: Step) -> None:
        self._step, self._calls = step, 0
        self._recordings: dict[tuple[torch.Size, ...], Recording] = {}
        self._stream, self._pool = torch.cuda.Stream(), torch.cuda.graph_pool_handle()
        # Waiting on this sleeps. The usual wait spins, and takes a core from the data workers.
        self._done = torch.cuda.Event(blocking=True)

    def __call__(self, *inputs: Tensor) -> dict[str, Tensor]:
        self._calls += 1
        self._stream.wait_stream(torch.cuda.current_stream())
        with torch.cuda.stream(self._stream):
            outputs = self._step(*inputs) if self._calls <= PLAIN_STEPS else self._replay(inputs)
            self._done.record()
        self._done.synchronize()
        return outputs

    def _replay(self, inputs: tuple[Tensor, ...]) -> dict[str, Tensor]:
        shapes = tuple(tensor.shape for tensor in inputs)
        if shapes not in self._recordings:
            graph, fixed = torch.cuda.CUDAGraph(), [tensor.clone() for tensor in inputs]
            # The loader's thread pins memory meanwhile, which a global capture would forbid.
            with torch.cuda.graph(graph, self._pool, self._stream, "thread_local"):
                self._recordings[shapes] = Recording(graph, fixed, self._step(*fixed))
        recording = self._recordings[shapes]
        for place, tensor in zip(recording.inputs, inputs, strict=True):
            place.copy_(tensor)
        recording.graph.replay()
        return recording.outputs
