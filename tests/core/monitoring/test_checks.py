import numpy as np
import pytest
from scipy import stats

import netexp_core as ne
from every_design import COLUMNS, SETTINGS, make
from worlds import repeat

UNITS = ne.Network.without_ties(range(4000))


def test_the_sample_ratio_holds_its_level_on_uneven_clusters_where_a_test_over_units_fails():
    rng = np.random.default_rng(0)
    cluster = np.repeat(np.arange(200), np.ceil(rng.lognormal(2.5, 1.2, 200)).astype(int))
    units, ours, naive = ne.Network.without_ties(range(len(cluster))), [], []
    for _ in range(1000):
        assignment = ne.declare_assignment(units, rng.permutation(200)[cluster] % 2, clusters=cluster)
        ours.append(ne.sample_ratio(assignment).p_value)
        naive.append(2 * stats.norm.sf(abs(assignment.treated.mean() - 0.5) * 2 * np.sqrt(len(cluster))))
    print(f"false alarms at 5%: {np.less(ours, 0.05).mean():.1%}, over units {np.less(naive, 0.05).mean():.1%}")
    assert 0.03 < np.less(ours, 0.05).mean() < 0.064  # two simulation errors above 5%
    assert np.less(naive, 0.05).mean() > 0.5


@pytest.mark.parametrize("name", SETTINGS)
def test_no_design_fails_its_own_checks(name):
    observed = COLUMNS["age"] < 1

    def passes(assignment):
        checks = [ne.sample_ratio(assignment, observed), ne.differential_attrition(assignment, observed)]
        return all(check.passed for check in [*checks, ne.covariate_balance(assignment, {"age": COLUMNS["age"]})])

    assert sum(repeat(make(name), passes, 20)) >= 19


def test_each_check_catches_its_fault():
    rng = np.random.default_rng(0)
    treated = rng.random(4000) < 0.45
    assignment = ne.declare_assignment(UNITS, treated)
    assert ne.sample_ratio(assignment).passed
    assert not ne.sample_ratio(assignment, intended={"False": 0.5, "True": 0.5}).passed
    assert not ne.sample_ratio(ne.declare_assignment(UNITS, treated, probability=np.full(4000, 0.5))).passed
    assert not ne.differential_attrition(assignment, rng.random(4000) > 0.05 + 0.05 * treated).passed
    check = ne.covariate_balance(assignment, {"age": rng.normal(size=4000), "after": rng.normal(0.2 * treated)})
    assert (check.passed, "'after'" in check.finding) == (False, True)


def test_regions_of_a_few_clusters_do_not_fail_a_small_arm():
    cluster = np.arange(1500) // 15
    design = ne.choose_design(ne.Network.without_ties(range(1500)), clusters=cluster, arms={"control": 0.9, "t": 0.1})
    regions = {"region": (cluster // 2 % 20).astype(str)}
    assert sum(repeat(design, lambda a: ne.covariate_balance(a, regions).passed, 100)) >= 99
