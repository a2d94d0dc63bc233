import numpy as np
import pytest

import netexp_core as ne
from worlds import bias_in_standard_errors, coverage, repeat, village_network


@pytest.mark.parametrize("spillover", [0, 1])
def test_a_ratio_and_its_lift_recover_planted_values_when_the_denominator_moves(spillover):
    network, village = village_network(villages=80, size=10)
    design = ne.choose_design(network, spillover=spillover, clusters=village, method="cluster")
    rng = np.random.default_rng(0)
    orders, price = rng.poisson(3, 800), rng.gamma(8, 2.5, 800)

    def totals(treated):
        friends = spillover * network.neighbours.mean(treated)
        return orders * price + 40 * treated + 20 * friends, orders + treated + 0.5 * friends

    before, after = (np.divide(*np.sum(totals(np.full(800, everyone)), axis=1)) for everyone in (0.0, 1.0))
    analyses = repeat(design, lambda a: ne.analyse_ratio(a, *totals(a.treated * 1.0)), 100)
    for effect, truth in {"launch": after - before, "lift": after / before - 1, "untreated_mean": before}.items():
        estimates = [getattr(analysis, effect)() for analysis in analyses]
        assert abs(bias_in_standard_errors(estimates, truth)) < 3
        assert coverage(estimates, truth) >= 0.885  # three simulation errors below 95%


def test_a_constant_denominator_only_rescales_and_an_empty_one_is_refused():
    assignment = ne.choose_design(ne.Network.without_ties(range(100))).assign(0)
    top = np.random.default_rng(0).normal(size=100)
    halved = ne.analyse_ratio(assignment, top, np.full(100, 2)).launch()
    assert halved.high == pytest.approx(ne.estimate(assignment, top).high / 2)
    with pytest.raises(ne.EstimationError, match="denominator"):
        ne.analyse_ratio(assignment, top, np.zeros(100))
