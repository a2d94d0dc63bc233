import networkx as nx
import numpy as np
import pytest

from netexp_core import InputError, Network
from netexp_core.network import RowCounts


@pytest.mark.parametrize("directed", [False, True])
@pytest.mark.parametrize("weighted", [False, True])
def test_the_adjacency_is_what_a_loop_over_the_rows_gives(directed, weighted):
    rng = np.random.default_rng(0)
    source, target, weight = rng.integers(12, size=200), rng.integers(12, size=200), rng.integers(3, size=200)
    ids = rng.permutation(10).tolist()
    expected = np.zeros((10, 10))
    for a, b, w in zip(source, target, weight if weighted else np.ones(200), strict=True):
        if a in ids and b in ids and a != b:
            expected[ids.index(a), ids.index(b)] += w
    expected = expected if directed else expected + expected.T
    network = Network.from_edges(source, target, ids=ids, weight=weight if weighted else None, directed=directed)
    np.testing.assert_array_equal(network.adjacency.toarray(), expected if weighted else expected > 0)
    np.testing.assert_array_equal(network.degree, (expected > 0).sum(axis=1))
    assert list(network.ids) == [str(i) for i in ids]
    assert list(network.rank) == ids
    assert network.adjacency.has_canonical_format
    assert sum(network.row_counts) == 200


def test_each_row_is_counted_once():
    network = Network.from_edges([1, 2, 3, 1, 2], [2, 1, 3, None, 3], weight=[1, 1, 1, 1, 0])
    assert network.row_counts == RowCounts(used=1, merged=1, loops=1, outside=1, zero_weight=1)


def test_row_order_does_not_change_a_weight_in_its_last_bit():
    weight = np.random.default_rng(1).random(50)
    forward, backward = (Network.from_edges([1] * 50, [2] * 50, weight=w).adjacency for w in (weight, weight[::-1]))
    assert (forward != backward).nnz == 0


def test_a_pair_tied_in_two_layers_counts_once():
    network = Network.from_edges(["a", "b", "b"], ["b", "a", "c"], layer=["kin", "work", "work"])
    assert (network.edges, network.layer("kin").edges, network.layer("work").edges) == (2, 1, 2)
    with pytest.raises(InputError, match="Did you mean 'work'"):
        network.layer("works")


def test_networkx_and_scipy_agree():
    graph = nx.karate_club_graph()
    graph.add_edge(0, 0)
    graph.add_node(34)
    ours, theirs = Network.from_networkx(graph), Network.from_scipy(nx.to_scipy_sparse_array(graph))
    assert (ours.units, ours.edges, ours.weighted, ours.directed) == (35, 78, True, False)
    assert list(ours.ids) == list(theirs.ids)
    assert (ours.adjacency != theirs.adjacency).nnz == 0


def test_an_asymmetric_matrix_is_directed():
    network = Network.from_scipy(np.array([[0, 1], [0, 0]]))
    assert (network.directed, network.weighted, list(network.degree)) == (True, False, [1, 0])


@pytest.mark.parametrize(
    ("keywords", "message"),
    [
        ({"weight": [1]}, "`weight` has 1"),
        ({"weight": [1, -1]}, "negative"),
        ({"weight": [1, "x"]}, "must be numbers"),
        ({"layer": ["kin", ""]}, "blank layer"),
        ({"ids": [1, 2, "2.0"]}, "more than once: '2'"),
        ({"ids": [1, 2, None]}, "blank"),
        ({"ids": ["a", "b"]}, "No tie joins"),
    ],
)
def test_refusals(keywords, message):
    with pytest.raises(InputError, match=message):
        Network.from_edges([1, 2], [2, 3], **keywords)
