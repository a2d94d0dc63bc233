from datetime import UTC, datetime, timedelta
from pathlib import Path

import duckdb
import numpy as np
import pytest

from netexp_registry import digests
from trials import Trial, write_csv

HEADER = ["event", "id", "at", "type", "spend"]
SPEC = """
name = "trial"

[units]
table = "units.csv"
id = "id"

[design]
seed = 1

[analysis]
redraws = 0

[decision]
start = 2025-03-01
end = 2025-03-04

[outcomes]
table = "events/*"
id = "id"
time = "at"
key = "event"

[metrics.spend]
column = "spend"
"""


def experiment(folder, more="", units=40):
    trial = Trial(folder / "Ann's [1] arm=50%")
    write_csv(trial.folder / "units.csv", ["id"], ([i] for i in range(units)))
    trial.spec.write_text(SPEC + more)
    trial.do("assign")
    return trial


def save(trial, name, *rows):
    write_csv(trial.folder / "events" / name, HEADER, rows)


def everyone(day="2025-03-02"):
    return [(f"e{i}", i, f"{day} 12:00", "buy", i + 1) for i in range(40)]


def spenders(trial):
    return {unit: spend for unit, spend in trial.outcomes().items() if spend}


def test_each_kind_window_filter_and_cap_by_hand(tmp_path):
    trial = experiment(
        tmp_path,
        """
        [metrics]
        orders = { kind = "count", where = { type = "buy" } }
        bought = { kind = "any", column = "spend" }
        basket = { kind = "mean", column = "spend" }
        rate = { kind = "ratio", where = { type = "buy" }, denominator_where = { type = "it's a view" } }
        second_day = { column = "spend", skip_days = 1, window_days = 2 }
        capped = { column = "spend", cap = 12 }
        typical = { column = "spend", cap_percentile = 50 }
        """,
    )
    trial.edit('key = "event"', 'key = "event"\ntimezone = "Asia/Tokyo"')
    save(
        trial,
        "a.csv",
        (1, 0, "2025-02-28 23:59", "buy", 1000),
        (2, 0, "2025-02-28T15:00:00Z", "buy", 10),
        (3, "0.0", "2025-03-02 00:00", "Buy", 20),
        (4, 0, "2025-03-03 00:00", "it's a view", ""),
        (5, 1, "2025-03-04 23:59", "buy", 4),
        (6, 1, "2025-03-05 00:00", "buy", 1000),
        (7, 2, "2025-03-03 00:00", "it's a view", 0),
        (8, "stranger", "2025-03-02", "buy", 1000),
        (9, 3, "", "buy", 1000),
    )
    account = trial.do("ingest")["accounts"][-1]
    assert (account["used"], account["left_out"]) == (7, {"blank time": 1, "not a unit of the experiment": 1})
    query = "SELECT spend, orders, bought, basket, rate, second_day, capped, typical FROM outcomes"
    expected = [
        (30, 2, 1, 15, 2, 20, 12, 17),
        (4, 1, 1, 4, None, 0, 4, 4),
        (0, 0, 0, 0, 0, 0, 0, 0),
        *[(0, 0, 0, None, None, 0, 0, 0)] * 37,
    ]
    assert [tuple(row.values()) for row in trial.sql(query)] == expected
    with duckdb.connect(trial.home / "trial.duckdb", read_only=True) as notebook:
        assert notebook.sql(query).fetchall() == expected


def test_late_repeated_and_corrected_events_count_once_across_files_and_formats(tmp_path):
    trial = experiment(tmp_path)
    save(trial, "day9.csv", (1, 0, "2025-03-01", "", 5), (1, 0, "2025-03-01", "", 6), (2, 1, "2025-03-01", "", 7))
    save(trial, "day10.csv", ("2.0", 1, "2025-03-01", "", 8), ("x", 2, "2025-03-02", "", 9))
    trial.do("ingest")
    assert spenders(trial) == {"0": 6, "1": 8, "2": 9}
    late = "FROM (VALUES (1, 0, DATE '2025-03-09', 6), (3, 3, DATE '2025-03-01', 2)) AS t(event, id, \"at\", spend)"
    duckdb.sql(late).write_parquet(str(trial.folder / "events" / "amended.parquet"))
    run = trial.do("run")
    assert spenders(trial) == {"1": 8, "2": 9, "3": 2}
    assert sum(arm["units"] * arm["metrics"][0]["mean"] for arm in run["results"]["arms"]) == pytest.approx(19)
    assert (run["results"]["events"]["merged"], run["results"]["events"]["corrected"]) == (3, 2)
    assert [(item["used"], item["merged"]) for item in run["accounts"][1:]] == [(0, 3), (2, 0), (2, 0)]
    trial.edit("[metrics.spend]", 'decimal = "."\n[metrics.spend]')
    assert "netexp ingest" in trial.refusal("analyze")
    assert len(trial.do("ingest")["ingested"]["loaded"]) == 3
    assert spenders(trial) == {"1": 8, "2": 9, "3": 2}


def test_without_a_key_overlapping_files_count_once_and_equal_rows_in_one_file_twice(tmp_path):
    trial = experiment(tmp_path)
    trial.edit('key = "event"', "")
    twice = [("", 0, "2025-03-01", "web", 5)] * 2
    save(trial, "a.csv", *twice, ("", 1, "2025-03-01", "web", 3))
    save(trial, "b.csv", *twice, ("", 1, "2025-03-01", "app", 3))
    assert trial.do("run")["results"]["events"]["counted"] == 4
    assert spenders(trial) == {"0": 10, "1": 6}


def test_a_key_that_starts_again_in_each_file_is_refused(tmp_path):
    trial = experiment(tmp_path)
    save(trial, "a.csv", *everyone())
    save(trial, "b.csv", *[(key, 39 - unit, *rest) for key, unit, *rest in everyone("2025-03-03")])
    assert "does not identify events" in trial.refusal("run")


def test_events_from_before_the_start_give_a_remedy_and_no_zeros(tmp_path):
    trial = experiment(tmp_path)
    trial.edit("start = 2025-03-01\nend = 2025-03-04", "")
    save(trial, "a.csv", *everyone())
    run = trial.do("run")
    assert run["estimates"] == []
    assert "Every event precedes the start" in run["notes"][-1]
    assert "`start` under [decision]" in trial.refusal("analyze")
    assert "Give a day such as" in trial.refusal("analyze", "--as-of", "03/04/2025")


def test_a_filter_that_matches_nothing_is_no_result_and_a_file_that_cannot_be_read_again_no_zeros(tmp_path):
    trial = experiment(tmp_path, 'where = { type = "purchase" }')
    save(trial, "a.csv", *everyone())
    assert "check its `where`" in trial.do("run")["notes"][-1]
    (trial.folder / "events" / "a.csv").unlink()
    save(trial, "b.csv", *everyone("2025-03-03"))
    trial.edit('where = { type = "purchase" }', "where = { id = 3 }")
    trial.do("ingest")
    assert "--drop-missing" in trial.refusal("sql", "trial", "FROM outcomes")
    trial.do("ingest", "--drop-missing")
    assert spenders(trial) == {"3": 4}


def test_each_unit_is_measured_from_its_own_enrolment(tmp_path):
    trial = experiment(tmp_path, units=20)
    write_csv(trial.folder / "units.csv", ["id"], ([i] for i in range(40)))
    trial.edit("end = 2025-03-04", "")
    trial.do("enrol")
    soon = datetime.now(UTC) + timedelta(hours=1)
    save(trial, "a.csv", *everyone(), ("late", 30, soon.isoformat(), "buy", 100))
    past = trial.do("run", "--as-of", "2025-03-03")["results"]
    assert sum(arm["units"] for arm in past["arms"]) == 20
    assert spenders(trial) == {str(i): i + 1 for i in range(20)} | {"30": 100}
    assert "dated in the future" in trial.do("analyze")["notes"][-1]


def test_daily_looks_recover_a_planted_ratio_and_lift(tmp_path):
    """Treatment brings 20% more orders, each 10% larger, so spend rises by 32% and the basket from 20 to 22."""
    units, rng = 4000, np.random.default_rng(0)
    trial = experiment(tmp_path, '[metrics.basket]\nkind = "mean"\ncolumn = "spend"\ncap = 1000', units)
    treated = np.array([row["arm"] == "treatment" for row in trial.assignment()])
    habit, runs = rng.gamma(1, 1, units), {}
    for day in range(-7, 4):
        exposed = treated & (day >= 0)
        who = np.repeat(np.arange(units), rng.poisson(habit * (1 + 0.2 * exposed)))
        spend = rng.gamma(4, 5, len(who)) * (1 + 0.1 * exposed[who])
        seconds = 1740787200 + 86400 * day + rng.integers(86400, size=len(who))
        rows = enumerate(zip(who, seconds, spend, strict=True))
        save(trial, f"day{day + 7}.csv", *[(f"{day}:{i}", unit, at, "buy", x) for i, (unit, at, x) in rows])
        if day >= 0:
            runs[day] = trial.do("run", "--as-of", f"2025-03-0{day + 1}")
    last = runs[3]
    spend, basket = (entry["comparisons"][0] for entry in last["results"]["effects"])
    for found, truth, precision in (
        (spend["lift"], 0.32, 0.04),
        (basket["launch"], 2, 0.2),
        (basket["lift"], 0.1, 0.01),
    ):
        assert found["low"] < truth < found["high"]
        assert found["se"] < precision
    assert [(run["verdict"]["look"], run["verdict"]["final"]) for run in runs.values()] == [
        (day + 1, day == 3) for day in runs
    ]
    assert last["as_of"] == "2025-03-05T00:00:00+00:00"
    assert all(check["passed"] for check in last["results"]["checks"])
    control = trial.sql(
        "SELECT sum(basket_numerator) / sum(basket_denominator) AS ratio "
        "FROM outcomes JOIN assignment USING (unit_id) WHERE arm = 'control'"
    )
    assert last["results"]["arms"][0]["metrics"][1]["mean"] == pytest.approx(control[0]["ratio"])
    page = " ".join(Path(last["report"]).read_text(encoding="utf-8").split())
    assert "capped at 1,000, which lowered 0 values" in page
    assert "in the 28 days before the start" in page

    again = trial.do("analyze", "--as-of", "2025-03-02")
    for key in ("value", "low", "high"):
        assert again["estimates"][0][key] == pytest.approx(runs[1]["estimates"][0][key], rel=1e-9)
    assert trial.do("reproduce", runs[1]["run_id"])["agrees"]
    trial.edit('key = "event"', 'key = "event"\nbefore_days = 0')
    assert trial.do("analyze", "--as-of", "2025-03-04")["estimates"][0]["se"] > 1.3 * last["estimates"][0]["se"]


def test_another_day_reads_none_of_the_earlier_files_unless_one_changed(tmp_path, monkeypatch):
    trial, hashed, sha256 = experiment(tmp_path), [], digests.sha256
    monkeypatch.setattr(digests, "SMALLEST", 0)
    monkeypatch.setattr(digests, "SETTLED", 0)
    monkeypatch.setattr(digests, "sha256", lambda path: hashed.append(path.name) or sha256(path))
    for name, spend in (("a.csv", 1), ("b.csv", 2), ("a.csv", 3)):
        save(trial, name, (name, 0, "2025-03-01", "", spend))
        trial.do("ingest")
    assert hashed == ["a.csv", "b.csv", "a.csv"]
    assert spenders(trial) == {"0": 5}


def test_rows_of_units_take_a_ratio_and_an_earlier_moment(trial):
    spend = trial.respond()
    rows = [(unit, 2 * value, 2) for unit, value in spend.items()]
    write_csv(trial.folder / "outcomes" / "a.csv", ["id", "spend", "orders"], rows)
    total = trial.do("run")["estimates"][0]["value"]
    trial.edit('column = "spend"', 'column = "spend"\nkind = "ratio"\ndenominator = "orders"')
    run = trial.do("run")
    assert run["estimates"][0]["value"] == pytest.approx(total / 2, rel=0.05)
    assert "per unit" not in Path(run["report"]).read_text(encoding="utf-8")
    assert "later --as-of" in trial.refusal("analyze", "--as-of", "2025-01-01")
