import numpy as np
import pytest
import statsmodels.api as sm

import netexp_core as ne
from netexp_core.simulation.outcomes import simulate_outcomes
from worlds import bias_in_standard_errors, coverage, dense_mean, repeat, village_network

NETWORK, VILLAGE = village_network(villages=60, size=12, ties=2, leak=0.3)
MEAN, UNITS = dense_mean(NETWORK.adjacency), NETWORK.units
NOISE = np.random.default_rng(5).normal(size=UNITS)
PLAIN = {"exposure": "share", "noise": "independent"}


def clustered(network=NETWORK, **options):
    return ne.choose_design(network, spillover=1, clusters=VILLAGE, method="cluster", estimator="exposure", **options)


RESPONSES = {
    "auto": lambda z: 2 * z + 3 * MEAN @ z,
    "share": lambda z: 2 * z - MEAN @ z,
    "count": lambda z: 2 * z + 0.4 * (NETWORK.adjacency @ z),
    "threshold": lambda z: 2 * z + (MEAN @ z >= 0.75 - 1e-9),
    "two-hop": lambda z: 2 * z + MEAN @ z + 0.5 * MEAN @ (MEAN @ z),
    "contagion": lambda z: np.linalg.solve(np.eye(UNITS) - 0.6 * MEAN, 2 * z),
}


@pytest.mark.parametrize("exposure", RESPONSES)
@pytest.mark.parametrize("arms", [None, {"control": 0.7, "new": 0.3}])
def test_each_exposure_model_recovers_its_own_response(exposure, arms):
    assignment, respond = clustered(arms=arms).assign(0), RESPONSES[exposure]
    outcome = 10 + respond(assignment.treated.astype(float)) + 1e-3 * NOISE
    analysis = ne.analyse(assignment, outcome, exposure=exposure, threshold=0.75)
    truth = respond(np.ones(UNITS)).mean()
    assert analysis.launch().value == pytest.approx(truth, abs=2e-3)
    assert analysis.lift().value == pytest.approx(truth / 10, abs=1e-3)
    assert analysis.direct().value == pytest.approx(2, abs=2e-3)
    assert analysis.direct().value + analysis.spillover().value == pytest.approx(analysis.launch().value)


def test_weighted_and_directed_ties_are_followed():
    rng = np.random.default_rng(0)
    source, target = rng.integers(UNITS - 100, size=3000), rng.integers(UNITS, size=3000)
    network = ne.Network.from_edges(source, target, weight=rng.gamma(1, size=3000), directed=True, ids=range(UNITS))
    assignment = clustered(network).assign(0)
    for exposure, ties in {
        "weighted": network.adjacency,
        "auto": network.adjacency,
        "share": network.adjacency > 0,
    }.items():
        outcome = dense_mean(ties) @ assignment.treated + 1e-4 * NOISE
        effect = ne.estimate(assignment, outcome, exposure=exposure)
        assert effect.value == pytest.approx((network.degree > 0).mean(), abs=1e-3)


def test_the_plain_model_is_least_squares_with_the_shift_share_error():
    network = village_network(villages=600, leak=0.5)[0]
    rng, n = np.random.default_rng(0), network.units
    treated = rng.random(n) < 0.5
    assignment = ne.declare_assignment(network, treated, probability=np.full(n, 0.5))
    mean = network.adjacency / network.degree[:, None]
    outcome = treated + mean @ (treated + 3 * rng.normal(size=n))
    x = np.column_stack([treated, mean @ treated, np.ones(n), np.log1p(network.degree)])
    fit = sm.OLS(outcome, x).fit()
    h = fit.normalized_cov_params @ [1, 1, 0, 0]
    influence = (treated - 0.5) * (h[0] * fit.resid + h[1] * (mean.T @ fit.resid))
    effect = ne.estimate(assignment, outcome, **PLAIN)
    assert effect.value == pytest.approx(fit.params[:2].sum())
    np.testing.assert_allclose(effect.influence, influence, atol=1e-9)
    assert effect.se == pytest.approx(np.linalg.norm(influence))


def test_isolated_units_with_another_baseline_do_not_bias_the_effect():
    network = ne.Network.from_edges(*NETWORK.adjacency[:400, :400].nonzero(), ids=range(UNITS))
    model = simulate_outcomes(network, direct=1, spillover=1)
    design = ne.choose_design(network, spillover=1, method="bernoulli")
    estimates = repeat(design, lambda a: ne.estimate(a, model.respond(a.treated) - 5 * (network.degree == 0)), 80)
    assert abs(bias_in_standard_errors(estimates, model.launch_effect)) < 3


@pytest.mark.parametrize(
    ("shape", "arms"), [("linear", None), ("contagion", None), ("convex", {"control": 0.7, "b": 0.3})]
)
def test_the_default_interval_covers(shape, arms):
    model = simulate_outcomes(NETWORK, direct=1, spillover=-1.5, shape=shape)
    estimates = repeat(
        clustered(arms=arms), lambda a: ne.estimate(a, model.respond(a.treated), covariates={"x": model.before}), 200
    )
    assert coverage(estimates, model.launch_effect) >= 0.905  # three simulation errors below 95%
    error = np.sqrt(np.mean([(estimate.value - model.launch_effect) ** 2 for estimate in estimates]))
    assert np.mean([estimate.high - estimate.low for estimate in estimates]) < 1.5 * 2 * 1.96 * error


def test_each_arm_has_its_own_launch_effect():
    assignment = clustered(arms={"control": 0.4, "a": 0.3, "b": 0.3}).assign(0)
    a, b = assignment.arm == "a", assignment.arm == "b"
    outcome = a + MEAN @ a - 2 * b + 5 * MEAN @ b + 1e-3 * NOISE
    assert [ne.estimate(assignment, outcome, arm=arm).value for arm in "ab"] == pytest.approx([2, 3], abs=5e-3)
    with pytest.raises(ne.InputError, match="must name a treatment arm"):
        ne.estimate(assignment, outcome)


def test_a_unit_without_an_outcome_still_exposes_its_neighbours():
    assignment = clustered().assign(0)
    outcome = RESPONSES["auto"](assignment.treated) + 1e-3 * NOISE
    outcome[::2] = np.nan
    assert ne.estimate(assignment, outcome).value == pytest.approx(5, abs=5e-3)


def test_the_estimate_follows_the_outcomes_scale_and_ignores_the_covariates():
    assignment, covariate = clustered().assign(0), np.random.default_rng(1).normal(size=UNITS)
    outcome = RESPONSES["auto"](assignment.treated) + covariate + NOISE
    plain = ne.estimate(assignment, outcome, covariates={"x": covariate})
    scaled = ne.estimate(assignment, 1e9 + 1e4 * outcome, covariates={"x": 1.7e9 + covariate, "copy": covariate})
    assert (scaled.value, scaled.low, scaled.se) == pytest.approx(
        1e4 * np.array([plain.value, plain.low, plain.se]), rel=1e-3
    )


def test_the_response_curve_finds_a_bend():
    assignment = ne.choose_design(NETWORK, spillover=1, method="bernoulli").assign(0)
    analysis = ne.analyse(assignment, (MEAN @ assignment.treated) ** 2 + 0.01 * NOISE)
    curve = [analysis.response(share, treated=False).value for share in (0, 0.5, 1)]
    assert curve == pytest.approx([0, 0.25, 1], abs=0.02)


def test_the_difference_in_means_is_the_cr2_regression():
    assignment = clustered().assign(0)
    table = {"y": assignment.treated + NOISE, "z": assignment.treated * 1.0, "x": MEAN @ NOISE, "village": VILLAGE}
    ours = ne.difference_in_means(assignment, table["y"], covariates={"x": table["x"]})
    theirs = ne.regress(table, "y ~ z + x", cluster="village")["z"]
    assert (ours.value, ours.se, ours.df) == pytest.approx((theirs.value, theirs.se, theirs.df))
    assert "within clusters" in ours.estimand


def test_a_planned_difference_is_widened_by_the_spillover_that_it_may_miss():
    assignment = clustered(outcome_sd=1).assign(0)
    analysis = ne.analyse(assignment, 3 * assignment.treated + NOISE, estimator="difference")
    cut = (MEAN * (VILLAGE[:, None] != VILLAGE)).sum() / UNITS
    assert analysis.launch().bias == pytest.approx(cut)
    assert analysis.launch().low < analysis.difference().low
    assert analysis.sensitivity().spillover == pytest.approx(analysis.difference().low / cut)


def test_the_clusters_own_name_as_a_covariate_does_not_absorb_the_treatment():
    assignment = clustered().assign(0)
    outcome = RESPONSES["auto"](assignment.treated) + NOISE
    analysis = ne.analyse(assignment, outcome, covariates={"village": VILLAGE.astype(str)})
    assert analysis.difference() == ne.difference_in_means(assignment, outcome)
    assert analysis.sample.unused


def test_spillover_that_never_leaves_a_cluster_cannot_be_told_from_the_direct_effect():
    network, village = village_network(leak=0)
    assignment = ne.declare_assignment(network, village % 2, clusters=village)
    analysis = ne.analyse(assignment, assignment.treated + NOISE[:600], estimator="exposure")
    assert analysis.launch().value == pytest.approx(1, abs=0.25)
    with pytest.raises(ne.EstimationError, match="cannot identify the spillover effect"):
        analysis.spillover()


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda y, treated: y * 0 + 4, "is 4 for every unit"),
        (lambda y, treated: np.where(treated, np.nan, y), "'treatment' has outcomes from 0 clusters"),
        (lambda y, treated: np.where(treated & (VILLAGE[treated][0] != VILLAGE), np.nan, y), "from 1 cluster,"),
        (lambda y, treated: y[1:], "719 values"),
        (lambda y, treated: y.astype(str), "must hold numbers"),
    ],
)
def test_an_outcome_that_cannot_be_analysed_is_refused(spoil, message):
    assignment = clustered().assign(0)
    with pytest.raises(ne.NetexpError, match=message):
        ne.estimate(assignment, spoil(NOISE, assignment.treated))
