import numpy as np
import pytest

import netexp_core as ne
from clustering_cases import dense_objective, random_network


def test_a_path_cut_in_the_middle_by_hand():
    network = ne.Network.from_edges([1, 2, 3], [2, 3, 4], ids=[1, 2, 3, 4, 5])
    scored = ne.score_clusters(network, ["b", "b", "a", "a", "a"], xi=2)
    assert scored.bias == pytest.approx((0.5 + 0.5) / 5)
    assert scored.variance == pytest.approx((4 + 9) / 25)
    assert scored.objective == pytest.approx(0.04 + 2 * 0.52)
    assert scored.clusters == 2


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("directed", [False, True])
def test_the_score_matches_its_definition(weighted, directed):
    rng = np.random.default_rng(0)
    network = random_network(rng, 60, 90, weighted=weighted, directed=directed)
    labels = rng.integers(7, size=60)
    assert ne.score_clusters(network, labels, 3.0).objective == pytest.approx(
        dense_objective(network, labels, 3.0), rel=1e-13
    )


def test_labels_are_numbered_by_first_appearance_among_the_sorted_ids():
    scored = ne.score_clusters(ne.Network.without_ties([30, 4, 200]), ["a", "z", "a"], xi=1)
    assert scored.labels.tolist() == [1, 0, 1]
    assert scored.labels.dtype == np.int32


@pytest.mark.parametrize("scale", [1e308, 5e-324])
def test_extreme_weights_neither_overflow_nor_vanish(scale):
    network = ne.Network.from_edges([0, 0], [1, 2], weight=[scale, scale])
    assert ne.score_clusters(network, [0, 0, 1], 1).bias == pytest.approx(1.5 / 3)


@pytest.mark.parametrize(
    ("labels", "xi", "message"),
    [
        (["a", "", None], 1, "2 units have a blank cluster"),
        ([1, 2], 1, "2 cluster labels for 3 units"),
        *[([1, 2, 3], xi, "`xi`") for xi in (-1, np.nan, np.inf, None, "high")],
    ],
)
def test_bad_input_is_refused(labels, xi, message):
    with pytest.raises(ne.InputError, match=message):
        ne.score_clusters(ne.Network.without_ties([1, 2, 3]), labels, xi)
