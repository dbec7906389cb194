"""Labelled images, for training and held out."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from edge.errors import InputError
from edge.measure.labels import IGNORED, LabelledImage, load_labels
from edge.sources.unreadable import OnUnreadable
from training.data import ImageStore, hold_out


def load_sets(
    paths: Sequence[Path], names: tuple[str, ...] | None = None
) -> tuple[list[LabelledImage], tuple[str, ...]]:
    images = []
    for path in paths:
        labelled = load_labels(path)
        names = names or labelled.class_names
        if not names or not labelled.class_names:
            raise InputError(f"{path} names no classes. List them in classes.txt, one a line.")
        if labelled.class_names != names:
            raise InputError(f"{path} has other classes than {', '.join(names)}. Make them agree.")
        for image in labelled.images:
            crowd = False if image.crowd is None else image.crowd
            images.append(replace(image, class_ids=np.where(crowd, IGNORED, image.class_ids)))
    return images, names or ()


def split(
    images: list[LabelledImage],
    names: tuple[str, ...],
    first_set: Path,
    val: Path | None,
    on_unreadable: OnUnreadable,
) -> tuple[ImageStore, list[LabelledImage], list[LabelledImage]]:
    """The pixels, the images to train on, and those held out: `val`, or some of the first set."""
    if val:
        held_out, _ = load_sets([val], names)
    else:
        held = hold_out([image.path for image in load_labels(first_set).images])
        held_out = [image for image in images if image.path in held]
        images = [image for image in images if image.path not in held]
    store = ImageStore([image.path for image in (*images, *held_out)], on_unreadable)
    images, held_out = (
        [image for image in part if image.path in store.readable] for part in (images, held_out)
    )
    for part, role in ((images, "training"), (held_out, "validation")):
        if not any((image.class_ids != IGNORED).any() for image in part):
            raise InputError(f"No {role} image has a labelled object. Check --data and --val.")
    return store, images, held_out
