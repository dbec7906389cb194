"""What the jobs that learn from spoilt and clear pairs have in common."""

from abc import abstractmethod
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from torch import nn

from edge.errors import InputError
from edge.measure.image_metrics import psnr_and_ssim
from edge.measure.pairs import check_pair, find_pairs
from training.data import ImageStore, hold_out, input_for, stack, to_image
from training.tasks.base import Batch, Task

Pair = tuple[np.ndarray, np.ndarray]
"""Spoilt, then clear."""
VALIDATION_PAIRS = 192


class RestorationTask(Task):
    max_side_px: int
    """Larger images are reduced to this."""

    def __init__(
        self, network_name: str, settings: dict[str, Any], data: Sequence[Path], val: Path | None
    ) -> None:
        super().__init__(network_name, settings)
        found = {root: find_pairs(root) for root in (*data, *filter(None, [val]))}
        self._twins = {path: twin for pairs in found.values() for path, twin in pairs.items()}
        every = [*self._twins, *filter(None, self._twins.values())]
        self._store = ImageStore(every, self.skipped, self.max_side_px)
        self._training: list[list[Path]] = []
        self._held_out: list[list[Path]] = []
        for root in data:
            paths = self._readable(root, found[root])
            held = set() if val else hold_out(paths)
            self._training.append([path for path in paths if path not in held])
            self._held_out.append(sorted(held))
        if val:
            self._held_out = [self._readable(val, found[val])]

    def _readable(self, root: Path, pairs: dict[Path, Path | None]) -> list[Path]:
        readable = self._store.readable
        if paths := [path for path, twin in pairs.items() if {path, twin or path} <= readable]:
            return paths
        raise InputError(f"No image of {root} can be read. Copy it again.")

    @abstractmethod
    def make_pair(
        self, rng: np.random.Generator, clear: np.ndarray, twin: np.ndarray | None
    ) -> Pair:
        """One sample of a fixed size. `twin` is a real spoilt image, if the data set has one."""

    def batch(self, rng: np.random.Generator, size: int) -> Batch:
        spoilt, clear = zip(*(self._draw(rng, self._training) for _ in range(size)), strict=True)
        return stack(spoilt), stack(clear)

    def validate(self, network: nn.Module) -> dict[str, float]:
        rng, scale, scores = np.random.default_rng(0), getattr(network, "scale", 1), []
        for _ in range(VALIDATION_PAIRS):
            spoilt, clear = self._draw(rng, self._held_out)
            restored = to_image(network(input_for(network, spoilt))[0])
            psnr_db, ssim = psnr_and_ssim(restored, clear, scale)
            scores.append((min(psnr_db, 45), ssim))  # Or a few flat crops would rule the mean.
        psnr_db, ssim = np.mean(scores, axis=0).tolist()
        return {"psnr_db": psnr_db, "ssim": ssim}

    def _draw(self, rng: np.random.Generator, sets: list[list[Path]]) -> Pair:
        # A large set is drawn from more often, but never so that it drowns a small one.
        shares = np.array([len(paths) for paths in sets]) ** 0.3
        paths = sets[rng.choice(len(sets), p=shares / shares.sum())]
        path = paths[rng.integers(len(paths))]
        clear, twin_path = self._store[path], self._twins[path]
        twin = self._store[twin_path] if twin_path else None
        check_pair(clear if twin is None else twin, clear, path)
        return self.make_pair(rng, clear, twin)


def random_window(rng: np.random.Generator, image: np.ndarray, height: int, width: int) -> tuple:
    """An index that cuts the same window from an image and from its twin."""
    top, left = rng.integers(len(image) - height + 1), rng.integers(image.shape[1] - width + 1)
    return slice(top, top + height), slice(left, left + width)
