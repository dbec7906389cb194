"""A calibration as one HTML file."""

from collections.abc import Collection, Iterator, Mapping
from dataclasses import replace
from html import escape

import cv2
import numpy as np
from matplotlib.figure import Figure

from calibration.comparison import Change
from calibration.gate import ON_CPU, ON_GPU
from calibration.outcome import Calibration, Details, Proof
from edge.cli.page import WIDTH_INCHES, page, picture, plot, plot_style, table
from edge.detections import Detections
from edge.measure.agreement import MATCHED_IOU, class_iou

SHOWN_FRAMES, NAMED_LAYERS = 4, 10
BOX_ZOOM, DIFFERENCE_GAIN = 2, 16
KEPT_BGR, LOST_BGR, NEW_BGR = (255, 255, 255), (40, 40, 255), (255, 255, 0)


def report_page(name: str, result: Calibration) -> str:
    proof, details, unit = result.proof, result.details, result.error_unit
    assert proof and details
    returned, headings = proof.kept.returned, ("Layer and filters", unit, "In the file")
    layers = [
        (
            f"{layer}\n{details.filters[layer]}",
            f"{harm:.4f}",
            "float" if layer in returned else "INT8",
        )
        for layer, harm in details.harms.items()
    ]
    with plot_style():
        curve = plot("Accuracy against speed", _curve(proof, details))
        harms = plot("The harm of each layer", _harms(details.harms, returned, unit))
    sections = {
        "Accuracy against speed": "<p>Each point is labelled with the number of layers that "
        f"returned to float, the most harmful first. A ring marks the file.</p>{curve}",
        "Layer sensitivity": "<p>How far the results move with each layer alone in INT8.</p>"
        f"{harms}{table(headings, layers[:NAMED_LAYERS])}<details><summary>"
        f"All layers</summary>{table(headings, layers)}</details>",
        "Ranges": table(("Rule", unit), ((rule, f"{x:.4f}") for rule, x in result.errors.items())),
        "Kept in FP32 for its range": table(
            ("Node", "Peak"), ((node, f"{peak:.3g}") for node, peak in result.fp32_nodes.items())
        )
        * bool(result.fp32_nodes),
        "The frames that changed most": "".join(_frames(details, unit)),
    }
    return page(
        f"Calibration of {name}",
        "".join(f"<p>{escape(line)}</p>" for line in result.summary())
        + table(*proof.table())
        + "".join(f"<h2>{title}</h2>{body}" for title, body in sections.items() if body),
    )


def _curve(proof: Proof, details: Details) -> Figure:
    figure = Figure((WIDTH_INCHES, 3.4))
    axes, attempts = figure.subplots(), [attempt for attempt, _ in details.curve]
    speedups = [timing.speedup for _, timing in details.curve]
    kept = [attempt.returned for attempt in attempts].index(proof.kept.returned)
    for way in (ON_CPU, ON_GPU):
        changes = [-replace(each, drops={way: each.drops[way]}).worst()[0] for each in attempts]
        axes.plot(speedups, changes, "o", label=way)
        axes.plot(speedups[kept], changes[kept], "o", markersize=13, fillstyle="none", color="k")
    for attempt, x, y in zip(attempts, speedups, changes, strict=True):
        axes.annotate(str(len(attempt.returned)), (x, y), (8, -12), textcoords="offset points")
    axes.plot(1, 0, "ks", label="FP32")
    axes.axhline(-proof.max_drop, color="grey", linestyle="--", label="--max-drop")
    axes.set(xlabel="Speed on one CPU core, as a multiple of FP32's")
    worst = "The worst change: of mAP50,\nor half that of small AP50 or recall"
    axes.set(ylabel=worst if "map50" in proof.exact else "Change of PSNR in dB")
    axes.margins(0.1)
    axes.legend(loc="lower left", bbox_to_anchor=(0, 1), ncols=4)
    return figure


def _harms(harms: Mapping[str, float], returned: Collection[str], unit: str) -> Figure:
    figure = Figure((WIDTH_INCHES, 2.6))
    axes, ranks = figure.subplots(), np.arange(1, len(harms) + 1)
    in_float = np.array([layer in returned for layer in harms])
    for label, shown in (("In INT8", ~in_float), ("Returned to float", in_float)):
        if shown.any():
            axes.bar(ranks[shown], np.array(list(harms.values()))[shown], label=label)
    axes.set(xlabel="Layers, from the most harmful", ylabel=unit, xlim=(0, len(harms) + 1))
    axes.legend()
    return figure


def _frames(details: Details, unit: str) -> Iterator[str]:
    yield f"<p>Of the {len(details.changes)} that were held out, with GPU rounding.</p>"
    for change in details.changes[:SHOWN_FRAMES]:
        draw = _boxes if isinstance(change.exact, Detections) else _pixels
        images, legend = draw(change)
        shown = (picture(change.name, "jpeg", cv2.imencode(".jpg", x)[1].tobytes()) for x in images)
        yield (
            f'<figure><div class="beside">{"".join(shown)}</div><figcaption>{escape(change.name)}: '
            f"{unit} {change.drift:.3f}. {legend}</figcaption></figure>"
        )


def _boxes(change: Change) -> tuple[list[np.ndarray], str]:
    image = cv2.resize(change.image, None, fx=BOX_ZOOM, fy=BOX_ZOOM)
    twins = class_iou(change.exact, change.quantised) >= MATCHED_IOU
    kept, lost = change.exact[twins.any(1)], change.exact[~twins.any(1)]
    new = change.quantised[~twins.any(0)]
    for found, colour, width_px in ((kept, KEPT_BGR, 1), (lost, LOST_BGR, 3), (new, NEW_BGR, 3)):
        for corners in np.rint(found.xyxy * BOX_ZOOM).astype(int).tolist():
            cv2.rectangle(image, corners[:2], corners[2:], colour, width_px)
    return [image], f"{len(kept)} kept (white), {len(lost)} lost (red), {len(new)} new (cyan)."


def _pixels(change: Change) -> tuple[list[np.ndarray], str]:
    difference = cv2.convertScaleAbs(
        cv2.absdiff(change.exact, change.quantised), alpha=DIFFERENCE_GAIN
    )
    legend = f"FP32, INT8, and their difference times {DIFFERENCE_GAIN}."
    return [change.exact, change.quantised, difference], legend
