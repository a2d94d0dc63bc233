from pathlib import Path

import numpy as np
import pytest

import netexp_core as ne
from report_records import experiment, results_summary
from trials import Trial


@pytest.mark.parametrize(("villages", "shown"), [(12, True), (120, False)])
def test_the_bootstrap_is_shown_only_with_few_effective_clusters(villages, shown):
    estimates = results_summary(experiment("elsewhere", sizes=[10] * villages))["estimates"]
    assert any("bootstrap" in estimate["method"] for estimate in estimates) == shown


def test_a_paired_village_trial_gets_the_librarys_diagnostics_and_adjustments(tmp_path):
    trial = Trial.in_villages(tmp_path)
    units = [line.split(",") for line in (tmp_path / "units.csv").read_text().splitlines()]
    rows = [[*units[0], "pair"], *([*row, str(int(row[1][1:]) // 2)] for row in units[1:])]
    (tmp_path / "units.csv").write_text("\n".join(map(",".join, rows)))
    trial.edit("seed = 3", 'assigned = "given"\nblocks = "pair"')
    trial.edit('["age", "kind"]', '["age"]')
    table = {name: np.array(values) for name, *values in zip(*rows, strict=True)}
    table |= {name: table[name].astype(float) for name in ("age", "given")}
    table["y"] = table["given"] + np.random.default_rng(0).normal(size=144) + 5 * (table["village"] == "v7")
    trial.write_outcomes(dict(zip(table["id"], table["y"], strict=True)))

    run = trial.do("run")
    fit = ne.regress(table, "y ~ given + age", cluster="village")
    found, expected = run["results"]["clustering"], ne.diagnose(fit, "given")
    assert found["design_effect"] == pytest.approx(expected.design_effect)
    assert found["influential"][0]["label"] == "v7"
    lin, blocked = (row["estimate"] for row in run["results"]["adjustments"])
    assert lin["value"] == pytest.approx(ne.regress(table, "y ~ given * center(age) | pair")["given"].value)
    assert blocked["se"] == pytest.approx(
        ne.blocked_difference(table, "y", "given", block="pair", cluster="village").se
    )
    page = Path(run["report"]).read_text()
    assert all(words in page for words in ("Wild bootstrap", "intraclass correlation", "Most influential", "(Lin)"))
