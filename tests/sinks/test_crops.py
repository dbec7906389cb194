import weakref
from dataclasses import replace

import cv2
import numpy as np

from edge.geo.find import Find
from edge.sinks.crops import CropFolder
from edge.sources.base import LazyPicture
from tests.servers import wait_for


def test_a_saved_crop_leaves_memory_and_can_still_pass_to_another_find(here):
    dark, light = (LazyPicture(np.full((48, 48, 3), x, np.uint8).view) for x in (40, 200))
    pixels = weakref.ref(dark.bgr())
    find = Find(1, "car", 0.9, 5, "a", 0, 0, None, 47.1, 8.2, 3.2, "terrain", False, dark)
    crops = CropFolder(here / "crops", False, None)
    crops.save(find)
    wait_for(lambda: pixels() is None)
    crops.save(replace(find, crop=light))
    crops.save(replace(find, id=2))
    crops.close()
    assert [cv2.imread(str(path)).mean() for path in sorted(here.glob("crops/*"))] == [200, 40]
