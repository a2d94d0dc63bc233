import numpy as np
import pytest
from scipy import stats

import netexp_core as ne
from netexp_core.estimates import ratio

NAMES = {"estimand": "effect", "method": "test"}


def test_a_plain_estimate_is_a_t_interval():
    estimate = ne.Estimate.from_se(1.0, 0.4, 7, **NAMES)
    assert (estimate.low, estimate.high) == pytest.approx(stats.t.interval(0.95, 7, 1.0, 0.4))
    assert estimate.p_value == pytest.approx(2 * stats.t.sf(2.5, 7))


@pytest.mark.parametrize(("bias", "lean"), [(0.3, 0), (2, 0), (1, 1), (0.5, -0.5)])
def test_an_interval_has_its_level_at_both_ends_of_the_bias_it_allows(bias, lean):
    estimate = ne.Estimate.from_se(0.0, 1.0, bias=bias, lean=lean, **NAMES)
    for missed in (lean - bias, lean + bias):
        assert stats.norm.cdf(estimate.high - missed) - stats.norm.cdf(estimate.low - missed) == pytest.approx(0.95)
    assert estimate.restated(value=-estimate.low).p_value == pytest.approx(0.05)


def test_a_ratio_of_means_has_the_jackknife_error():
    rng = np.random.default_rng(0)
    bottom = rng.gamma(4, size=4000)
    top = 2 * bottom + rng.normal(size=4000)
    means = [
        ne.Estimate.from_se(x.mean(), stats.sem(x), influence=(x - x.mean()) / 4000, **NAMES) for x in (top, bottom)
    ]
    left_out = (top.sum() - top) / (bottom.sum() - bottom)
    assert ratio(*means, "ratio").se == pytest.approx(left_out.std() * np.sqrt(3999), rel=1e-2)


def test_a_ratio_to_something_near_zero_is_refused():
    near_zero = ne.Estimate.from_se(1.0, 0.5, influence=np.array([0.5]), **NAMES)
    with pytest.raises(ne.EstimationError, match="not clearly above zero"):
        ratio(near_zero, near_zero, "lift")
