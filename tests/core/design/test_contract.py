"""What every design promises."""

import numpy as np
import pytest

import netexp_core as ne
from every_design import COLUMNS, NETWORK, SETTINGS, UNEVEN, VILLAGE, make
from worlds import coverage, repeat

DRAWS = 400


@pytest.mark.parametrize("name", SETTINGS)
def test_frequencies_match_the_declared_chances_and_row_order_does_not_matter(name):
    design = make(name)
    assignments = [design.assign(seed) for seed in range(DRAWS)]
    arms = np.array([assignment.arm_codes for assignment in assignments])
    for arm, share in enumerate(SETTINGS[name].get("arms", {"control": 0.5, "treatment": 0.5}).values()):
        errors = ((arms == arm).mean(axis=0) - share) / np.sqrt(share * (1 - share) / DRAWS)
        assert np.abs(errors).max() < 4.5
        assert assignments[0].probability[arms[0] == arm] == pytest.approx(share)
    order = np.random.default_rng(0).permutation(600)
    assert (make(name, order).assign(0).arm_codes == arms[0][order]).all()


def launch_estimates(name, draws):
    """With a bent baseline, an effect that grows with age, and the spillover that the design was told of."""
    rng, design, spillover = np.random.default_rng(0), make(name), SETTINGS[name]["spillover"]
    age = COLUMNS["age"]

    def respond(treated):
        return np.abs(age) + treated * (1 + 0.3 * age) + spillover * NETWORK.neighbours.mean(treated)

    def estimate(assignment):
        outcome = respond(assignment.arm_codes == 1) + rng.normal(size=600) + 0.3 * rng.normal(size=60)[VILLAGE]
        return ne.estimate(assignment, outcome, covariates=design.covariates, arm=design.arms[1])

    return repeat(design, estimate, draws), (respond(np.ones(600)) - respond(np.zeros(600))).mean()


@pytest.mark.parametrize("name", SETTINGS)
def test_the_estimator_follows_the_design(name):
    (estimate,), truth = launch_estimates(name, 1)
    assert estimate.value == pytest.approx(truth, abs=3 * estimate.se + estimate.bias)


@pytest.mark.slow
@pytest.mark.parametrize("name", SETTINGS)
def test_the_interval_covers(name):
    covered = coverage(*launch_estimates(name, 2000))
    print(f"{name}: {covered:.1%}")
    assert covered >= 0.93


@pytest.mark.parametrize("name", ["three unequal arms", "matched sets of three arms"])
def test_shares_are_exact(name):
    assert np.bincount(make(name).assign(0).arm_codes).tolist() == [600 * share for share in UNEVEN.values()]


@pytest.mark.parametrize(
    ("plain", "balanced"), [("complete", "rerandomised"), ("complete", "pairs"), ("villages", "matched villages")]
)
def test_balancing_makes_the_arms_more_alike(plain, balanced):
    def spread(name):
        return np.std(repeat(make(name), lambda a: COLUMNS["age"][a.treated].mean(), 100))

    assert spread(balanced) < 0.7 * spread(plain)


def test_a_rerandomised_design_is_redrawn_with_its_balance_test():
    design, rng = make("rerandomised villages"), np.random.default_rng(0)
    outcome = COLUMNS["age"] + 0.1 * rng.normal(size=600)
    # Against unrestricted redraws, a balanced draw would almost never look extreme.
    p_values = repeat(design, lambda a: ne.no_effect_test(a, outcome, covariates={}, draws=19).p_value, 60)
    assert np.mean(p_values) == pytest.approx(0.525, abs=0.12)


@pytest.mark.parametrize("name", ["saturation", "partial saturation", "mixed"])
def test_two_stage_designs_separate_the_direct_effect_from_spillover(name):
    assignment = make(name).assign(0)
    saturation = np.array(assignment.design.saturations)[assignment.landed[VILLAGE]]
    assert np.bincount(VILLAGE, assignment.treated - saturation) == pytest.approx(np.zeros(60), abs=0.51)
    noise = 10 + 0.01 * np.random.default_rng(0).normal(size=600)
    analysis = ne.analyse(assignment, assignment.treated + 2 * saturation + noise)
    found = [each().value for each in (analysis.launch, analysis.direct, analysis.interference, analysis.lift)]
    assert found == pytest.approx([3, 1, 2, 0.3], abs=0.02)


def test_the_mixed_designs_test_holds_its_size_with_a_direct_effect_alone():
    rng = np.random.default_rng(0)
    baseline, effect = rng.normal(size=600) + rng.normal(size=60)[VILLAGE], 1 + rng.normal(size=60)[VILLAGE]
    tests = repeat(make("mixed"), lambda a: ne.analyse(a, baseline + effect * a.treated).interference(), 400)
    assert coverage(tests, 0) >= 0.917  # three simulation errors below 95%


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"balance": "pairs", "covariates": None}, "Name some covariates"),
        ({"balance": "softblock", "arms": {"control": 0.9, "new": 0.1}}, "only for equal shares"),
        ({"balance": "rerandomise", "arms": UNEVEN}, "only for equal shares"),
        ({"balance": "pairs", "arms": {"control": 0.501, "new": 0.499}}, "rounder shares"),
        ({"blocks": np.minimum(np.arange(600), 1)}, "too few units or clusters to give one to each"),
        ({"method": "mixed", "exposure": "share"}, "its own draw and estimator"),
        ({"method": "saturation", "saturations": [0, 0.5], "clusters": VILLAGE}, "cannot separate"),
        ({"method": "saturation", "clusters": VILLAGE // 15}, "at least 6 clusters"),
        ({"saturations": [0, 0.5, 1]}, "needs `method"),
    ],
)
def test_what_a_design_cannot_do_is_refused(options, message):
    with pytest.raises(ne.NetexpError, match=message):
        ne.choose_design(NETWORK, **{"spillover": 0, "covariates": {"age": COLUMNS["age"]}, **options})
