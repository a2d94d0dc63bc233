import duckdb
import pytest

from trials import write_csv


@pytest.fixture
def spend(trial):
    return trial.respond()


def halves(spend):
    items = list(spend.items())
    return dict(items[::2]), dict(items[1::2])


def test_loading_a_file_twice_changes_nothing(trial, spend):
    trial.write_outcomes(spend)
    assert trial.do("ingest")["ingested"]["loaded"] == ["outcomes/day1.csv"]
    stored = trial.stored()
    assert trial.do("ingest")["ingested"] == {"loaded": [], "unchanged": ["outcomes/day1.csv"], "retired": []}
    assert trial.stored() == stored
    assert trial.outcomes() == spend


def test_a_corrected_file_replaces_its_earlier_version_which_stays_on_record(trial, spend):
    kept, _ = halves(spend)
    for version in (spend, kept | {"h0": 99.0}, spend):
        trial.write_outcomes(version)
        trial.do("ingest")
        assert trial.outcomes() == version
    files = trial.sql("SELECT * FROM outcome_files")
    assert [file["retired_at"] is None for file in files] == [False, False, True]
    assert all((trial.home / file["stored"]).is_file() for file in files)


def test_missing_outcomes_are_attrition_and_unknown_ids_are_counted(trial, spend):
    treated = [row["unit_id"] for row in trial.assignment() if row["arm"] == "treatment"]
    shifted = {unit: value + 100 for unit, value in spend.items() if unit not in treated[:5]}
    trial.write_outcomes(shifted | {treated[5]: "", "stranger": 1, "": 2})
    run = trial.do("run")
    assert [arm["metrics"][0]["missing"] for arm in run["results"]["arms"]] == [0, 6]
    assert run["estimates"][0]["value"] == pytest.approx(2, abs=1)
    account = run["accounts"][-1]
    assert (account["rows"], account["used"]) == (141, 139)
    assert account["left_out"] == {"blank id": 1, "not a unit of the experiment": 1}
    assert len(trial.outcomes()) == 138


def test_files_add_up_and_a_repeated_row_counts_once(trial, spend):
    first, second = halves(spend)
    trial.write_outcomes(first)
    trial.write_outcomes(second | {"h0": spend["h0"]}, "day2.csv")
    accounts = trial.do("ingest")["accounts"][-2:]
    assert trial.outcomes() == spend
    assert [sum(account[key] for account in accounts) for key in ("rows", "used", "merged")] == [145, 144, 1]


def test_files_that_disagree_are_refused_together(trial, spend):
    first, second = halves(spend)
    trial.write_outcomes(first)
    trial.do("ingest")
    stored = trial.stored()
    trial.write_outcomes(second, "day2.csv")
    trial.write_outcomes({"h0": 50}, "day3.csv")
    assert "outcomes/day1.csv and outcomes/day3.csv disagree on 'spend'" in trial.refusal("ingest")
    assert trial.stored() == stored
    assert trial.outcomes() == first


def test_a_file_that_has_gone_counts_until_it_is_withdrawn(trial, spend):
    first, second = halves(spend)
    trial.write_outcomes(first)
    trial.do("ingest")
    (trial.folder / "outcomes" / "day1.csv").unlink()
    trial.write_outcomes(second | {"h0": 50}, "day2.csv")
    assert "outcomes/day1.csv" in trial.do("ingest")["notes"][0]
    assert trial.outcomes() == spend | {"h0": 50}
    assert trial.do("ingest", "--drop-missing")["ingested"]["retired"] == ["outcomes/day1.csv"]
    assert trial.outcomes() == second | {"h0": 50}


def test_a_renamed_file_and_a_new_table_each_replace_the_old(trial, spend):
    trial.write_outcomes(spend)
    trial.do("ingest")
    (trial.folder / "outcomes" / "day1.csv").rename(trial.folder / "outcomes" / "all.csv")
    assert trial.do("ingest")["ingested"]["retired"] == ["outcomes/day1.csv"]
    write_csv(trial.folder / "final.csv", ["id", "spend"], [("h1", 4)])
    trial.edit("outcomes/*.csv", "final.csv")
    trial.do("ingest")
    assert trial.outcomes() == {"h1": 4}


def test_a_metric_added_later_is_read_from_the_same_file(trial, spend):
    rows = [(unit, value, -value) for unit, value in spend.items()]
    write_csv(trial.folder / "outcomes" / "a.csv", ["id", "spend", 'net "cost"'], rows)
    trial.do("ingest")
    trial.edit('column = "spend"', 'column = "spend"\n[metrics.cost]\ncolumn = \'net "cost"\'')
    assert "netexp ingest" in trial.refusal("analyze")
    first, second = trial.do("run")["estimates"][:2]
    assert (second["metric"], second["value"]) == ("cost", pytest.approx(-first["value"]))


def test_analysis_reads_only_what_was_loaded_and_says_so(trial, spend):
    trial.write_outcomes(spend)
    before = trial.do("run")
    trial.write_outcomes({unit: 2 * value for unit, value in spend.items()})
    after = trial.do("analyze")
    assert after["estimates"] == before["estimates"]
    assert "not included" in after["notes"][0]


def test_run_stops_after_the_assignment_until_there_are_outcomes(trial):
    run = trial.do("run")
    assert (run["status"], run["steps"], run["estimates"]) == ("completed", ["design", "assign"], [])
    assert trial.sql("SELECT count(*) AS n FROM outcomes") == [{"n": 0}]
    assert "nothing matches" in trial.do("ingest")["notes"][0]


@pytest.mark.parametrize("read_only", [True, False])
def test_the_database_opens_in_a_plain_client_which_blocks_nothing(trial, spend, read_only):
    database = str(trial.home / "trial.duckdb")
    with duckdb.connect(database, read_only=read_only) as notebook:
        trial.write_outcomes(spend)
        trial.do("ingest")
        assert trial.outcomes() == spend
        assert notebook.sql("SELECT count(*) FROM assignment").fetchall() == [(144,)]
    with duckdb.connect(database) as client:
        assert dict(client.sql("SELECT unit_id, spend FROM outcomes JOIN units USING (unit_id)").fetchall()) == spend
        ((tags,),) = client.sql("SELECT tags FROM duckdb_databases() WHERE database_name = 'trial'").fetchall()
        assert tags["storage_version"].startswith("v1.0.0")


def test_a_deleted_database_is_published_again(trial, spend):
    (trial.home / "trial.duckdb").unlink()
    trial.do("assign")
    assert (trial.home / "trial.duckdb").is_file()
