import numpy as np
import pytest
from scipy.spatial.distance import pdist

import netexp_core as ne
from netexp_flows.summaries import picture as drawing
from netexp_flows.summaries.picture import picture
from report_records import villages


def design_of(sizes, clustered=True):
    network, village = villages(sizes, np.random.default_rng(0))
    groups = village if clustered else np.arange(network.units)
    return ne.declare_assignment(network, groups % 2, clusters=village if clustered else None).design


def overlap(discs):
    discs = np.array(discs)
    one, other = np.triu_indices(len(discs), 1)
    return (discs[one, 2] + discs[other, 2] - pdist(discs[:, :2])).max()


def test_a_small_network_shows_every_unit_in_its_cluster_and_every_tie():
    design = design_of([200, 30, 12, 12, 5, 2])
    drawn = picture(design)
    discs = np.array(drawn["discs"])[design.clusters]
    assert (np.linalg.norm(drawn["units"] - discs[:, :2], axis=1) < discs[:, 2]).all()
    assert overlap(drawn["discs"]) < 0
    one, other = design.network.adjacency.nonzero()
    assert len(drawn["cut"]) == (design.clusters[one] != design.clusters[other]).sum() / 2
    assert len(drawn["ties"]) + len(drawn["cut"]) == design.network.edges
    assert drawn == picture(design)


@pytest.mark.parametrize(("budget", "tolerance"), [(10**6, 1e-9), (20_000, 0.15)])
def test_a_large_network_shows_its_largest_clusters(monkeypatch, budget, tolerance):
    monkeypatch.setattr(drawing, "TIES_READ", budget)
    design = design_of(np.arange(100, 0, -1))
    drawn = picture(design)
    assert [cluster["units"] for cluster in drawn["clusters"]] == list(range(100, 40, -1))
    assert drawn["sampled"] == (budget < 10**6)
    assert overlap([cluster["disc"] for cluster in drawn["clusters"]]) < 0
    inside = [1 - design.cut_shares[design.clusters == label].mean() for label in range(60)]
    assert [cluster["inside"] for cluster in drawn["clusters"]] == pytest.approx(inside, abs=tolerance)


def test_a_large_network_without_clusters_shows_a_patch():
    drawn = picture(design_of([20] * 50, clustered=False))
    assert len({tuple(place) for place in drawn["units"]}) == 250
    assert len(drawn["ties"]) >= 249
