import networkx as nx
import numpy as np
import pytest

import netexp_core as ne
from clustering_cases import dense_objective, random_network
from netexp_core.clustering.solve import METHODS

WAYS = [{"method": method} for method in METHODS] + [{"method": "sdp", "form": "trace"}]
each_way = pytest.mark.parametrize("way", WAYS, ids=lambda way: "-".join(way.values()))


@each_way
def test_separate_cliques_are_found(way):
    network = ne.Network.from_networkx(nx.caveman_graph(4, 5))
    found = ne.cluster(network, 0.2, **way)
    assert (found.clusters, found.bias, found.variance) == (4, 0, 0.25)


@each_way
def test_scored_exactly_and_independent_of_row_order(way):
    rng = np.random.default_rng(0)
    (source, target), weight, rows = rng.integers(22, size=(2, 50)), rng.lognormal(size=50), rng.permutation(50)
    ids = rng.permutation(25)
    one = ne.Network.from_edges(source, target, ids=np.arange(25), weight=weight, directed=True)
    other = ne.Network.from_edges(source[rows], target[rows], ids=ids, weight=weight[rows], directed=True)
    found = ne.cluster(one, 2, seed=3, **way)
    assert found.objective == pytest.approx(dense_objective(one, found.labels, 2))
    assert (ne.cluster(other, 2, seed=3, **way).labels == found.labels[ids]).all()


@each_way
@pytest.mark.parametrize("units", [1, 4])
def test_isolated_units_stand_alone(way, units):
    assert ne.cluster(ne.Network.without_ties(range(units)), 1, **way).clusters == units


def test_polish_improves_the_rounding():
    network = random_network(np.random.default_rng(1), 40, 120)
    assert ne.cluster(network, 3, method="sdp", polish=True).objective < ne.cluster(network, 3, method="sdp").objective


def test_three_net_on_a_ring_has_runs_of_three_to_five():
    sizes = np.bincount(ne.cluster(ne.Network.from_networkx(nx.cycle_graph(200)), 1, method="3-net").labels)
    assert set(sizes) == {3, 4, 5}


def test_the_search_takes_limits():
    network = ne.Network.from_networkx(nx.path_graph(30))
    assert np.bincount(ne.cluster(network, 0.1, largest_cluster=4).labels).max() <= 4
    assert ne.cluster(network, 0.1, fewest_clusters=12).clusters >= 12
    labels = ne.cluster(network, 1000, together=np.arange(30) % 15).labels
    assert (labels[:15] == labels[15:]).all()


@pytest.mark.parametrize("method", METHODS)
def test_too_large_a_network_is_refused(method):
    with pytest.raises(ne.InputError, match=r'at most .* method="search"'):
        ne.cluster(ne.Network.without_ties(np.arange(METHODS[method].most_units + 1)), 1, method=method)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"method": "louvian"}, "Did you mean 'louvain'"),
        ({"form": "trace"}, "`form` belongs"),
        ({"method": "sdp", "form": "cubed"}, "`form` cannot"),
        ({"method": "sdp", "largest_cluster": 2}, "`largest_cluster`"),
        ({"method": "louvain", "fewest_clusters": 2}, "`fewest_clusters`"),
        ({"method": "3-net", "together": [0, 0]}, "`together`"),
        ({"method": "spectral", "start": [0, 0]}, "`start`"),
        ({"method": "spectral", "seed": -1}, "`seed`"),
    ],
)
def test_bad_arguments_are_refused(arguments, message):
    with pytest.raises(ne.InputError, match=message):
        ne.cluster(ne.Network.from_edges([0], [1]), 1, **arguments)
