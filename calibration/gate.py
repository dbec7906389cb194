"""The accuracy gate: returning the most harmful layers to float until the loss is small enough."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

from calibration.comparison import Comparison
from calibration.insert import as_on_gpu, with_scales
from calibration.judges import FIGURES, Figures, Judge
from calibration.ranges import Ranges
from edge.errors import AccuracyError
from edge.model.file import Model

ALLOWANCES = {"small_ap50": 2, "recall": 2}
"""Times the limit. They rest on fewer objects or on one threshold, and so vary more."""
MOST_RETURNED = 0.75
"""Of the layers. What is left beyond that would be INT8 in name only."""
ON_GPU, ON_CPU = "GPU rounding", "CPU rounding"
log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Attempt:
    returned: tuple[str, ...]
    """The layers that compute in float, though INT8 could run them."""
    drops: dict[str, Figures]
    """For each way of computing it that was tried."""

    def worst(self) -> tuple[float, str]:
        """The loss that comes nearest to its limit, on the scale of `max_drop`, and in words."""
        return max(
            (
                (abs(drop) if name == "recall" else drop) / ALLOWANCES.get(name, 1),
                f"{FIGURES[name]} changes by {-drop:+.2f} ({where})",
            )
            for where, drops in self.drops.items()
            for name, drop in drops.items()
        )


class Gate:
    def __init__(
        self,
        exact: Model,
        layers: Sequence[str],
        ranges: Ranges,
        judge: Judge,
        ranked_on: Comparison,
    ) -> None:
        self._exact, self._layers, self._ranges = exact, layers, ranges
        self._judge, self._ranked_on = judge, ranked_on
        self.attempts: dict[int, Attempt] = {}
        """By the number of layers returned."""

    @cached_property
    def harms(self) -> dict[str, float]:
        """The drift with each layer alone in INT8, worst first."""
        log.info("Ranking %d layers by their harm.", len(self._layers))
        harms = {
            layer: self._ranked_on.drift(as_on_gpu(with_scales(self._exact, [layer], self._ranges)))
            for layer in self._layers
        }
        return dict(sorted(harms.items(), key=lambda item: -item[1]))

    def model(self, returned: Sequence[str]) -> Model:
        return with_scales(self._exact, set(self._layers).difference(returned), self._ranges)

    def attempt(self, count: int) -> Attempt:
        """With the `count` most harmful layers in float."""
        if count not in self.attempts:
            returned = tuple(self.harms)[:count] if count else ()
            model = self.model(returned)
            drops = {ON_GPU: self._judge.drops(as_on_gpu(model)), ON_CPU: self._judge.drops(model)}
            self.attempts[count] = Attempt(returned, drops)
            log.info("With %d layers in float, %s.", count, self.attempts[count].worst()[1])
        return self.attempts[count]

    def search(self, max_drop: float) -> Attempt:
        """The fewest layers that it finds enough, by doubling and then halving."""
        most, failed, count = int(MOST_RETURNED * len(self._layers)), -1, 0
        while self.attempt(count).worst()[0] > max_drop:
            if count == most:
                raise self._refusal(max_drop)
            failed, count = count, min(most, max(2, 2 * count))
        while count - failed > 1 + count // 8:
            middle = (failed + count) // 2
            passes = self.attempt(middle).worst()[0] <= max_drop
            failed, count = (failed, middle) if passes else (middle, count)
        return self.attempts[count]

    def _refusal(self, max_drop: float) -> AccuracyError:
        best = min(self.attempts.values(), key=Attempt.worst)
        return AccuracyError(
            f"INT8 cannot keep within --max-drop {max_drop:g}, so nothing was written. At best, "
            f"with {len(best.returned)} of {len(self._layers)} layers in float, {best.worst()[1]}. "
            f"The most harmful are {', '.join(list(self.harms)[:3])}. Allow a larger drop, or "
            "pass --no-int8 for a file that is checked for FP16 alone."
        )
