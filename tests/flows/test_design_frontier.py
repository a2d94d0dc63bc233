"""From a spec with constraints and a range, through the store, to the report's frontier."""

import numpy as np
import pytest

import netexp_core as ne
from netexp_flows.steps.design import make_design
from netexp_flows.summaries import summarise_design
from netexp_registry.population import read_population
from netexp_registry.spec import Spec
from netexp_registry.store.basis import Basis
from netexp_registry.store.designs import load_design, save_design
from netexp_templates.pages import render_design
from report_records import experiment, record, villages


@pytest.mark.parametrize(("spillover", "method"), [([0.5, 1.5], "cluster"), (0.01, "bernoulli")])
def test_constraints_frontier_and_bound_reach_the_page(tmp_path, spillover, method):
    network = villages([8] * 30, np.random.default_rng(0))[0]
    edges, units = tmp_path / "edges.csv", tmp_path / "units.csv"
    edges.write_text("source,target\n" + "".join(f"{i},{j}\n" for i, j in np.transpose(network.adjacency.nonzero())))
    units.write_text("id,home\n" + "".join(f"{unit},{unit // 2 if unit < 40 else ''}\n" for unit in range(240)))
    settings = {"spillover": spillover, "together": "home", "largest_cluster": 10, "fewest_clusters": 12}
    spec = Spec.model_validate(
        {"name": "homes", "network": {"edges": edges}, "units": {"table": units, "id": "id"}, "design": settings}
    )
    population = read_population(spec)
    made = make_design(spec, population, seed=0)
    save_design(tmp_path / "draft", made, population, Basis(settings={}, analysis={}, seed=0, inputs=[], versions={}))
    stored = load_design(tmp_path / "draft")
    design, choice = stored.design, stored.design.choice
    assert choice == made.choice
    assert (design.clusters[:40:2] == design.clusters[1:40:2]).all()
    assert design.coins.sizes.max() <= 10
    assert 0 < choice.lower_bound <= ne.cluster(network, choice.xi).objective

    summary = summarise_design(design, stored.population, spec)
    assert (summary["grouped"], summary["rule"]["method"]) == (220, method)
    assert summary["frontier"]["marks"]["chosen"]["share"] == pytest.approx(design.cut_share)
    assert 0 <= summary["frontier"]["most_gain"] - (1 - choice.lower_bound / choice.objective) < 0.01
    page = render_design(record(experiment()) | {"design": summary})
    assert 'id="certificate"' in page
    assert ("<h1>Randomise group by group" in page) == (method == "bernoulli")
    assert ("Above that it would prefer" in page) == (method == "bernoulli")


def test_own_clusters_are_marked_and_no_certificate_is_claimed_without_a_bound():
    shown = record(experiment("cluster"))
    marks = shown["design"]["frontier"]["marks"]
    assert marks["own"] == pytest.approx(marks["chosen"])
    page = render_design(shown)
    assert "Your clusters" in page
    assert 'id="certificate"' not in page
