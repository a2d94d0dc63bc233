import numpy as np
import pytest
import scipy.sparse as sp

import netexp_core as ne
from netexp_core.influence.barriers import draw_groups
from netexp_core.simulation.graphs import social_network
from panels import panel, rejections, ring


@pytest.fixture(scope="module")
def network():
    return ring(2100)


@pytest.fixture(scope="module")
def waves(network):
    return panel(network, 0.4, np.random.default_rng(0))


@pytest.mark.parametrize("directed", [False, True])
def test_groups_do_not_overlap_and_no_other_fits(directed):
    rng = np.random.default_rng(1)
    network = ne.Network.from_edges(*rng.integers(500, size=(2, 900)), directed=directed)
    eligible = rng.random(network.units) < 0.8
    egos = draw_groups(network, eligible)
    groups = network.adjacency.toarray() | np.eye(network.units, dtype=bool)
    assert eligible[egos].all()
    assert groups[egos].sum(axis=0).max() == 1
    assert (groups[eligible] & groups[egos].any(axis=0)).any(axis=1).all()


def test_a_hub_tied_to_everyone_blocks_no_group():
    units = 100_000
    ends = np.r_[np.arange(0, units, 2), np.arange(units)], np.r_[np.arange(1, units, 2), np.full(units, units)]
    network = ne.Network.from_positions(np.arange(units + 1), *ends)
    found = ne.barrier_estimate(network, panel(network, 0.4, np.random.default_rng(0), shared=False))
    assert found.groups == units // 2
    assert abs(found.effect.value - 0.4) < 3 * found.effect.se < 0.03


def test_the_seed_matters_and_row_order_does_not(network, waves):
    order = np.random.default_rng(2).permutation(network.units)
    shuffled = ne.Network.from_edges(*sp.triu(network.adjacency).coords, ids=order)
    found, again = ne.barrier_estimate(network, waves), ne.barrier_estimate(shuffled, [wave[order] for wave in waves])
    assert (order[again.egos] == found.egos).all()
    assert again.effect.value == pytest.approx(found.effect.value)
    assert set(ne.barrier_estimate(network, waves, seed=1).egos) != set(found.egos)


@pytest.mark.parametrize("binary", [False, True])
def test_it_is_an_ordinary_regression_on_the_egos(binary):
    sm = pytest.importorskip("statsmodels.api")
    rng = np.random.default_rng(3)
    network = ne.Network.from_edges(*rng.integers(900, size=(2, 1800)), weight=rng.random(1800), directed=True)
    first, second, last = panel(network, 0.4, rng, binary=binary)
    table = {"id": network.ids, "a": first, "b": second, "c": last, "age": rng.normal(size=network.units)}
    found = ne.barrier_estimate(network, ["a", "b", "c"], covariates=table, id="id")
    ties = network.adjacency.toarray()
    mean = ties / np.maximum(ties.sum(axis=1, keepdims=True), 1e-300)
    boundary = mean @ mean @ (first - first.mean())
    x = sm.add_constant(np.column_stack([first, second, mean @ first, boundary, table["age"], mean @ second]))
    rows = last[found.egos], x[found.egos]
    peer = sm.Logit(*rows).fit(disp=0) if binary else sm.OLS(*rows).fit(cov_type="HC3")
    assert found.effect.value == pytest.approx(peer.params[-1], rel=1e-6)
    assert found.effect.se == pytest.approx(peer.bse[-1], rel=0.1 if binary else 1e-6)
    assert ("log odds" in found.effect.estimand) == binary


@pytest.mark.parametrize("binary", [False, True])
def test_it_holds_its_size_where_the_whole_network_does_not(network, binary):
    barrier, whole = rejections(network, 0.0, 300, binary=binary)
    assert 0.02 < barrier < 0.08
    assert whole > 0.1


@pytest.mark.parametrize(("binary", "effect"), [(False, 0.5), (True, 1.5)])
def test_it_has_power(binary, effect):
    assert rejections(ring(7000), effect, 30, binary=binary)[0] > 0.7


def test_egos_have_every_wave(network, waves):
    gaps = np.random.default_rng(4).random((3, network.units)) < 0.1
    found = ne.barrier_estimate(network, list(np.where(gaps, np.nan, waves)))
    assert not gaps[:, found.egos].any()
    assert found.effect.low < 0.4 < found.effect.high


def test_separated_outcomes_give_no_confidence(network, waves):
    found = ne.barrier_estimate(network, [*waves[:2], network.neighbours.mean(waves[1]) > 0])
    assert found.effect.p_value > 0.5


def test_refusals(network, waves):
    first, second, last = waves
    noise = {str(i): np.random.default_rng(i).normal(size=network.units) for i in range(60)}
    for given, options, message in [
        ([first, second], {}, "three outcomes"),
        (["frist", second, last], {"covariates": {"first": first}}, "Did you mean 'first'"),
        (waves, {"family": "poisson"}, "`family`"),
        (waves, {"family": "logistic"}, "between 0 and 1"),
        (waves, {"seed": -1}, "`seed`"),
        (waves, {"covariates": noise}, "fewer covariates"),
        ([first, second, last * np.nan], {}, "Only 0 groups"),
        ([first, second, last > 4], {}, "rarer outcome"),
        ([first, first, last], {}, "no effect of its own"),
        ([first, second, second], {}, "no noise"),
    ]:
        with pytest.raises(ne.NetexpError, match=message):
            ne.barrier_estimate(network, given, **options)


@pytest.mark.slow
@pytest.mark.parametrize("binary", [False, True])
@pytest.mark.parametrize("kind", ["ring", "social"])
def test_size_and_power_as_documented(kind, binary):
    network = ring(7000) if kind == "ring" else social_network(7000, degree=8)
    size = rejections(network, 0.0, 1000, binary=binary)
    power = rejections(network, 1.0 if binary else 0.3, 200, binary=binary)
    homophily = rejections(network, 0.0, 200, binary=binary, shared=False, trait=1.0)
    print(kind, binary, len(draw_groups(network, network.degree > 0)), size, power, homophily)
    assert 0.03 < size[0] < 0.07 < size[1]
    assert power[0] > 0.5
    assert homophily[0] > 0.1  # barriers do not hold their size against a lasting shared trait
