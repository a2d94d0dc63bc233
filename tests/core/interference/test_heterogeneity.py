import numpy as np
import pytest
from scipy.spatial import distance_matrix

import netexp_core as ne
from every_design import COLUMNS, NETWORK, SETTINGS, make
from netexp_core.interference.segments import split
from worlds import bias_in_standard_errors, coverage, repeat


def declared(arm, **options):
    return ne.declare_assignment(ne.Network.without_ties(np.arange(len(arm))), arm, **options)


def test_unit_effects_follow_the_formula():
    rng = np.random.default_rng(0)
    x, outcome, treated = rng.normal(size=(60, 2)), rng.normal(size=60), np.arange(60) % 2
    distance = np.where(treated[:, None] != treated, distance_matrix(x / x.std(axis=0), x / x.std(axis=0)), np.inf)
    scaled = distance / np.sort(distance)[:, [7]]
    kernel = np.exp(-(scaled**2) / 2) * (scaled <= 1)
    expected = (2 * treated - 1) * (outcome - kernel @ outcome / kernel.sum(axis=1))
    assert ne.unit_effects(declared(treated), outcome, {"a": x[:, 0], "b": x[:, 1]}) == pytest.approx(expected)


def test_unit_effects_are_exact_within_categories_and_blank_without_an_outcome_or_in_a_third_arm():
    rng = np.random.default_rng(0)
    level, arm = rng.integers(3, size=300), rng.choice(["control", "a", "b"], 300)
    outcome = 10.0 * level + (arm == "a") * (1 + level) + 99 * (arm == "b")
    outcome[::10] = np.nan
    found = ne.unit_effects(declared(arm), outcome, {"level": level.astype(str)}, arm="a")
    assert found == pytest.approx(np.where(np.isnan(outcome) | (arm == "b"), np.nan, 1 + level), nan_ok=True)


def test_unit_effects_reach_past_cells_that_hold_one_arm():
    x = np.arange(30_000)
    assert ne.unit_effects(declared(x < 500), 2.0 * (x < 500), {"x": x}) == pytest.approx(np.full(30_000, 2))


def test_unit_effects_need_covariates_and_both_arms():
    assignment = declared(np.arange(20) % 2)
    with pytest.raises(ne.InputError, match="no covariate"):
        ne.unit_effects(assignment, np.arange(20))
    with pytest.raises(ne.EstimationError, match="both arms"):
        ne.unit_effects(assignment, np.where(assignment.treated, 1, np.nan), {"x": np.arange(20)})


@pytest.mark.parametrize(
    ("values", "expected"),
    [
        (["b", "a", None, "a"], {"a": 2, "b": 1, "(missing)": 1}),
        ([3, 1, 1, np.nan], {"1": 2, "3": 1, "(missing)": 1}),
        (range(20), {"Q1: 0 to 4": 5, "Q2: 5 to 9": 5, "Q3: 10 to 14": 5, "Q4: 15 to 19": 5}),
        ([0] * 80 + [*range(1, 20), np.nan], {"Q1: 0": 80, "Q2: 1 to 19": 19, "(missing)": 1}),
        ([*range(20)] + [20] * 80, {"Q1: 0 to 19": 20, "Q2: 20": 80}),
        ([f"c{i:02}" for i in range(60)], {f"c{i:02}": 1 for i in range(50)} | {"(other)": 10}),
    ],
)
def test_segments_hold_every_unit_once(values, expected):
    segments = split(np.array(values))
    assert {name: inside.sum() for name, inside in segments.items()} == expected
    assert (sum(segments.values()) == 1).all()


def test_a_segment_that_cuts_pairs_keeps_the_units_parted_from_their_partners():
    rng = np.random.default_rng(0)
    treated, outcome, segment = np.arange(200) % 2 == 1, rng.normal(size=200), rng.random(200) < 0.5
    found = ne.segment_effects(declared(treated, blocks=np.arange(200) // 2), outcome, segment)["True"]
    assert found.value == pytest.approx(outcome[segment & treated].mean() - outcome[segment & ~treated].mean())


def test_a_segment_too_small_to_analyse_is_named():
    with pytest.raises(ne.EstimationError, match="In segment 'rare'"):
        ne.segment_effects(declared(np.arange(40) % 2), np.arange(40), ["rare"] + ["usual"] * 39)


def segment_trials(name, draws):
    """Estimates for the shops, whose direct effect and spillover are their own, and the truth."""
    design, shop = make(name), COLUMNS["kind"] == "shop"
    covariates = {key: COLUMNS[key] for key in ("age", "kind")}
    rng = np.random.default_rng(1)

    def respond(treated):
        return COLUMNS["age"] + (0.5 + shop) * treated + (0.2 + 0.3 * shop) * NETWORK.neighbours.mean(treated)

    def analyse(assignment):
        outcome = respond(assignment.arm_codes == 1) + rng.normal(size=600)
        effects = ne.segment_effects(assignment, outcome, "kind", covariates=covariates, arm=design.arms[1])
        assert len({len(effect.influence) for effect in effects.values()}) == 1
        return effects["shop"]

    return repeat(design, analyse, draws), (respond(np.ones(600, bool)) - respond(np.zeros(600, bool)))[shop].mean()


def test_a_segments_effect_includes_the_spillover_from_outside_it():
    estimates, truth = segment_trials("complete", 60)
    assert abs(bias_in_standard_errors(estimates, truth)) < 3
    assert estimates[0].se == pytest.approx(np.linalg.norm(estimates[0].influence))


def test_a_single_tree_takes_its_errors_from_the_units():
    assert coverage(*segment_trials("softblock tree", 60)) >= 0.85


@pytest.mark.slow
@pytest.mark.parametrize("name", SETTINGS)
def test_segments_are_covered_under_every_design(name, request):
    if name == "softblock tree":
        request.applymarker(
            pytest.mark.xfail(reason="With one coin, these small segments are covered 92% of the time.")
        )
    assert coverage(*segment_trials(name, 1000)) >= 0.93
