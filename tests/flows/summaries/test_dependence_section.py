import json

import numpy as np
import pydantic
import pytest

from netexp_flows.summaries.dependence import dependence
from netexp_flows.summaries.readout import Readout
from netexp_registry.population import Population
from netexp_registry.spec import Spec
from netexp_templates.pages import render_results
from panels import panel
from report_records import experiment, record

WAVES = ["y_t0", "<b>y_t1"]


def section(case):
    return dependence(Readout(case.assignment, case.population, case.outcomes, case.spec))


def with_waves(**options):
    case = experiment(metrics=["spend"], **options)
    network = case.population.network
    *earlier, last = panel(network, 0.5, np.random.default_rng(0))
    case.population = Population(network, dict(zip(WAVES, earlier, strict=True)), {}, ())
    case.outcomes = {"spend": last + case.assignment.treated}
    units = case.spec.units.model_copy(update={"covariates": tuple(WAVES)})
    analysis = case.spec.analysis.model_copy(update={"waves": tuple(WAVES)})
    case.spec = case.spec.model_copy(update={"units": units, "analysis": analysis})
    return case


def test_the_section_needs_ties():
    assert section(experiment("no ties")) == {}


def test_treatment_and_spillover_are_not_mistaken_for_dependence():
    found = section(experiment())["dependence"]
    assert found["moran"]["p_value"] > 0.05
    assert found["effective"]["value"] > 0.8 * found["effective"]["units"]
    assert "barrier" not in found


def test_waves_add_the_peer_effect():
    written = record(with_waves())
    found, page = json.loads(json.dumps(written["results"]["dependence"])), render_results(written)
    assert found["moran"]["p_value"] == 0.001
    assert found["effective"]["value"] < 0.5 * found["effective"]["units"]
    assert found["barrier"]["low"] < 0.5 < found["barrier"]["high"]
    assert f"{found['barrier']['groups']} groups" in page
    assert "more alike" in page
    assert "<b>y_t1" not in page


def test_too_few_groups_are_reported_and_do_not_sink_the_run():
    assert "groups that do not overlap have all three waves" in render_results(record(with_waves(sizes=[8] * 16)))


@pytest.mark.parametrize("waves", [["a"], ["a", "a"], ["a", "b", "c"], ["a", "absent"], ["a", "c"]])
def test_waves_are_two_numeric_covariates(waves):
    spec = {
        "name": "invites",
        "network": {"edges": "edges.csv"},
        "units": {"table": "users.csv", "id": "id", "covariates": ["a", "b", "c"], "categorical": ["c"]},
        "design": {"spillover": 0.1},
    }
    assert Spec.model_validate(spec | {"analysis": {"waves": ["a", "b"]}}).analysis.waves == ("a", "b")
    with pytest.raises(pydantic.ValidationError, match=r"analysis\.waves"):
        Spec.model_validate(spec | {"analysis": {"waves": waves}})
