"""Each kind of design, from the spec through the lock to the report."""

from pathlib import Path

import pytest

from trials import Trial


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        ('method = "bernoulli"\nbalance = "softblock"', "arms alternate"),
        ('method = "bernoulli"\nbalance = "softblock-tree"', "arms alternate"),
        ('method = "bernoulli"\nbalance = "rerandomise"', "draw is repeated"),
        ('balance = "pairs"', "matched in 12 sets"),
        ('method = "mixed"', "Is there interference"),
    ],
)
def test_a_design_is_stored_and_analysed_as_it_was_drawn(tmp_path, settings, words):
    trial = Trial.in_villages(tmp_path)
    trial.edit("seed = 3", f"seed = 3\n{settings}")
    trial.write_outcomes(trial.respond(effect=50))
    run = trial.do("run")
    assert run["estimates"][0]["value"] == pytest.approx(50, abs=2)
    assert words in Path(run["report"]).read_text()


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        ('method = "mixed"\n[analysis]\nconditions = 1.0', "exposure conditions"),
        ('method = "mixed"\n[analysis]\nexposure = "count"', "own draw and estimator"),
        ('blocks = "village"', "too few units or clusters"),
        ("arms = { control = 0.5, new = 0.4 }", "add up to 0.9"),
    ],
)
def test_an_impossible_design_is_refused_before_the_lock(tmp_path, settings, words):
    trial = Trial.in_villages(tmp_path)
    trial.edit("seed = 3", f"seed = 3\n{settings}")
    assert words in trial.refusal("assign")
    assert not list(trial.home.rglob("lock"))
