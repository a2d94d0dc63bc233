"""The engine against dense formulas, refits, statsmodels and theorems."""

import tracemalloc

import numpy as np
import pytest
import statsmodels.api as sm

import dense_regression as dense
import netexp_core as ne
from netexp_core.regression.fit import fit_arrays

TABLE = dense.make_table()
ABSORBED = [
    (),
    ("village",),
    ("street",),
    ("district",),
    ("job",),
    ("street", "year"),
    ("street", "clinic"),
    ("job", "year"),
    ("job", "village", "year"),
    ("street", "village", "district"),
]
absorbing = pytest.mark.parametrize("absorbed", ABSORBED, ids="+".join)
weighting = pytest.mark.parametrize("weights", [None, "weight"])


def both_ways(absorbed, weights, **options):
    formula = "y ~ dose + age" + (" | " + " + ".join(absorbed) if absorbed else "")
    x, w = dense.design(TABLE, ["dose", "age"], absorbed), TABLE[weights] if weights else np.ones(len(TABLE["y"]))
    return ne.regress(TABLE, formula, weights=weights, **options), x, w


@absorbing
@weighting
def test_cr2_and_its_joint_test_match_the_dense_formulas(absorbed, weights):
    fit, x, w = both_ways(absorbed, weights, cluster="village")
    scores = dense.cr2_scores(x, w, TABLE["village"], [0])[0]
    omega = scores @ scores.T
    assert fit["dose"].influence == pytest.approx(scores @ TABLE["y"], rel=1e-8)
    assert fit["dose"].df == pytest.approx(np.trace(omega) ** 2 / (omega**2).sum(), rel=1e-9)
    assert fit.residuals == pytest.approx(TABLE["y"] - x @ dense.solver(x, w) @ TABLE["y"], abs=1e-10)
    assert fit.parameters == np.linalg.matrix_rank(x)
    test = fit.joint_test(["dose", "age"])
    expected = dense.hotelling(x, TABLE["y"], w, TABLE["village"], [0, 1])
    assert (test.statistic, test.df_denominator) == pytest.approx(expected, rel=1e-8)


@absorbing
@weighting
def test_cr3_is_the_jackknife(absorbed, weights):
    fit, x, w = both_ways(absorbed, weights, cluster="village", vcov="CR3")
    refits = dense.without_each_cluster(x, TABLE["y"], w, TABLE["village"])
    assert fit["dose"].influence == pytest.approx((fit["dose"].value - refits) * np.sqrt(8 / 9), rel=1e-8)


@absorbing
@weighting
def test_hc2_uses_the_leverage_of_the_dummies(absorbed, weights):
    fit, x, w = both_ways(absorbed, weights)
    solve = dense.solver(x, w)
    free = 1 - np.diag(x @ solve)
    scores = (solve[0] * fit.residuals)[free > 1e-9] / np.sqrt(free[free > 1e-9])
    assert fit["dose"].se == pytest.approx(np.linalg.norm(scores), rel=1e-9)


@weighting
@pytest.mark.parametrize("vcov", ["classical", "HC1", "HC2", "HC3", "CR1"])
def test_matches_statsmodels(vcov, weights):
    fit, x, w = both_ways((), weights, vcov=vcov, cluster="village" if vcov == "CR1" else None)
    options = {"cov_kwds": {"groups": TABLE["village"]}} if vcov == "CR1" else {}
    kind = {"classical": "nonrobust", "CR1": "cluster"}.get(vcov, vcov)
    peer = sm.WLS(TABLE["y"], x, w).fit(cov_type=kind, use_t=True, **options)
    ours = np.array([(fit[name].value, fit[name].se, fit[name].p_value) for name in ("dose", "age", "Intercept")])
    assert ours == pytest.approx(np.column_stack([peer.params, peer.bse, peer.pvalues]), rel=1e-9)
    assert fit.rss == pytest.approx(peer.ssr)
    test, theirs = fit.joint_test(["dose", {"age": 2, "Intercept": -1}]), peer.f_test([[1, 0, 0], [0, 2, -1]])
    assert (test.statistic, test.p_value) == pytest.approx((theirs.fvalue, theirs.pvalue), rel=1e-8)


@pytest.mark.parametrize("absorbed", [(), ("job",), ("job", "year")])
@pytest.mark.parametrize(
    ("clustered", "plain", "factor"), [("CR1", "HC1", 1), ("CR2", "HC2", 1), ("CR3", "HC3", 179 / 180)]
)
def test_singleton_clusters_reduce_to_heteroskedastic_errors(absorbed, clustered, plain, factor):
    singletons = both_ways(absorbed, None, cluster="row", vcov=clustered)[0]["dose"]
    assert singletons.se**2 == pytest.approx(factor * both_ways(absorbed, None, vcov=plain)[0]["dose"].se ** 2)


@weighting
def test_cr2_is_unbiased_under_its_working_model(weights):
    table = dense.make_table(rows=50, clusters=5)
    x, w = dense.design(table, ["dose", "age"]), table[weights] if weights else None
    # The variance is a quadratic form in the outcomes, so its mean is its sum over an orthonormal basis.
    fits = [fit_arrays(x, y, "abc", clusters=table["village"], weights=w)["a"] for y in np.eye(50)]
    assert sum(fit.se**2 for fit in fits) == pytest.approx(sum(fit.value**2 for fit in fits), rel=1e-10)


@pytest.mark.parametrize("absorbed", [(), ("job",)])
@pytest.mark.parametrize("cluster", ["village", "row"])
def test_an_outlier_of_leverage_near_one_does_not_swamp_the_degrees_of_freedom(absorbed, cluster):
    table = TABLE | {"age": np.r_[99_999, TABLE["age"][1:]]}
    scores = dense.cr2_scores(dense.design(table, ["age"], absorbed), np.ones(180), table[cluster], [0])[0]
    omega = scores @ scores.T
    found = ne.regress(table, " | ".join(["y ~ age", *absorbed]), cluster=cluster)["age"]
    assert found.df == pytest.approx(np.trace(omega) ** 2 / (omega**2).sum(), rel=1e-6)


def test_a_joint_test_of_one_term_is_its_t_test():
    fit = both_ways(("year",), "weight", cluster="village")[0]
    assert fit.joint_test(["dose"]).p_value == pytest.approx(fit["dose"].p_value, rel=1e-9)


@pytest.mark.parametrize("vcov", ["CR0", "CR1", "CR2", "CR3"])
def test_row_order_and_the_scale_of_the_weights_are_irrelevant(vcov):
    order = np.random.default_rng(1).permutation(180)
    shuffled = {name: values[order] for name, values in TABLE.items()} | {"weight": 1e9 * TABLE["weight"][order]}
    first, second = (
        ne.regress(table, "y ~ dose | street + year", cluster="village", weights="weight", vcov=vcov)["dose"]
        for table in (TABLE, shuffled)
    )
    assert (first.value, first.df, *first.influence) == pytest.approx((second.value, second.df, *second.influence))


@pytest.mark.parametrize("formula", ["y ~ treated + time + tiny", "y ~ treated + time + tiny | year + job"])
def test_a_timestamp_beside_a_dummy_loses_no_accuracy(formula):
    seconds = np.rint(10 * TABLE["dose"])
    tame = ne.regress(TABLE | {"time": seconds, "tiny": TABLE["age"]}, formula, cluster="village")
    wild = ne.regress(TABLE | {"time": 1.7e12 + seconds, "tiny": 1e-40 * TABLE["age"]}, formula, cluster="village")
    for name in ("treated", "time"):
        assert (wild[name].value, wild[name].se) == pytest.approx((tame[name].value, tame[name].se), rel=1e-11)


def test_nearly_collinear_columns_are_solved_from_the_rows():
    year = 2000.0 + TABLE["job"]
    formula = "y ~ dose + year + I(year**2) + I(year**3)"
    raw, centred = (ne.regress(TABLE | {"year": v}, formula, cluster="village")["dose"] for v in (year, year - 2017))
    assert (raw.value, raw.se, raw.df) == pytest.approx((centred.value, centred.se, centred.df), rel=1e-9)


@pytest.mark.parametrize("order", ["C", "F"])
def test_influence_follows_cluster_codes_with_gaps(order):
    x = np.asarray(dense.design(TABLE, ["dose"]), order=order)
    packed, spread = (fit_arrays(x, TABLE["y"], "ab", clusters=TABLE["village"] * step)["a"] for step in (1, 3))
    assert spread.influence[::3] == pytest.approx(packed.influence)
    assert not spread.influence[1::3].any()
    assert (np.linalg.norm(spread.influence), spread.df) == pytest.approx((packed.se, packed.df))


@pytest.mark.parametrize("vcov", ["CR0", "CR1", "CR2", "CR3"])
@pytest.mark.parametrize("formula", ["y ~ one + dose", "y ~ one + dose | district", "y ~ late + dose | village + year"])
@weighting
def test_one_treated_cluster_is_refused_but_other_terms_are_not(formula, vcov, weights):
    table = TABLE | {"one": TABLE["village"] == 4, "late": (TABLE["village"] == 4) & (TABLE["year"] > 1)}
    fit = ne.regress(table, formula, cluster="village", vcov=vcov, weights=weights)
    with pytest.raises(ne.EstimationError, match=r"single cluster \('4'\)"):
        fit["late" if "late" in formula else "one"]
    assert fit["dose"].se > 0
    assert "single cluster" in str(fit)


def test_one_treated_row_is_refused():
    with pytest.raises(ne.EstimationError, match="single row"):
        ne.regress(TABLE, "y ~ I(row == 7)")["I(row == 7)"]


def large_table(rows=60_000):
    rng = np.random.default_rng(0)
    table = {"person": rng.integers(12_000, size=rows), "shop": rng.integers(3_000, size=rows)}
    table |= {"town": table["person"] % 20, "x": rng.normal(size=rows)}
    effects = rng.normal(size=12_000)[table["person"]] + rng.normal(size=3_000)[table["shop"]]
    return table | {"x": table["x"] + effects, "y": 2 * table["x"] + 5 * effects + rng.normal(size=rows)}


def test_large_crossed_effects_have_cr1_but_not_leverage():
    table = large_table()
    for cluster, instead in [("town", "CR1"), (None, "HC1")]:
        with pytest.raises(ne.EstimationError, match=f"limit.*{instead}"):
            ne.regress(table, "y ~ x | person + shop", cluster=cluster)
    table["late"] = (table["town"] == 3) & (table["shop"] > 1_500)
    fit = ne.regress(table, "y ~ x + late | person + shop", cluster="town", vcov="CR1")
    assert abs(fit["x"].value - 2) < 3 * fit["x"].se < 0.03
    for factor in ("person", "shop"):
        assert np.abs(np.bincount(table[factor], fit.residuals)).max() < 1e-8
    with pytest.raises(ne.EstimationError, match=r"single cluster \('3'\)"):
        fit["late"]


@pytest.mark.parametrize(
    ("formula", "cluster"), [("y ~ x", "town"), ("y ~ x | person", "town"), ("y ~ x | person", "shop")]
)
def test_cr2_needs_memory_in_proportion_to_the_rows(formula, cluster):
    table = large_table()
    ne.regress(TABLE, "y ~ dose", cluster="village")["dose"]  # compile first
    tracemalloc.start()
    found = ne.regress(table, formula, cluster=cluster)["x"]
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 400 * len(table["y"])
    assert found.se == pytest.approx(ne.regress(table, formula, cluster=cluster, vcov="CR1")["x"].se, rel=0.15)
