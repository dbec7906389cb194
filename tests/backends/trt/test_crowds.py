import numpy as np
import pytest

from edge import Pipeline
from edge.graph.candidates import MAX_TOP_K
from tests.doubles import models


@pytest.mark.parametrize(("bright_rows", "capped"), [(32, False), (512, True)])
def test_the_engines_own_limit_on_candidates_is_reported(quick_rig, bright_rows, capped):
    frame = np.zeros((512, 512, 3), np.uint8)
    frame[:bright_rows] = 200
    settings = {"size": 512, "precision": "fp32", "max_detections": 2 * MAX_TOP_K}
    with Pipeline(models.detector(), backend="tensorrt", **settings) as pipeline:
        result = pipeline(frame)
    assert result.capped == capped and len(result.detections) >= 256
