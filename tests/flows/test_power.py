"""`netexp power`, and the detectable effect in the design report."""

from pathlib import Path

import pytest

import netexp_core as ne
from netexp_registry.home import Experiment
from netexp_registry.store.designs import load_design
from trials import netexp


def with_power(trial, section):
    trial.edit("[outcomes]", f"[power]\n{section}\n\n[outcomes]")


def test_both_designs_are_simulated_and_nothing_is_locked(trial):
    run = trial.do("power", "--effect", 2, "--draws", 10)
    experiment, rows = Experiment(trial.home, "trial"), run["power"]["rows"]
    assert [(row["method"], row["in_use"], row["spillover"]) for row in rows] == [
        (method, method == "cluster", size) for method in ("cluster", "bernoulli") for size in (0, 1, 2)
    ]
    design = load_design(experiment.draft).design
    assert rows[1]["rmse"] == ne.power(design, 2, 10, run["seed"], spillover=1).rmse
    assert run["design"]["detectable"]["effect"] == ne.detectable_effect(design)
    assert not experiment.lock.exists()
    assert trial.do("show", run["run_id"]) == run
    assert Path(run["report"]).read_text().count('data-label="Coverage"') == len(rows)
    printed = netexp("show", run["run_id"], "--home", trial.home).out
    assert f"{rows[0]['power']:.1%} ({rows[0]['power_se']:.1%})" in printed


def test_the_section_names_the_baseline_and_may_change_after_the_lock(trial):
    trial.do("assign")
    before = trial.assignment()
    with_power(trial, 'baseline = "age"\neffect = 5\nspillovers = [1]')
    power = trial.do("power", "--draws", 10)["power"]
    assert (power["effect"], [row["spillover"] for row in power["rows"]]) == (5, [1, 1])
    assert power["outcome_sd"] == pytest.approx(50 / 12**0.5, rel=0.1)
    assert trial.do("power", "--draws", 10, "--effect", 0)["power"]["effect"] == 0
    assert trial.assignment() == before


def test_the_default_effect_is_the_one_that_the_design_report_shows(trial):
    with_power(trial, "spillovers = [0]")
    designed = trial.do("design")
    page = Path(designed["report"]).read_text()
    assert 'id="detectable"' in page
    assert 'data-label="Coverage"' not in page
    effect = trial.do("power", "--draws", 10)["power"]["effect"]
    assert effect == pytest.approx(designed["design"]["detectable"]["effect"], rel=0.05)


@pytest.mark.parametrize(
    ("section", "options", "message"),
    [
        ('baseline = "spend"', (), "`units.covariates`"),
        ('baseline = "kind"', (), "must hold numbers"),
        ('shape = "liner"', (), "Did you mean 'linear'"),
        ('arm = "control"', (), "must name a treatment arm"),
        ("", ("--draws", 0), "`draws` is 0"),
        ("", ("--effect", "nan"), "finite"),
    ],
)
def test_bad_settings_are_refused(trial, section, options, message):
    with_power(trial, section)
    assert message in trial.refusal("power", *options)
