"""Policies and observational data, from the spec to the report."""

from pathlib import Path

import numpy as np
import pytest
from scipy.special import expit

from netexp_core.simulation.graphs import social_network
from trials import Trial, write_csv

POLICIES = """
[policies."a <b>third</b>"]
share = 0.35
[policies.likely]
chance = "p"
[policies.older]
covariate = "age"
at_least = 0.5
[policies.central]
best_connected = 0.3
centrality = "pagerank"
[policies.rewired]
move_ties = 0.1
most_ties = 6
[policies.nobody]
covariate = "kind"
equals = "c"
"""


def observational(folder):
    """Older units take the treatment more often, and spend more anyway."""
    trial, rng, network = Trial.in_villages(folder), np.random.default_rng(0), social_network(2500, degree=3)
    age = rng.normal(size=network.units)
    took = (rng.random(network.units) < expit(0.7 * age)).astype(int)
    rows = zip(network.ids, age, np.resize(["a", "b"], network.units), rng.random(network.units), took, strict=True)
    write_csv(folder / "units.csv", ["id", "age", "kind", "p", "took"], rows)
    write_csv(folder / "edges.csv", ["source", "target"], zip(*network.adjacency.nonzero(), strict=True))
    spend = 10 + 2 * age + took + network.neighbours.mean(took) + rng.normal(size=network.units)
    trial.write_outcomes(dict(zip(network.ids, spend, strict=True)))
    trial.edit('spillover = 1.5\nclusters = "village"', 'assigned = "took"\nobservational = true')
    trial.edit('"kind"]', '"kind", "p"]')
    trial.spec.write_text(trial.spec.read_text() + POLICIES)
    return trial, 1 + network.neighbours.connected.mean()


def test_an_observational_report_rests_on_the_doubly_robust_estimate_and_says_so(tmp_path):
    trial, effect = observational(tmp_path)
    run = trial.do("run")
    (launch,), results = run["estimates"], run["results"]
    assert "network TMLE, estimated densities" in launch["method"]
    assert launch["low"] < effect < launch["high"] < effect + 1
    assert not {"randomisation", "spillover", "clustering", "adjustments"} & set(results["sections"])
    third, likely, older, central, rewired, nobody = results["policies"]["declared"]
    assert third["contrast"]["low"] < 0.35 * effect < third["contrast"]["high"]
    assert [item["treated"] for item in (likely, older, central)] == pytest.approx([0.5, 0.31, 0.3], abs=0.02)
    assert rewired["mean"]["low"] < results["policies"]["observed_mean"] < rewired["mean"]["high"]
    assert "No unit has the value 'c'" in nobody["refused"]
    page = Path(run["report"]).read_text()
    assert all(words in page for words in ("These data are observational", "Nothing unrecorded", "rollout curve"))
    assert "<b>third" not in page
    for text in (page, Path(run["design_report"]).read_text()):
        assert not any(words in text for words in ("drawn at random", "shuffled", "Randomised elsewhere"))


def test_a_policy_added_after_the_lock_uses_the_exact_design(tmp_path):
    trial = Trial.in_villages(tmp_path)
    trial.write_outcomes(trial.respond(effect=2.0))
    assert "policies" not in trial.do("run")["results"]
    trial.edit(
        "[outcomes]", "[policies.half]\nshare = 0.5\nby_cluster = true\n[policies.mixed]\nshare = 0.5\n[outcomes]"
    )
    half, mixed = trial.do("run")["results"]["policies"]["declared"]
    assert "exact densities" in half["mean"]["method"]
    assert half["contrast"]["low"] < 1 < half["contrast"]["high"] < 1.5
    assert (half["support"]["extrapolated"], mixed["support"]["extrapolated"]) == (False, True)


@pytest.mark.parametrize(
    ("old", "new", "words"),
    [
        ("seed = 3", "observational = true", "needs `assigned`"),
        ("seed = 3", "[policies.p]\nshare = 35", "policies.p.share"),
        ("seed = 3", "[policies.p]\nshares = 0.3", "Did you mean 'share'"),
        ("seed = 3", "[policies.p]", "changes nothing"),
        ("seed = 3", "[policies.p]\nshare = 0.3\nbest_connected = 0.3", "Keep one"),
        ("seed = 3", '[policies.p]\ncovariate = "age"', "a condition"),
        ("seed = 3", '[policies.p]\ncovariate = "aeg"\nbelow = 3', "Did you mean 'age'"),
        ('clusters = "village"', 'assigned = "village"\ncontrol = "v0"\nobservational = true', "two arms"),
    ],
)
def test_a_bad_declaration_is_refused(tmp_path, old, new, words):
    trial = Trial.in_villages(tmp_path)
    trial.edit(old, new)
    assert words in trial.refusal("design")
