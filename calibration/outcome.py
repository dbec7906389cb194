"""What a calibration found."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, field
from typing import Any

from calibration.comparison import Change
from calibration.gate import Attempt
from calibration.judges import FIGURES, Figures
from calibration.timing import Timing


@dataclass(frozen=True)
class Proof:
    """That INT8 kept its accuracy."""

    judged_by: str
    """`labels` or `agreement`."""
    images: int
    max_drop: float
    exact: Figures
    kept: Attempt
    timing: Timing

    def table(self) -> tuple[list[str], list[list[str]]]:
        """Headings and rows. Without labels only the changes mean anything."""
        labelled = self.judged_by == "labels"
        rows = [
            [FIGURES[name], *[f"{value:.2f}"] * labelled]
            + [f"{-drops[name]:+.2f}" for drops in self.kept.drops.values()]
            for name, value in self.exact.items()
        ]
        return ["Change in INT8", *["From FP32's"] * labelled, *self.kept.drops], rows


@dataclass(frozen=True)
class Details:
    """What only the report needs."""

    harms: dict[str, float]
    filters: dict[str, str]
    """The name and shape of each layer's, by which its author knows it."""
    curve: Sequence[tuple[Attempt, Timing]]
    changes: Sequence[Change]


@dataclass(frozen=True)
class Calibration:
    frames: int
    observed_frames: int
    """Those of them that set the ranges, and on which FP16 was checked."""
    fp32_nodes: dict[str, float]
    """Those that the FP16 check added, with the peak that FP16 cannot hold."""
    int8_convolutions: int = 0
    rule: str = ""
    """The way of choosing ranges that was kept."""
    errors: dict[str, float] = field(default_factory=dict)
    """The drift from the float model, for each rule, on frames that set no range."""
    error_unit: str = ""
    proof: Proof | None = None
    """None if INT8 was not asked for."""
    details: Details | None = None

    def notes(self) -> dict[str, Any]:
        """For the file's `accuracy`."""
        notes: dict[str, Any] = {"fp16": {"frames": self.observed_frames}}
        if proof := self.proof:
            notes["int8"] = {
                "frames": self.frames,
                "ranges": self.rule,
                "layers": self.int8_convolutions,
                "returned_to_float": proof.kept.returned,
                "judged_by": proof.judged_by,
                "images": proof.images,
                "max_drop": proof.max_drop,
                **({"fp32": proof.exact} if proof.judged_by == "labels" else {}),
                "drops": proof.kept.drops,
                "timing": {**asdict(proof.timing), "worthwhile": proof.timing.worthwhile},
            }
        return notes

    def summary(self) -> list[str]:
        more = len(self.fp32_nodes)
        fp16 = f"{more} more nodes stay in FP32" if more else "nothing overflows"
        lines = [f"FP16 was checked on {self.observed_frames} frames: {fp16}."]
        if self.proof:
            returned = len(self.proof.kept.returned)
            how = "measured on" if self.proof.judged_by == "labels" else "estimated from"
            lines += [
                f"{self.int8_convolutions} convolutions are in INT8, with {self.rule} ranges; "
                f"{returned or 'none'} had to return to float.",
                f"The changes were {how} {self.proof.images} images, and are within --max-drop "
                f"{self.proof.max_drop:g}.",
                self.proof.timing.verdict(),
            ]
        return lines
