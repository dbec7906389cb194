"""The settings of a pipeline, with their defaults and limits."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, get_args

from edge.errors import InputError
from edge.geo.settings import LIMITS, WEAK_SHARE, SurveySettings
from edge.pipeline.governor import size_ladder

BackendChoice = Literal["auto", "tensorrt", "dla", "onnxruntime", "openvino"]
PrecisionChoice = Literal["auto", "fp32", "fp16", "int8"]
DEFAULT_DETECTOR = "uav-det"
MAX_SIZE_PX = 8192


@dataclass(frozen=True)
class Settings(SurveySettings):
    enhance: str | Sequence[str | Path] = "off"
    """`auto`, or stages to apply in order: `dehaze`, `deblur`, or any enhancer's name or file."""
    size: int = 640
    """The long side that the detector sees, in pixels."""
    tile: bool = False
    fps: float | None = None
    """Hold this rate, at a smaller size if need be."""
    conf: float = 0.25
    iou: float = 0.5
    classes: Sequence[str] = ()
    """Empty for them all."""
    max_detections: int = 1000
    backend: BackendChoice = "auto"
    precision: PrecisionChoice = "auto"

    def __post_init__(self) -> None:
        super().__post_init__()
        enhance = [name for name in _as_list(self.enhance) if name != "off"]
        object.__setattr__(self, "enhance", tuple(enhance))
        object.__setattr__(self, "classes", tuple(_as_list(self.classes)))
        if "auto" in enhance and len(enhance) > 1:
            raise InputError("enhance cannot mix auto with other stages. Give one or the other.")
        limits = {
            "size": (32, MAX_SIZE_PX),
            "fps": (0.01, 1000),
            "conf": (0.001, 1),
            "iou": (0, 1),
            "max_detections": (1, 100_000),
            **LIMITS,
        }
        for name, (low, high) in limits.items():
            if (value := getattr(self, name)) is not None and not low <= value <= high:
                raise InputError(f"{name} cannot be {value}. Give a value from {low} to {high}.")
        for name, choices in (("backend", BackendChoice), ("precision", PrecisionChoice)):
            if (value := getattr(self, name)) not in get_args(choices):
                raise InputError(f"{name} cannot be {value!r}. Use {', '.join(get_args(choices))}.")

    @property
    def enhances_automatically(self) -> bool:
        return self.enhance == ("auto",)

    @property
    def min_score(self) -> float:
        """What the detector delivers. Tracking drops the weak boxes that it has no use for."""
        return self.conf * WEAK_SHARE if self.track else self.conf

    @property
    def sizes_px(self) -> tuple[int, ...]:
        """Every size that the detector may run at."""
        return size_ladder(self.size) if self.fps else (self.size,)


def _as_list(names: str | Path | Sequence[str | Path] | None) -> list[str]:
    if isinstance(names, str):
        return [name.strip() for name in names.split(",") if name.strip()]
    return [str(names)] if isinstance(names, Path) else [str(name) for name in names or ()]
