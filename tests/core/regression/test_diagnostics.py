import numpy as np
import pytest
from scipy import stats

import dense_regression as dense
import netexp_core as ne

TABLE = dense.make_table()


@pytest.mark.parametrize("weights", [None, "weight"])
@pytest.mark.parametrize("absorbed", [(), ("year",)])
def test_the_three_results_and_the_influential_clusters_match_separate_fits(weights, absorbed):
    def fit(*factors, **options):
        formula = "y ~ dose + age" + (" | " + " + ".join(factors) if factors else "")
        return ne.regress(TABLE, formula, weights=weights, **options)

    found = ne.diagnose(fit(*absorbed, cluster="village"), "dose", influential=3)
    pairs = [
        (found.pooled, fit(*absorbed, vcov="classical")["dose"]),
        (found.fixed_effects, fit(*absorbed, "village", cluster="village")["dose"]),
    ]
    for ours, separate in pairs:
        assert (ours.value, ours.se, ours.df) == pytest.approx((separate.value, separate.se, separate.df))
    x, w = dense.design(TABLE, ["dose", "age"], absorbed), TABLE[weights] if weights else np.ones(180)
    refits = dense.without_each_cluster(x, TABLE["y"], w, TABLE["village"])
    largest = np.argsort(-np.abs(refits - found.clustered.value))[:3]
    assert [cluster.label for cluster in found.influential] == largest.tolist()
    assert [cluster.estimate_without for cluster in found.influential] == pytest.approx(refits[largest])


@pytest.mark.parametrize("formula", ["y ~ treated", "y ~ treated + age", "y ~ treated + age | year"])
def test_a_treatment_given_to_whole_clusters_has_no_effect_within_them(formula):
    found = ne.diagnose(ne.regress(TABLE, formula, cluster="village"), "treated")
    assert found.fixed_effects is None
    assert found.effective_clusters < 9
    assert "too little variation" in str(found)


def test_a_balanced_experiment_has_the_textbook_values():
    rng, room = np.random.default_rng(0), np.arange(8).repeat(30)
    table = {"room": room, "treated": room % 2, "y": 3 * rng.normal(size=8)[room] + rng.normal(size=240)}
    fit = ne.regress(table, "y ~ treated", cluster="room")
    found, ratio = ne.diagnose(fit, "treated"), stats.f_oneway(*fit.residuals.reshape(8, 30)).statistic
    assert found.intraclass_correlation == pytest.approx((ratio - 1) / (ratio + 29))
    assert found.effective_sample_size == pytest.approx(240 / (1 + 29 * found.intraclass_correlation))
    assert found.effective_clusters == pytest.approx(8)
