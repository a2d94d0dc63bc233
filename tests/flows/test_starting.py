"""`init`, `check` and `schema`."""

import json
import re
import tomllib
from pathlib import Path

import jsonschema
import pytest

from netexp_registry.spec import load_spec
from trials import netexp, write_csv

ROOT = Path(__file__).parents[2]
USERS = range(60)


def initialised(folder, *options):
    result = netexp("init", folder, *options)
    assert result.code == 0, result.err
    checked = netexp("check", folder / "experiment.toml")
    assert checked.code == 0, checked.err
    return load_spec(folder / "experiment.toml")


def test_init_tells_the_files_apart_by_what_they_hold(tmp_path):
    write_csv(tmp_path / "a.csv", ["p", "q"], [(i, (i + step) % 60) for i in USERS for step in (1, 2)])
    write_csv(
        tmp_path / "b.csv", ["age", "who", "spendBefore", "spend"], [(20 + i % 9, i, i / 7, i / 3) for i in USERS]
    )
    for day in (1, 2):
        rows = [(100 * day + i, i % 20, f"2025-03-0{day} 10:{i:02}", i + 0.5) for i in USERS]
        write_csv(tmp_path / "log" / f"day{day}.csv", ["event_id", "buyer", "when", "amount"], rows)
    spec = initialised(tmp_path)
    assert (spec.network.edges.name, spec.network.source) == ("a.csv", "p")
    assert (spec.units.id, spec.units.covariates) == ("who", ("age", "spendBefore"))
    outcomes = spec.outcomes
    assert outcomes.table == tmp_path / "log" / "day*.csv"
    assert (outcomes.id, outcomes.time, outcomes.key) == ("buyer", "when", "event_id")
    assert list(spec.metrics) == ["amount", "events"]
    settings = [line for line in (tmp_path / "experiment.toml").read_text().splitlines() if re.match(r"\w+ = ", line)]
    assert [line for line in settings if "# GUESS" not in line] == ['name = "experiment"']


def test_init_sees_a_finished_cluster_trial_and_keeps_arms_and_outcomes_from_the_covariates(tmp_path):
    header = ["id", "site", "age_group", "score_before", "score", "score_after_age", "region"]
    rows = [(i, f"s{i // 6}", i % 3, i % 7, i % 11, i % 5, ["control", "new"][i // 6 % 2]) for i in USERS]
    write_csv(tmp_path / "data.csv", header, rows)
    spec = initialised(tmp_path)
    assert (spec.design.assigned, spec.design.clusters) == ("region", "site")
    assert spec.units.covariates == ("age_group", "score_before")
    assert list(spec.metrics) == ["score", "score_after_age"]


def test_init_keeps_names_as_text(tmp_path):
    names = ['the "id"', "pre \\n\x7f\x1b 😀", "a.b] = 1 # '''"]
    units, outcomes = tmp_path / 'a "b"\\.csv', tmp_path / "o [1].csv"
    write_csv(units, names[:2], [(i, i % 5) for i in USERS])
    write_csv(outcomes, [names[0], names[2]], [(i, i % 7) for i in USERS])
    (tmp_path / "ties.txt").write_text("".join(f"{i} {(i + 1) % 60}\n" for i in USERS))
    spec = initialised(tmp_path, "--units", units, "--outcomes", outcomes, "--edges", tmp_path / "ties.txt")
    assert (spec.units.table, spec.units.id, spec.units.covariates) == (units, names[0], (names[1],))
    assert (spec.outcomes.table, list(spec.metrics), spec.network.source) == (outcomes, [names[2]], None)


def test_init_finds_a_matrix(tmp_path):
    write_csv(tmp_path / "m.csv", ["", *USERS], [[i, *(int(abs(i - j) == 1) for j in USERS)] for i in USERS])
    write_csv(tmp_path / "people.csv", ["id"], [[i] for i in USERS])
    assert initialised(tmp_path).network.edges.name == "m.csv"


def test_init_overwrites_nothing_and_needs_data(trial, tmp_path):
    before = trial.spec.read_bytes()
    refused = netexp("init", trial.folder, "--out", trial.spec)
    assert (refused.code, "already exists" in refused.err, trial.spec.read_bytes()) == (2, True, before)
    (empty := tmp_path / "empty").mkdir()
    assert "--edges or --units" in netexp("init", empty).err
    assert list(empty.iterdir()) == []


def test_check_accounts_for_the_rows_as_a_run_does_and_writes_nothing(trial):
    trial.write_outcomes({f"h{i}": i % 5 for i in range(150)})
    before = set(trial.folder.rglob("*"))
    found = json.loads(netexp("check", trial.spec, "--json").out)
    assert set(trial.folder.rglob("*")) == before
    assert (found["units"], found["covariates"]) == (144, {"age": "number", "kind": "category"})
    assert found["accounts"][-1]["left_out"] == {"not a unit of the experiment": 6}
    trial.do("assign")
    for ours, theirs in zip(found["accounts"], trial.do("ingest")["accounts"], strict=True):
        assert ours | {"path": ""} == theirs | {"path": ""}
    trial.edit("seed = 3", "seed = 4")
    assert "the design is locked" in netexp("check", trial.spec).err


@pytest.mark.parametrize(
    ("second", "message"), [({"h1": 2}, "disagree on 'spend'"), ({"x": 1}, "none of its ids"), ({"h2": "?"}, "line 2")]
)
def test_check_refuses_what_ingest_would(trial, second, message):
    trial.write_outcomes({"h1": 1})
    trial.write_outcomes(second, "day2.csv")
    result = netexp("check", trial.spec)
    assert (result.code, message in result.err, trial.home.exists()) == (2, True, False)


@pytest.fixture(scope="module")
def validator():
    schema = json.loads(netexp("schema").out)
    jsonschema.Draft202012Validator.check_schema(schema)
    return jsonschema.Draft202012Validator(schema)


def as_json(text):
    return json.loads(json.dumps({"name": "x"} | tomllib.loads(text), default=str))


def test_the_manuals_specs_fit_the_schema(validator):
    pages = [ROOT / "README.md", *(ROOT / "docs").glob("*.md")]
    blocks = [b for page in pages for b in re.findall(r"```toml\n(.*?)```", page.read_text("utf-8"), re.DOTALL)]
    assert len(blocks) > 5
    for block in [*blocks, "[design]\ncontrol = 0\nspillover = [0, 1]"]:
        validator.validate(as_json(block))


@pytest.mark.parametrize(
    "text", ["[desing]", "[design]\nmethod = 'x'", "[design]\nspillover = -1", "[units]\nid = 'a'"]
)
def test_the_schema_rejects_mistakes(validator, text):
    assert not validator.is_valid(as_json(text))
