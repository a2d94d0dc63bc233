"""The randomisation tests in the results report."""

import pytest

import netexp_core as ne
from netexp_flows.summaries import randomisation as section
from netexp_registry.spec import AnalysisSpec
from netexp_templates.pages import render_results
from report_records import experiment, record, results_summary


def asking(case, redraws):
    case.spec = case.spec.model_copy(update={"analysis": AnalysisSpec(redraws=redraws)})
    return case


def shown(case):
    page = render_results(record(case))
    return " ".join(page.split('<section id="randomisation">')[1].split("</section>")[0].split())


@pytest.mark.parametrize("kind", ["cluster", "bernoulli", "elsewhere"])
def test_the_section_holds_the_librarys_tests_of_the_primary_metric(kind):
    case = experiment(kind)
    given = {"assignment": case.assignment, "outcome": case.outcomes["spend"], "covariates": case.population.covariates}
    assert results_summary(case)["randomisation"] == {
        "metric": "spend",
        "no_effect": ne.no_effect_test(**given).to_dict(),
        "no_spillover": ne.no_spillover_test(**given).to_dict(),
    }
    text = shown(case)
    assert '<td data-label="p-value">0.001</td>' in text
    assert "smallest p-value" in text
    assert ("between clusters" in text) == (kind != "bernoulli")


def test_without_ties_spillover_is_not_mentioned():
    assert "spillover" not in shown(experiment("no ties"))


def test_a_refusal_is_shown_beside_the_other_test():
    case = experiment("elsewhere")
    village, ties = case.assignment.design.clusters, case.population.network.adjacency.tocoo()
    inside = village[ties.row] == village[ties.col]
    network = ne.Network.from_edges(ties.row[inside], ties.col[inside], ids=case.population.network.labels)
    case.assignment = ne.declare_assignment(network, case.assignment.arm, clusters=village)
    text = shown(case)
    assert "No effect at all</th>" in text
    assert "was not tested.</strong> No tie crosses" in text


def test_no_redraws_leaves_the_section_out():
    assert "randomisation" not in results_summary(asking(experiment(), 0))["sections"]


def test_a_large_design_is_redrawn_less_unless_the_spec_gives_a_number(monkeypatch):
    monkeypatch.setattr(section, "MOST_FLIPS", 1000)
    assert results_summary(experiment())["randomisation"]["no_effect"]["draws"] == 199
    assert results_summary(asking(experiment(), 999))["randomisation"]["no_effect"]["draws"] == 999
