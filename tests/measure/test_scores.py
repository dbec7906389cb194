import json
from pathlib import Path

import numpy as np
import pytest
from skimage.metrics import peak_signal_noise_ratio, structural_similarity

from edge.measure import degrade
from edge.measure.detection_metrics import DetectionScorer
from edge.measure.evaluate import evaluate
from edge.measure.image_metrics import psnr_and_ssim
from edge.measure.labels import LabelledImage
from edge.measure.pairs import find_pairs, read_pair
from edge.model.file import load_model
from edge.pipeline.geometry import size_of
from tests.support import assert_refused, detections, real_data, uav_edge


def score(truth, found):
    scorer = DetectionScorer(truth.class_names)
    scorer.add(LabelledImage(Path(), truth.xyxy, truth.class_ids), (5000, 100), found)
    return scorer.scores(0.25)


def test_scores_of_a_case_worked_by_hand():
    truth = detections([[0, 0, 10, 10], [100, 0, 150, 50]])
    # A hit, a false alarm, and a hit too weak to count for precision and recall.
    found = detections([[0, 0, 10, 10], [200, 0, 250, 50], [100, 0, 150, 50]], [0.9, 0.8, 0.1])
    scores = score(truth, found)
    assert scores.map50 == pytest.approx(100 * (51 + 50 * 2 / 3) / 101)
    assert (scores.precision, scores.recall, scores.f1) == (50, 50, 50)
    assert scores.small_ap50 == pytest.approx(100) and list(scores.ap50_by_class) == ["car"]


def test_no_detections_score_nothing_and_a_crowd_is_not_cut_at_100():
    crowd = detections([[20 * i, 0, 20 * i + 10, 10] for i in range(200)])
    assert score(crowd, detections([])).map50 == 0
    assert score(crowd, crowd).map50_95 == pytest.approx(100)


def test_psnr_and_ssim_equal_scikit_image(small_frames):
    clear = small_frames[0]
    noisy = degrade.noise(clear, np.random.default_rng(0), 9)
    wang = {"gaussian_weights": True, "use_sample_covariance": False, "channel_axis": 2}
    expected = peak_signal_noise_ratio(clear, noisy), structural_similarity(clear, noisy, **wang)
    assert psnr_and_ssim(noisy, clear) == pytest.approx(expected)


@pytest.mark.parametrize(("scale", "published_db"), [(2, 33.67), (3, 30.41), (4, 28.42)])
def test_the_published_bicubic_row_is_reproduced(scale, published_db):
    pairs = [read_pair(path, None, scale) for path in find_pairs(real_data("sr/Set5"))]
    scores = [
        psnr_and_ssim(degrade.bicubic(x, size_of(clear)), clear, scale)[0] for x, clear in pairs
    ]
    assert np.mean(scores) == pytest.approx(published_db, abs=0.05)


def test_eval_writes_what_it_prints(here, labelled):
    result = uav_edge("eval", "uav-det", "--data", labelled, "--classes", "car", "--json", "a.json")
    report = json.loads((here / "a.json").read_text())
    assert report["images"] == 12 and report["scores"]["map50"] > 80
    assert f"{report['scores']['map50']:.2f}" in result.stdout


def test_eval_refuses_the_wrong_kind_of_data(labelled):
    assert_refused(uav_edge("eval", "ldanet", "--data", labelled), "hazy/")
    assert_refused(uav_edge("eval", "uav-det", "--data", real_data("coco")), "classes.txt")


def test_the_bundled_detector_keeps_its_accuracy_in_int8():
    model, data = load_model("uav-det"), real_data("visdrone/val")
    rounded, exact = (evaluate(model, data, precision=p) for p in ("int8", "fp32"))
    assert "int8" in rounded.pipeline
    assert rounded.scores.map50 >= max(15, exact.scores.map50 - 1)


def test_the_bundled_dehazer_gains_4_db_on_hsts():
    scores = evaluate(load_model("ldanet"), real_data("haze/HSTS")).scores
    assert scores.psnr_db >= scores.input_psnr_db + 4
