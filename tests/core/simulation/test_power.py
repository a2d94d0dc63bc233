"""Simulated power against theory, against the public calls, and against the quick calculation."""

import pickle
from dataclasses import replace

import numpy as np
import pytest
from scipy import stats
from threadpoolctl import threadpool_info

import netexp_core as ne
from netexp_core.simulation.baselines import typical_baseline
from netexp_core.simulation.outcomes import SHAPES
from netexp_core.simulation.power import Draw, batches, combine, simulate
from netexp_core.simulation.scenario import scenario

UNITS = 400
ALONE, RING = ne.Network.without_ties(np.arange(UNITS)), ne.watts_strogatz(UNITS, degree=6)
VILLAGES = np.arange(UNITS) // 10
BEFORE, NOISE = np.random.default_rng(0).normal(size=(2, UNITS))

DESIGNS = {
    "units": lambda: ne.choose_design(ALONE, outcome_sd=3.0),
    "clusters": lambda: ne.choose_design(ALONE, clusters=VILLAGES),
    "softblock": lambda: ne.softblock({"before": BEFORE}, seed=0),
    "rerandomised": lambda: ne.choose_design(ALONE, covariates={"before": BEFORE}, balance="rerandomise"),
    "mixed": lambda: ne.choose_design(ALONE, clusters=VILLAGES, method="mixed"),
    "widened": lambda: ne.choose_design(RING, spillover=0.15, method="bernoulli", estimator="difference"),
    "exposure": lambda: ne.choose_design(RING, spillover=0.5, method="cluster", estimator="exposure"),
}


def test_the_figures_are_those_of_the_two_sample_t_test():
    found, se, df = ne.power(DESIGNS["units"](), effect=0.6, draws=1000), 3 * 2 / UNITS**0.5, UNITS - 2
    critical = stats.t.ppf(0.975, df)
    theory = {
        "power": stats.nct.sf(critical, df, 0.6 / se),
        "bias": 0,
        "rmse": se,
        "coverage": 0.95,
        "mde": se * (critical + stats.t.ppf(0.8, df)),
    }
    for name, value in theory.items():
        assert abs(getattr(found, name) - value) < 3 * getattr(found, f"{name}_se"), name


def test_each_error_is_the_spread_of_its_figure():
    world, rng = scenario(DESIGNS["units"](), 2.0), np.random.default_rng(0)
    repeats = [
        combine(world, [[Draw(number, value, value - 1.96, value + 1.96) for number, value in enumerate(values)]])
        for values in rng.normal(2, 1, (300, 300)).tolist()
    ]
    for name in ("power", "bias", "rmse", "coverage", "mde"):
        errors = [getattr(one, f"{name}_se") for one in repeats]
        assert np.mean(errors) == pytest.approx(np.std([getattr(one, name) for one in repeats]), rel=0.15), name


@pytest.mark.parametrize("kind", DESIGNS)
def test_the_quick_figure_has_about_80_percent_power(kind):
    design = DESIGNS[kind]()
    quick = ne.detectable_effect(design)
    found = ne.power(design, quick, draws=250)
    assert abs(found.mde - quick) < 0.05 * quick + 3 * found.mde_se
    assert found.coverage > 0.95 - 3 * found.coverage_se


@pytest.mark.parametrize("kind", ["clusters", "softblock", "mixed"])
def test_with_no_effect_it_is_an_aa_test(kind):
    found = ne.power(DESIGNS[kind](), 0, draws=300, level=0.8)
    assert found.power == pytest.approx(1 - found.coverage)
    assert abs(found.power - 0.2) < 3 * found.power_se


@pytest.mark.parametrize("effect", [0.1, -0.1])
def test_the_detectable_effect_allows_for_the_spillover_that_comes_with_it(effect):
    design = DESIGNS["widened"]()
    far = ne.power(design, effect, draws=200)
    assert np.sign(far.mde) == np.sign(effect)
    assert ne.power(design, far.mde, draws=200).power == pytest.approx(0.8, abs=0.05)


def test_a_draw_is_the_public_assign_and_estimate():
    design, given = DESIGNS["exposure"](), {"covariates": {"before": BEFORE}}
    (draw,) = simulate(scenario(design, 0.5, spillover=0.2, baseline=BEFORE + NOISE, seed=4, **given), [7])
    assignment = design.assign((4, 7))
    outcome = BEFORE + NOISE + 0.3 * assignment.treated + 0.2 * RING.neighbours.mean(assignment.treated)
    real = ne.estimate(assignment, outcome, **given)
    assert draw[1:4] == pytest.approx((real.value, real.low, real.high), rel=1e-5)


def test_a_bernoulli_difference_misses_the_spillover():
    found = ne.power(DESIGNS["widened"](), 1.0, draws=100, spillover=0.7)
    assert abs(found.bias + 0.7) < 3 * found.bias_se
    assert found.coverage < 0.1


@pytest.mark.parametrize("shape", SHAPES)
def test_the_effect_is_the_launch_effect_over_units_with_an_outcome(shape):
    network, baseline = ne.erdos_renyi(UNITS, degree=1.5), np.where(BEFORE > 1, np.nan, NOISE)
    design = ne.declare_assignment(network, np.arange(UNITS) % 2).design
    world = scenario(design, 0.5, spillover=0.4, shape=shape, baseline=baseline)
    no_one, everyone = (world.response(ne.Assignment(design, np.full(UNITS, arm)), 0.5) for arm in (0, 1))
    assert (everyone - no_one)[BEFORE <= 1].mean() == pytest.approx(0.5)


def test_batches_combine_to_the_same_result_wherever_they_run():
    design, threads = DESIGNS["exposure"](), threadpool_info()
    world = scenario(design, 0.3, seed=5)
    done = [simulate(pickle.loads(pickle.dumps(world)), part) for part in batches(23, size=7)]
    assert combine(world, [*done[::-1], done[0]]) == ne.power(design, 0.3, 23, 5) != ne.power(design, 0.3, 23, 6)
    assert all(library in threadpool_info() for library in threads)


def test_the_baseline_is_adjusted_for_the_other_covariates_but_never_for_itself():
    baseline = 3 * BEFORE + NOISE
    design = ne.choose_design(ALONE, covariates={"before": BEFORE, "last": baseline}, balance="none")
    named = ne.power(design, draws=50, baseline="last")
    assert named == ne.power(design, draws=50, baseline=baseline.copy())
    assert named.rmse == pytest.approx(0.1, rel=0.3)
    assert ne.power(design, draws=50, baseline=baseline, covariates={}).rmse > 2 * named.rmse
    with pytest.raises(ne.InputError, match="predict `baseline` exactly"):
        ne.power(design, baseline=2 * baseline)


def test_only_the_named_arm_has_the_effect():
    design = ne.choose_design(ALONE, arms={"control": 0.45, "a": 0.45, "b": 0.1})
    found = ne.power(design, 0.5, draws=200, arm="b")
    assert abs(found.bias) < 3 * found.bias_se
    assert abs(found.mde - ne.detectable_effect(design, "b")) < 3 * found.mde_se


def test_a_refused_draw_detects_nothing():
    baseline = np.where(np.arange(UNITS) < 6, NOISE, np.nan)
    for seed in range(4):
        found = ne.power(ne.choose_design(ALONE), 100, draws=40, seed=seed, baseline=baseline)
        assert 0 < found.refused < 40
        assert found.power == pytest.approx(1 - found.refused / 40)


@pytest.mark.parametrize("kind", ["clusters", "widened"])
def test_simulated_baselines_have_their_stated_covariance(kind):
    baseline, rng = typical_baseline(DESIGNS[kind](), {"place": VILLAGES + 10 * NOISE}), np.random.default_rng(0)
    drawn, weights = np.array([baseline.draw(rng) for _ in range(3000)]), VILLAGES % 2 - 0.5
    assert drawn.var() == pytest.approx(1, rel=0.05)
    assert (drawn @ weights).var() == pytest.approx(baseline.variance(weights), rel=0.08)


def test_sizes_scale_with_the_outcome():
    design = DESIGNS["widened"]()
    scaled = replace(design, plan=replace(design.plan, spillover=1.5, outcome_sd=10))
    assert ne.power(scaled, 2, draws=20).mde == pytest.approx(10 * ne.power(design, 0.2, draws=20).mde, rel=0.05)
    assert ne.detectable_effect(scaled) == pytest.approx(10 * ne.detectable_effect(design))


@pytest.mark.parametrize(
    "bad",
    [{"draws": 3}, {"draws": 10**9}, {"effect": np.nan}, {"seed": -1}, {"level": 95}, {"shape": "x"}, {"spillover": 1}],
)
def test_bad_arguments_are_refused(bad):
    with pytest.raises(ne.InputError, match=f"`{next(iter(bad))}`"):
        ne.power(DESIGNS["units"](), **bad)
