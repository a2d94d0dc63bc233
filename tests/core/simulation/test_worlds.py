"""Random graphs and interference models, against their definitions."""

from functools import partial

import numpy as np
import pytest

import netexp_core as ne

GRAPHS = [
    partial(ne.erdos_renyi, 2000),
    partial(ne.watts_strogatz, 2000),
    partial(ne.geometric, 2000),
    partial(ne.block_model, [100] * 20),
]


def transitivity(network):
    ties = network.adjacency.astype(float)
    return (ties @ ties * ties).sum() / (network.degree * (network.degree - 1)).sum()


@pytest.mark.parametrize(
    ("make", "closed"), list(zip(GRAPHS, [10 / 2000, 2 / 3 * 0.9**3, 0.59, 0.64 * 8 / 99], strict=True))
)
def test_graphs_are_seeded_and_have_their_degree_and_triangles(make, closed):
    network = make(seed=1)
    assert network.degree.mean() == pytest.approx(10, rel=0.06)
    assert transitivity(network) == pytest.approx(closed, rel=0.05, abs=0.003)
    assert (network.adjacency != make(seed=1).adjacency).nnz == 0
    assert (network.adjacency != make(seed=2).adjacency).nnz > 0


def test_uneven_blocks_have_the_degrees_asked_for():
    sizes = [1500, 400, 99, 1]
    network, block = ne.block_model(sizes, inside=6, outside=3), np.repeat(np.arange(4), sizes)
    source, target = network.adjacency.nonzero()
    assert np.bincount(block[source] == block[target]) / 2000 == pytest.approx([3, 6], rel=0.06)


def test_treatment_interference_adds_each_layers_treated_share():
    network = ne.Network.from_edges([0, 0, 0], [1, 2, 3], layer=["friend", "friend", "work"])
    model = ne.treatment_interference(network, direct=1, peers={"friend": 10, "work": 100}, intercept=5, noise=0)
    assert model.respond([0, 1, 0, 1]).tolist() == [110, 6, 5, 6]
    assert model.launch_effect == 1 + 10 * 3 / 4 + 100 * 2 / 4


def test_outcome_interference_settles_at_the_linear_in_means_solution():
    network, treated = ne.watts_strogatz(30, degree=4), np.arange(30) % 3 == 0
    model = ne.outcome_interference(network, direct=2, peers=0.5, steps=50, intercept=1, noise=0)
    averaging = network.adjacency.toarray() / network.degree[:, None]
    assert model.respond(treated) == pytest.approx(np.linalg.solve(np.eye(30) - 0.5 * averaging, 1 + 2 * treated))
    assert ne.outcome_interference(network, direct=2, peers=0.5).launch_effect == pytest.approx(2 * 1.75)


@pytest.mark.parametrize(
    "make",
    [
        partial(ne.erdos_renyi, 5),
        partial(ne.geometric, 100, degree=-1),
        partial(ne.watts_strogatz, 100, degree=5),
        partial(ne.block_model, []),
    ],
)
def test_impossible_graphs_are_refused(make):
    with pytest.raises(ne.InputError):
        make()
