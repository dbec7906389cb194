"""Muon for the hidden convolutions, AdamW for the rest."""

import torch
from torch import Tensor, nn

from training.muon import Muon

MIN_MUON_SIDE = 8
MAX_GRADIENT_NORM = 20.0


class Optimiser:
    """The module must already be on its device, with channels last."""

    def __init__(self, module: nn.Module, weight_decay: float, mixed_precision: bool) -> None:
        self._module = module
        # Muon takes only matrices, so it gets views that share the filters' memory.
        self._matrices = {
            parameter: _as_matrix(parameter.detach())
            for parameter in module.parameters()
            if parameter.ndim == 4 and min(_as_matrix(parameter).shape) >= MIN_MUON_SIDE
        }
        others = [parameter for parameter in module.parameters() if parameter not in self._matrices]
        dtype = torch.bfloat16 if mixed_precision else torch.float32
        self._optimisers: list[torch.optim.Optimizer] = [
            Muon(self._matrices.values(), weight_decay, dtype),
            torch.optim.AdamW(
                others, betas=(0.9, 0.99), weight_decay=0, fused=True, capturable=others[0].is_cuda
            ),
        ]

    def step(self, learning_rate: Tensor) -> Tensor:
        """Apply the gradients, then clear them. Returns their norm."""
        norm = nn.utils.clip_grad_norm_(self._module.parameters(), MAX_GRADIENT_NORM)
        for parameter, matrix in self._matrices.items():
            if parameter.grad is not None:
                matrix.grad = _as_matrix(parameter.grad)
        for optimiser in self._optimisers:
            optimiser.param_groups[0]["lr"] = learning_rate
            optimiser.step()
        self._module.zero_grad()
        return norm

    def state_dict(self) -> dict[str, Tensor]:
        return {
            f"{index}/{parameter}/{name}": value
            for index, optimiser in enumerate(self._optimisers)
            for parameter, state in optimiser.state_dict()["state"].items()
            for name, value in state.items()
        }

    def load_state_dict(self, tensors: dict[str, Tensor]) -> None:
        states: list[dict] = [
            optimiser.state_dict() | {"state": {}} for optimiser in self._optimisers
        ]
        for key, value in tensors.items():
            index, parameter, name = key.split("/")
            if value.ndim == 4:  # The fused step pairs elements by their place in memory.
                value = value.contiguous(memory_format=torch.channels_last)
            states[int(index)]["state"].setdefault(int(parameter), {})[name] = value
        for optimiser, state in zip(self._optimisers, states, strict=True):
            optimiser.load_state_dict(state)


def _as_matrix(filters: Tensor) -> Tensor:
    return filters.permute(0, 2, 3, 1).view(len(filters), -1)
