"""What is compared with what, and the targets."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path

from contender import Contender
from materials import SQUARE_HW, WIDE_HW, Materials

OURS = "uav-edge"
ENHANCED = {
    "stretch": ((1920, 1080), 12),
    "hazenet": ((1920, 1080), 12),
    "grainnet": ((640, 360), 24),
    "ldanet": ((1920, 1080), 12),
    "deblurnet": ((640, 360), 24),
    "icsbp": ((640, 360), 12),
    "lmafn-x2": ((320, 256), 2),
    "lmafn-x3": ((160, 120), 6),
    "lmafn-x4": ((160, 120), 4),
    "srgan-x4": ((160, 120), 2),
}
"""The size that each is fed, and how many pictures make a pass. The last are thermal sizes."""


@dataclass(frozen=True)
class Row:
    work: str
    rivals: tuple[str, ...]
    """The best of them counts."""
    target: float
    """The least lead: our rate over theirs, or their cost over ours."""
    measure: str = "frames_per_s"
    ours: str = OURS
    most_lost_db: float | None = None


@dataclass(frozen=True)
class Trial:
    contenders: dict[str, Contender]
    rows: list[Row]
    fresh: bool = False
    """Whether each round has new processes."""


def _backends(kit: Materials) -> dict[str, str]:
    optional = find_spec("openvino") and not kit.on_gpu
    return {OURS: "auto"} | ({f"{OURS} on OpenVINO": "openvino"} if optional else {})


def _onnx(kit: Materials, shape_hw: tuple[int, int] = WIDE_HW) -> tuple[str, Path]:
    return "Ultralytics, ONNX {}x{}".format(*shape_hw), kit.plain(shape_hw)


def _fastest(kit: Materials, batch: int = 1) -> tuple[str, Path]:
    if kit.on_gpu:
        return "Ultralytics, TensorRT FP16", kit.engine(WIDE_HW)
    name = "Ultralytics, OpenVINO INT8" + (f", batch {batch}" if batch > 1 else "")
    return name, kit.openvino(True, batch)


def _streams(kit: Materials, source: Path) -> dict[str, Contender]:
    """Ultralytics' candidates for the fastest."""
    batches = (1,) if kit.on_gpu else (1, 4)
    return {
        name: kit.peer("stream", source=source, model=model, batch=batch)
        for batch in batches
        for name, model in [_fastest(kit, batch)]
    }


def video(kit: Materials) -> Iterator[Trial]:
    quick, (wide, _), (square, _) = _streams(kit, kit.video), _onnx(kit), _onnx(kit, SQUARE_HW)
    models = [_onnx(kit), _onnx(kit, SQUARE_HW)]
    contenders = {
        OURS: kit.ours("stream", source=kit.video),
        **quick,
        **{name: kit.peer("stream", source=kit.video, model=model) for name, model in models},
    }
    if not kit.on_gpu:
        contenders["Floor: decoding"] = kit.ours("decoding", source=kit.video)
        contenders["Floor: convolutions"] = kit.ours("convolutions", source=kit.video)
    work = "Video to detections"
    yield Trial(
        contenders, [Row(work, tuple(quick), 1.5), Row(work, (wide,), 2.5), Row(work, (square,), 4)]
    )


def floats(kit: Materials) -> Iterator[Trial]:
    """Not a target, but what is left of the lead without INT8."""
    models = (
        [_fastest(kit)]
        if kit.on_gpu
        else [_onnx(kit), ("Ultralytics, OpenVINO", kit.openvino(False))]
    )
    rivals = {name: kit.peer("stream", source=kit.video, model=model) for name, model in models}
    ours = kit.ours("stream", source=kit.video, precision="fp16" if kit.on_gpu else "fp32")
    yield Trial({OURS: ours, **rivals}, [Row("Video, in float", (name,), 0) for name in rivals])


def delay(kit: Materials) -> Iterator[Trial]:
    inputs = {"frames": kit.frames, "repeats": 6}
    models = [_onnx(kit), _fastest(kit)]
    rivals = {name: kit.peer("one_at_a_time", model=model, **inputs) for name, model in models}
    rows = [
        Row(f"One frame at a time, {rank}", (name,), target, f"{rank}_ms")
        for name, target in zip(rivals, (2, 1), strict=True)
        for rank in ("p50", "p99")
    ]
    yield Trial({OURS: kit.ours("one_at_a_time", **inputs), **rivals}, rows)


def tracking(kit: Materials) -> Iterator[Trial]:
    name, model = _fastest(kit)
    rival = kit.peer("stream", source=kit.video, model=model, mode="track")
    contenders = {OURS: kit.ours("stream", source=kit.video, track=True), name: rival}
    yield Trial(contenders, [Row("With tracking", (name,), 2)])


def tiles(kit: Materials) -> Iterator[Trial]:
    same = {"frames": kit.frames_4k, "tile_hw": WIDE_HW, "overlap_px": 64}
    rivals = {
        name.replace("Ultralytics", "SAHI"): kit.peer("sahi", model=model, **same)
        for name, model in (_onnx(kit), _fastest(kit))
    }
    ours = kit.ours(
        "one_at_a_time", frames=kit.frames_4k, repeats=1, tile=True, max_detections=9999
    )
    yield Trial({OURS: ours, **rivals}, [Row("A 4K frame in tiles", (name,), 3) for name in rivals])


def photographs(kit: Materials) -> Iterator[Trial]:
    rivals = _streams(kit, kit.photographs)
    # Their models take 384x640, into which these pictures fit at 512 or 576 pixels across.
    ours = kit.ours("stream", source=kit.photographs, size=576)
    yield Trial({OURS: ours, **rivals}, [Row("12 to 20 MP JPEGs", tuple(rivals), 3)])


def launch(kit: Materials) -> Iterator[Trial]:
    models = [_onnx(kit), _fastest(kit)]
    rivals = {name: kit.peer("stream", source=kit.video, model=model) for name, model in models}
    rows = [
        Row("Launch to first result", tuple(rivals), 4, "first_result_s"),
        Row("Peak memory", tuple(rivals), 1 / 0.3, "peak_memory_mb"),
    ]
    yield Trial({OURS: kit.ours("stream", source=kit.video), **rivals}, rows, fresh=True)


def imported(kit: Materials) -> Iterator[Trial]:
    if kit.imported:
        (model, theirs), name = kit.imported, "Ultralytics, its default ONNX"
        ours = {
            us: kit.ours("stream", source=kit.video, model=model, backend=backend)
            for us, backend in _backends(kit).items()
        }
        ours[f"{OURS}, calibrated"] = kit.ours(
            "stream", source=kit.video, model=kit.calibrated(model)
        )
        rows = [Row(f"Imported {model.stem}", (name,), 2.5, ours=us) for us in ours]
        yield Trial(ours | {name: kit.peer("stream", source=kit.video, model=theirs)}, rows)


def enhancers(kit: Materials) -> Iterator[Trial]:
    for name in ENHANCED:
        pairs = kit.pairs(name, *ENHANCED[name])
        rivals = {
            f"PyTorch{', channels last' * last}": kit.ours(
                "eager", checkpoint=name, channels_last=last, **pairs
            )
            for last in (False, True)
        }
        work = "{} on {}x{}".format(name, *ENHANCED[name][0])
        ours = {
            us: kit.ours("enhance", model=name, backend=backend, **pairs)
            for us, backend in _backends(kit).items()
        }
        yield Trial(
            ours | rivals, [Row(work, tuple(rivals), 2, ours=us, most_lost_db=0.2) for us in ours]
        )


def dehazing(kit: Materials) -> Iterator[Trial]:
    contenders = {
        OURS: kit.ours("stream", source=kit.video, enhance="dehaze"),
        "Detection alone": kit.ours("stream", source=kit.video),
    }
    yield Trial(contenders, [Row("Dehaze and detect", ("Detection alone",), 0.7)])


def mp4(kit: Materials) -> Iterator[Trial]:
    contenders = {
        OURS: kit.ours("annotate", source=kit.video),
        "Detection and a bare encode": kit.ours("bare_encode", source=kit.video),
    }
    yield Trial(
        contenders, [Row("Annotated MP4 as well", ("Detection and a bare encode",), 1 / 1.15)]
    )


TRIALS: dict[str, Callable[[Materials], Iterator[Trial]]] = {
    each.__name__: each
    for each in (
        video, floats, delay, tracking, tiles, photographs, launch, imported, enhancers,
        dehazing, mp4,
    )
}  # fmt: skip
