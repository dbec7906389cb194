import os
from pathlib import Path

import cv2
import pytest

from tests.support import real_data


@pytest.fixture(scope="session")
def installed():
    """The folder that .ci/frameworks fills."""
    return Path(os.environ["UAV_EDGE_FRAMEWORKS"])


@pytest.fixture(scope="session")
def aerial():
    """Real frames, of a size that no tool pads."""
    files = sorted(real_data("visdrone/train/images").iterdir())[::400]
    return [cv2.resize(cv2.imread(str(file)), (320, 192)) for file in files]


@pytest.fixture(scope="session")
def stills(aerial, tmp_path_factory):
    folder = tmp_path_factory.mktemp("stills")
    for index, image in enumerate(aerial):
        cv2.imwrite(str(folder / f"{index}.png"), image)
    return folder
