"""Small networks whose weaknesses are known, and frames for them."""

from dataclasses import replace

import cv2
import numpy as np

from edge.model.description import Description
from edge.model.file import Model, save_model
from tests.doubles.models import parse

PLANES = "wide = Cast<to=1>(images)  planes = Transpose<perm=[0, 3, 1, 2]>(wide)"
PIXELS = """
    levels = Clip(last, black, white)
    rows = Transpose<perm=[0, 2, 3, 1]>(levels)
    enhanced = Cast<to=2>(rows)
"""
SIDE_PX = 64


def mixing(matrix):
    return np.float32(matrix)[..., None, None]


def enhancer(path, body, psnr_db=25, **constants):
    """`body` makes `last` from `planes`."""
    text = (
        f"(uint8[n, h, w, 3] images) => (uint8[n, h, w, 3] enhanced) {{{PLANES} {body} {PIXELS}}}"
    )
    graph = parse(text, black=np.float32(0), white=np.float32(255), **constants)
    description = Description("deblur", "toy", accuracy={"held_out": {"psnr_db": psnr_db}})
    save_model(Model("toy", graph, description), path)
    return path


def chain(path, outlier=0):
    """Eight layers that change nothing. Between `up` and `down` runs a channel of `outlier`."""
    body = """
        a = Conv(planes, same)  b = Conv(a, same)  c = Conv(b, same)
        up = Conv(c, widen, lift)  down = Conv(up, narrow)
        d = Conv(down, same)  e = Conv(d, same)  last = Conv(e, same)
    """
    filters = {"same": np.eye(3), "widen": np.eye(4, 3), "narrow": np.eye(3, 4)}
    filters = {name: mixing(matrix) for name, matrix in filters.items()}
    return enhancer(path, body, lift=np.float32([0, 0, 0, outlier]), **filters)


def detector(path):
    """It finds bright cells. As in YOLO, pixels and scores meet in one tensor, and it names no
    node that must stay exact."""
    text = f"""
        (uint8[1, 64, 64, 3] images)
        => (float[1, 64, 4] boxes, float[1, 64] scores, int32[1, 64] classes) {{
            {PLANES}
            pooled = Conv<strides=[8, 8]>(planes, mean)
            lit = Relu(pooled)
            mixed = Conv(lit, same)
            gate = Sigmoid(mixed)
            features = Mul(mixed, gate)
            logits = Conv(features, slope, threshold)
            chances = Sigmoid(logits)
            column = Reshape(chances, upright)
            joined = Concat<axis=2>(corners, column)
            boxes, best = Split<axis=2>(joined, widths)
            scores = Flatten(best)
            whole = Cast<to=6>(scores)
            classes = Sub(whole, whole)
        }}
    """
    top_left = 8 * np.indices((8, 8)).reshape(2, -1)[::-1].T
    graph = parse(
        text,
        mean=np.full((4, 3, 8, 8), 1 / 192 / 32, np.float32),
        same=mixing(np.eye(4)),
        slope=mixing(np.full((1, 4), 0.5)),
        threshold=np.float32([-10]),
        upright=np.array([1, -1, 1]),
        corners=np.float32([np.hstack([top_left, top_left + 8])]),
        widths=np.array([4, 1]),
    )
    description = Description("detect", "toy", 8, class_names=("cell",), batches=False)
    description = replace(description, size_px=SIDE_PX, input_wh=(SIDE_PX, SIDE_PX))
    save_model(Model("toy", graph, description), path)
    return path


def frames(folder, count=16, brightest=255):
    """Cells of random brightness. The bright ones are labelled, in YOLO's layout."""
    for name in ("images", "labels"):
        (folder / name).mkdir(parents=True)
    for index in range(count):
        cells = np.random.default_rng(index).integers(0, brightest + 1, (8, 8), np.uint8)
        image = cv2.resize(cells, (SIDE_PX, SIDE_PX), interpolation=cv2.INTER_NEAREST)
        cv2.imwrite(str(folder / f"images/{index}.png"), image)
        rows = [
            [0, (x + 0.5) / 8, (y + 0.5) / 8, 1 / 8, 1 / 8] for y, x in np.argwhere(cells > 150)
        ]
        np.savetxt(folder / f"labels/{index}.txt", rows, "%g")
    return folder / "images"
