"""The processes that train together: one, or as many as `torchrun` started."""

import os

import torch
from torch import distributed, nn

from edge.errors import BackendError


class Cluster:
    def __init__(self, device: str = "auto") -> None:
        if device == "cuda" and not torch.cuda.is_available():
            raise BackendError("PyTorch finds no CUDA device. Pass --device cpu, or fix CUDA.")
        if device != "cpu" and torch.cuda.is_available():
            self.device = torch.device("cuda", int(os.environ.get("LOCAL_RANK", 0)))
            torch.cuda.set_device(self.device)
            self.has_bfloat16 = torch.cuda.is_bf16_supported(including_emulation=False)
        else:
            self.device = torch.device("cpu")
            # Emulated bfloat16 is several times slower than float32.
            self.has_bfloat16 = torch.cpu._is_avx512_bf16_supported()
        if distributed.is_torchelastic_launched():
            distributed.init_process_group("nccl" if self.device.type == "cuda" else "gloo")
        self.is_shared = distributed.is_initialized()
        self.rank = distributed.get_rank() if self.is_shared else 0
        self.is_leader = self.rank == 0

    def average_gradients(self, module: nn.Module) -> None:
        if self.is_shared:
            gradients = [p.grad for p in module.parameters() if p.grad is not None]
            flat = torch.cat([gradient.flatten() for gradient in gradients])
            distributed.all_reduce(flat)
            flat /= distributed.get_world_size()
            parts = flat.split([gradient.numel() for gradient in gradients])
            for gradient, part in zip(gradients, parts, strict=True):
                gradient.copy_(part.view(gradient.shape))

    def leaders(self, value: float) -> float:
        """The leader's `value`, so that all processes keep one clock and stop together."""
        if not self.is_shared:
            return value
        shared = torch.tensor(float(value), device=self.device)
        distributed.broadcast(shared, 0)
        return float(shared)

    def close(self) -> None:
        if self.is_shared:
            distributed.destroy_process_group()
