"""Real files, unedited, from design to report. The outcomes are simulated, so the true effect is known."""

import json
import re
from pathlib import Path

import numpy as np
import pytest

from netexp_core.simulation.outcomes import simulate_outcomes
from netexp_registry.population import read_population
from netexp_registry.spec import load_spec
from trials import Trial

CAI = """
network.edges = DATA/cai/nominations.csv
units = { table = DATA/cai/households.csv, id = "id", covariates = ["age", "literacy", "ricearea_2010"] }
"""
KARNATAKA = """
network = { edges = DATA/karnataka/ties.csv.gz, source = "src", target = "dst", layer = "layer" }
units = { table = DATA/karnataka/households.csv, id = "hhid", covariates = ["room_no", "latrine"] }
"""
REST = """
design = { spillover = 0.6, outcome_sd = 1.4, seed = 1 }
outcomes = { table = "outcomes/*.csv", id = "id" }
metrics.spend.column = "spend"
"""


@pytest.mark.parametrize(
    ("files", "units", "edges"),
    [
        pytest.param(CAI, 4_902, 14_801, id="cai"),
        pytest.param(KARNATAKA, 14_904, 66_862, id="karnataka"),
        pytest.param("network.edges = DATA/networks/CA-CondMat.txt", 23_133, 93_439, id="condmat"),
        pytest.param(
            "network.edges = DATA/networks/gowalla.txt.gz", 196_591, 950_327, id="gowalla", marks=pytest.mark.slow
        ),
    ],
)
def test_the_true_effect_is_recovered(public_data, tmp_path, files, units, edges):
    trial = Trial(tmp_path)
    files = re.sub(r"DATA/([\w./-]+)", lambda match: json.dumps(str(public_data / match[1])), files)
    trial.spec.write_text(f'name = "trial"\n{files}{REST}')
    design = trial.do("run")["design"]
    assert (design["units"], design["edges"]) == (units, edges)

    network = read_population(load_spec(trial.spec)).network
    arm = {row["unit_id"]: row["arm"] for row in trial.assignment()}
    model = simulate_outcomes(network, direct=0.4, spillover=0.6, seed=1)
    spend = model.respond(np.array([arm[unit] == "treatment" for unit in network.ids]))
    trial.write_outcomes(dict(zip(network.ids, spend.tolist(), strict=True)))
    run = trial.do("run")

    effect = run["estimates"][0]
    assert abs(effect["value"] - model.launch_effect) < 3 * effect["se"]
    assert effect["se"] < 0.15 * model.launch_effect
    assert Path(run["report"]).is_file()
    for account in run["accounts"]:
        assert account["rows"] == account["used"] + account["merged"] + sum(account["left_out"].values())
