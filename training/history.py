"""A run's losses and scores, as a table and as curves."""

import csv
from pathlib import Path

from matplotlib.figure import Figure

from edge.files import replacing

TABLE, CURVES = "history.csv", "curves.png"


def write_history(folder: Path, rows: list[dict[str, float]]) -> None:
    names = list(dict.fromkeys(name for row in rows for name in row))
    with replacing(folder / TABLE) as draft, draft.open("w", newline="") as file:
        writer = csv.DictWriter(file, names)
        writer.writeheader()
        writer.writerows({name: f"{value:.7g}" for name, value in row.items()} for row in rows)

    curves = [name for name in names if name not in ("step", "hours")]
    figure = Figure(figsize=(11, 3 * -(-len(curves) // 3)), layout="constrained")
    for index, name in enumerate(curves):
        axes = figure.add_subplot(-(-len(curves) // 3), 3, index + 1, title=name, xlabel="step")
        axes.plot(
            *zip(*[(row["step"], row[name]) for row in rows if name in row], strict=True), ".-"
        )
        axes.grid(alpha=0.3)
    with replacing(folder / CURVES) as draft:
        figure.savefig(draft)
