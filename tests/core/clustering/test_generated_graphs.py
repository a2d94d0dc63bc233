import numpy as np
import pytest

import netexp_core as ne
from netexp_core.simulation.graphs import social_network


def test_the_seed_fixes_the_network():
    first, again, other = (social_network(500, seed=seed).adjacency for seed in (1, 1, 2))
    assert (first != again).nnz == 0 < (first != other).nnz


def test_degrees_are_heavy_tailed_around_the_mean_asked_for():
    degree = social_network(10_000, degree=12).degree
    assert 10 < degree.mean() <= 12
    assert degree.max() > 15 * np.median(degree)


def test_mixing_sets_how_much_the_best_clusters_cut():
    biases = [ne.cluster(social_network(3_000, mixing=mixing), xi=1).bias for mixing in (0.05, 0.3, 1)]
    assert (np.diff(biases) > 0.1).all()


@pytest.mark.parametrize("units", [1, 2, 16])
def test_the_smallest_networks(units):
    assert social_network(units).units == units


@pytest.mark.parametrize("options", [{"units": 0}, {"units": 9, "degree": -1}, {"units": 9, "mixing": 2}])
def test_bad_input_is_refused(options):
    with pytest.raises(ne.InputError):
        social_network(**options)
