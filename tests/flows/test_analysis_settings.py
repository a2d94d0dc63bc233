"""The [analysis] section and layers of ties, from the spec to the report."""

from pathlib import Path

import numpy as np
import pytest

from trials import Trial, write_csv


@pytest.fixture
def layered(tmp_path):
    """Kin live in the village, and trading partners anywhere. Only trade carries spillover."""
    trial = Trial.in_villages(tmp_path)
    kin = [(f"h{i}", f"h{i - i % 6 + (i + 1) % 6}", "kin") for i in range(144)]
    partner = np.random.default_rng(0).permutation(144).reshape(-1, 2)
    write_csv(tmp_path / "edges.csv", ["a", "b", "kind"], kin + [(f"h{a}", f"h{b}", "trade") for a, b in partner])
    trial.edit('edges = "edges.csv"', 'edges = "edges.csv"\nlayer = "kind"')
    trial.edit("[outcomes]", '[analysis]\nexposure = "share"\nlayers = ["kin", "trade"]\n\n[outcomes]')
    trial.do("assign")
    treated = {row["unit_id"]: row["arm"] == "treatment" for row in trial.assignment()}
    noise = np.random.default_rng(1).normal(10, 0.1, 144)
    pairs = np.vstack([partner, partner[:, ::-1]])
    trial.write_outcomes({f"h{a}": noise[a] + treated[f"h{a}"] + 2 * treated[f"h{b}"] for a, b in pairs})
    return trial


def test_layers_lift_and_peer_sets_reach_the_report(layered):
    run = layered.do("run")
    launch, results = run["estimates"][0], run["results"]
    assert "by layer" in launch["method"]
    assert launch["value"] == pytest.approx(3, abs=0.1)
    assert results["headline"]["effects"][0]["lift"]["value"] == pytest.approx(0.3, abs=0.02)
    behind = {model["name"]: model["behind"] for model in results["peer_sets"]["models"]}
    assert behind["trade"] < 1 < 100 < behind["kin"]
    page = Path(run["report"]).read_text()
    assert all(words in page for words in ("Direct effect and spillover", "Which ties carry", "lift", "overturn"))
    assert str(layered.folder) not in page


def test_a_setting_changed_after_the_lock_is_used_and_shown_as_a_departure(layered):
    layered.edit('"share"', '"count"')
    run = layered.do("run")
    assert "number of treated neighbours" in run["estimates"][0]["method"]
    assert any('`analysis.exposure` was "share" and is now "count"' in note for note in run["notes"])


def test_layer_weights_change_the_ties_that_are_scored(layered):
    layered.edit('name = "trial"', 'name = "other"')
    even = layered.do("design")["design"]["bias"]
    layered.edit('layer = "kind"', 'layer = "kind"\nlayer_weights = { kin = 1, trade = 8 }')
    assert even < 0.35 < 0.75 < layered.do("design")["design"]["bias"]
    layered.edit("trade = 8", "trades = 8")
    assert "Did you mean 'trade'" in layered.refusal("design")
