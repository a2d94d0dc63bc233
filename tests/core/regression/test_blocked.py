import numpy as np
import pytest
from scipy import stats

import dense_regression as dense
import netexp_core as ne

TABLE = dense.make_table(rows=240, clusters=12)


@pytest.mark.parametrize("cluster", [None, "village"])
def test_blocks_match_a_regression_with_an_effect_for_each(cluster):
    table = TABLE | {"block": TABLE["village"] // 4}
    fit = ne.regress(table, "y ~ 0 + C(block) + C(block):treated", cluster=cluster)
    expected = fit.contrast(dict(zip(fit.names[3:], np.bincount(table["block"]) / 240, strict=True)))
    found = ne.blocked_difference(table, "y", "treated", block="block", cluster=cluster)
    assert (found.value, *found.influence) == pytest.approx((expected.value, *expected.influence))
    assert found.df == (12 if cluster else 240) - 6


def test_pairs_of_rows_give_the_paired_t_test():
    table = {"y": TABLE["y"], "treated": TABLE["row"] % 2 == 1, "pair": TABLE["row"] // 2}
    found, peer = (
        ne.blocked_difference(table, "y", "treated", block="pair"),
        stats.ttest_rel(*TABLE["y"].reshape(-1, 2).T[::-1]),
    )
    assert (found.p_value, found.low, found.high) == pytest.approx((peer.pvalue, *peer.confidence_interval()))


@pytest.mark.parametrize(
    ("treated", "block", "message"),
    [
        ("year", "district", "0 and 1"),
        ("treated", "year", "span two blocks"),
        ("treated", "village", "only one arm"),
        ("one", "same", "single cluster"),
    ],
)
def test_refusals(treated, block, message):
    table = TABLE | {"one": TABLE["village"] == 0, "same": np.zeros(240)}
    with pytest.raises(ne.NetexpError, match=message):
        ne.blocked_difference(table, "y", treated, block=block, cluster="village")
