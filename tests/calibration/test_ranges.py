import numpy as np
import pytest

from calibration import RULE_NAMES
from calibration.filters import filter_limits
from calibration.observe import SILENT_BELOW, observe
from calibration.ranges import Histogram, scale_for
from edge.errors import AccuracyError
from tests.doubles.models import noise, parse


def histogram_of(*batches):
    histogram = Histogram()
    for values in batches:
        histogram.add(np.abs(values, dtype=np.float32), float(np.abs(values).max()))
    return histogram


@pytest.mark.parametrize("rule", RULE_NAMES)
def test_only_min_max_follows_a_lone_outlier_and_no_rule_clips_an_even_spread(rule):
    rng = np.random.default_rng(0)
    peaked = histogram_of(rng.normal(size=3_000_000), [12]).limit(rule)
    assert peaked == 12 if rule == "min-max" else 3 < peaked < 11
    assert 19 < histogram_of(rng.uniform(-20, 20, 500_000)).limit(rule) <= 20


@pytest.mark.parametrize("rule", RULE_NAMES)
@pytest.mark.parametrize("value", [0, 1e-9, 7])
def test_a_constant_tensor_gets_a_range_that_holds_it(rule, value):
    limit = histogram_of(np.full(100, value)).limit(rule)
    assert limit > 0 and limit >= 0.98 * value


@pytest.mark.parametrize("groups", [1, 4])
def test_filters_are_rounded_so_that_a_flat_input_hardly_shifts(groups):
    rng = np.random.default_rng(0)
    filters = rng.normal(size=(64, 8, 3, 3)).astype(np.float32)
    means = rng.uniform(0, 9, (groups, 8)).astype(np.float32)

    def shift(limits):
        steps = scale_for(limits).reshape(-1, 1, 1, 1)
        errors = (np.rint(filters / steps) * steps - filters).sum((2, 3))
        return np.abs((errors * means.repeat(64 // groups, 0)).sum(1)).mean()

    largest, chosen = np.abs(filters).max((1, 2, 3)), filter_limits(filters, means.reshape(-1))
    assert (chosen >= largest).all() and shift(chosen) < shift(largest) / 3


def observed(body, **constants):
    text = f"(uint8[n, h, w, 3] images) => (float[] y) {{ x = Cast<to=1>(images) {body} }}"
    inputs = iter([noise(0, (1, 300, 300, 3))])
    return observe(parse(text, **constants), [], [("a",)], inputs, lanes=1)


def test_a_sample_stands_for_the_whole_tensor_and_silu_wastes_no_levels():
    seen = observed("a = Sub(x, k) gate = Sigmoid(a) y = Mul(a, gate)", k=np.float32(250))
    assert seen.peaks["a"] == 250 and seen.ranges("min-max")["a"] == -SILENT_BELOW
    assert seen.histograms["a",].counts.sum() == pytest.approx(300 * 300 * 3, rel=0.01)


def test_a_model_that_is_broken_in_fp32_is_refused():
    with pytest.raises(AccuracyError, match="tensor a is not finite"):
        observed("a = Exp(x) y = Neg(a)")
