"""How much of the mAP50 lost to haze and blur each enhancer wins back. See docs/enhancement.md."""

import statistics
import time
from collections.abc import Callable, Iterable
from pathlib import Path

import click
import numpy as np
from baselines import contrast_stretch, dark_channel_prior, unsharp_mask

import edge
from edge.cli.display import print_table
from edge.measure import degrade
from edge.measure.detection_metrics import EVAL_CONFIDENCE, EVAL_MAX_DETECTIONS, DetectionScorer
from edge.measure.labels import IGNORED, LabelledImage, load_labels
from edge.pipeline.geometry import resize, size_of
from edge.sources.images import read_image

Spoil = Callable[[np.ndarray, np.random.Generator], np.ndarray]
Sample = tuple[LabelledImage, np.ndarray]
NOISE_LEVELS, JPEG_QUALITY = 2, 90
MOSAICS, CELL_WH, MIN_OBJECTS = 150, (680, 382), 16


def even_haze(image: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    return degrade.haze(image, rng.uniform(0.2, 0.35), degrade.random_airlight(rng))


def uneven_haze(image: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    transmission = 0.2 + 0.15 * degrade.smooth_field(rng, size_of(image))
    return degrade.haze(image, transmission, degrade.random_airlight(rng))


def defocus(image: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    return degrade.gaussian_blur(image, rng.uniform(2, 3) * max(image.shape) / 1920)


def motion(image: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    length_px = rng.uniform(9, 15) * max(image.shape) / 1920
    return degrade.motion_blur(image, length_px, rng.uniform(0, 180))


FOR_HAZE = {
    "hazenet, grainnet": "hazenet,grainnet",
    "stretch, degrain": "stretch,degrain",
    "ldanet": "dehaze",
    "contrast stretch, global": contrast_stretch,
    "dark channel": dark_channel_prior,
}
FOR_BLUR = {"deblurnet": "deblur", "icsbp": "icsbp", "unsharp mask": unsharp_mask}
CASES: dict[str, tuple[Spoil, dict]] = {
    "even haze": (even_haze, FOR_HAZE),
    "uneven haze": (uneven_haze, FOR_HAZE),
    "defocus": (defocus, FOR_BLUR),
    "motion": (motion, FOR_BLUR),
}


def mosaics(samples: Iterable[Sample]) -> list[Sample]:
    """Reducing an image restores fine detail, and only large objects can afford it."""
    cells = []
    for truth, image in samples:
        boxes = truth.xyxy_px(size_of(image)) * (CELL_WH[0] / image.shape[1])
        areas = (boxes[:, 2:] - boxes[:, :2]).prod(1)[truth.class_ids != IGNORED]
        if len(areas) >= MIN_OBJECTS and abs(image.shape[1] / image.shape[0] - 16 / 9) < 0.01:
            cells.append((np.median(areas), truth, boxes, resize(image, CELL_WH)))
    cells.sort(key=lambda cell: -cell[0])
    shifts = np.tile(np.array([(0, 0), (1, 0), (0, 1), (1, 1)]) * CELL_WH, 2)
    made = []
    for first in range(0, min(4 * MOSAICS, len(cells) - 3), 4):
        _, truths, each, images = zip(*cells[first : first + 4], strict=True)
        boxes = np.vstack([xyxy + shift for xyxy, shift in zip(each, shifts, strict=True)])
        class_ids = np.concatenate([truth.class_ids for truth in truths])
        image = np.vstack([np.hstack(images[:2]), np.hstack(images[2:])])
        made.append((LabelledImage(truths[0].path, boxes, class_ids), image))
    return made


def auto_overhead(folder: Path, rounds: int = 80) -> tuple[float, float]:
    """The share of time that `auto` adds, and its standard error.

    It is timed on a folder, where every image has to be measured.
    """
    off, auto = (edge.Pipeline(enhance=each) for each in ("off", "auto"))

    def spent_s(pipeline: edge.Pipeline) -> float:
        start_s = time.perf_counter()
        sum(1 for _ in pipeline.stream(folder))
        return time.perf_counter() - start_s

    ratios = []
    for index in range(rounds + 1):
        # Each goes first by turns, so that a drift in the machine's speed cancels.
        times_s = {each: spent_s(each) for each in ((off, auto) if index % 2 else (auto, off))}
        ratios.append(times_s[auto] / times_s[off])
    del ratios[0]  # It loaded the networks.
    return statistics.mean(ratios) - 1, statistics.stdev(ratios) / rounds**0.5


@click.command()
@click.argument("data", type=click.Path(path_type=Path))
@click.option(
    "--sharp",
    is_flag=True,
    help="For a set that compression has softened: its images with the largest objects, in fours.",
)
@click.option("--case", "cases", multiple=True, default=list(CASES), type=click.Choice(list(CASES)))
@click.option("--draws", default=3, type=click.IntRange(1), help="Times that each image is spoilt.")
@click.option("--auto-only", is_flag=True, help="No other enhancer, to leave time for more draws.")
@click.option("--timed/--untimed", default=True)
def main(
    data: Path, sharp: bool, cases: tuple[str, ...], draws: int, auto_only: bool, timed: bool
) -> None:
    labelled = load_labels(data)
    whole = ((truth, read_image(truth.path)) for truth in labelled.images)
    labels, clear = zip(*(mosaics(whole) if sharp else whole), strict=True)

    def map50(images: Iterable[np.ndarray], method: str | Callable) -> tuple[float, int]:
        if callable(method):
            images, method = map(method, images), "off"
        pipeline = edge.Pipeline(enhance=method, conf=EVAL_CONFIDENCE)
        scorer, enhanced = DetectionScorer(labelled.class_names), 0
        for truth, result in zip(labels, pipeline.stream(images), strict=True):
            scorer.add(truth, result.size_wh, result.detections[:EVAL_MAX_DETECTIONS])
            enhanced += bool(result.enhanced)
        return scorer.scores(0.25).map50, enhanced

    best, _ = map50(clear, "off")
    rows: list[tuple] = [
        ("clear", "none", best, 0, None, None),
        ("clear", "auto", *map50(clear, "auto"), None, None),
    ]
    for case in cases:
        spoil, methods = CASES[case]
        methods, by_draw = {"none": "off", "auto": "auto", **({} if auto_only else methods)}, []
        for rng in map(np.random.default_rng, range(draws)):
            noisy = (degrade.noise(spoil(image, rng), rng, NOISE_LEVELS) for image in clear)
            spoilt = [degrade.jpeg(image, JPEG_QUALITY) for image in noisy]
            by_draw.append([map50(spoilt, method) for method in methods.values()])
        scores, enhanced = np.transpose(by_draw)
        for name, own, counts in zip(methods, scores, enhanced, strict=True):
            won, lost = own - scores[0], best - scores[0]
            shares = f"{won.sum() / lost.sum():.0%}", " ".join(f"{x:.0%}" for x in won / lost)
            rows.append((case, name, own.mean(), round(counts.mean()), *shares))
    print_table(("Images", "Enhancer", "mAP50", "Enhanced", "Won back", "In each draw"), rows)
    if timed:
        share, error = auto_overhead(data / "images")
        print(f"On clear images, auto adds {share:.1%} ± {error:.1%} to the time.")


if __name__ == "__main__":
    main()
