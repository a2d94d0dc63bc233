"""`netexp ingest` and `analyze` on events in Parquet, beside one DuckDB pass that copies and groups them.

    python benchmarks/speed_events.py [--events N] [--units N] [--days N] [--text]

Each command runs in a process of its own, so its time includes start-up, and `analyze` includes the estimates and the
report. One event in a thousand is repeated. `--text` makes the ids and the keys strings.
"""

import argparse
import tempfile
from pathlib import Path

import duckdb

from timing import in_subprocess

SPEC = """
name = "events"
units = { table = "units.parquet", id = "id" }
design = { seed = 1 }
decision = { start = 2025-03-03 }
outcomes = { table = "events/*.parquet", id = "id", time = "happened", key = "event" }

[metrics]
revenue = { column = "amount", cap_percentile = 99 }
orders = { kind = "count", window_days = 7 }
basket = { kind = "mean", column = "amount" }
"""
ONE_PASS = """
import duckdb
duckdb.execute("COPY (FROM 'events/*.parquet') TO 'copy.parquet'")
duckdb.execute("SELECT id, sum(amount), count(*), avg(amount) FROM 'copy.parquet' GROUP BY id").fetchnumpy()
"""


def write_day(folder, day, rows, units, text):
    unit, key = f"(hash(n) % {units})::BIGINT", "n"
    if text:
        unit, key = f"'user' || {unit}", "md5(n::VARCHAR)"
    duckdb.sql(f"""
        SELECT {key} AS event, {unit} AS id, hash(n, 1) % 10000 / 100 AS amount,
            TIMESTAMP '2025-03-01' + to_seconds(86400 * n // {rows}) AS happened
        FROM (SELECT range - (range % 1000 = 999)::INTEGER AS n FROM range({day * rows}, {(day + 1) * rows}))
    """).write_parquet(str(folder / "events" / f"day{day}.parquet"))


def measure(label, folder, *arguments):
    seconds, peak = in_subprocess(*arguments, folder=folder)
    print(f"{label:<24}{seconds:7.1f} s{peak:7.2f} GB", flush=True)
    return seconds


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    for name, default in {"events": 50_000_000, "units": 200_000, "days": 10}.items():
        parser.add_argument(f"--{name}", type=int, default=default)
    parser.add_argument("--text", action="store_true")
    given = parser.parse_args()
    shape = given.events // given.days, given.units, given.text
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        (folder / "events").mkdir()
        (folder / "spec.toml").write_text(SPEC)
        ids = "'user' || range" if given.text else "range"
        duckdb.sql(f"SELECT {ids} AS id FROM range({given.units})").write_parquet(str(folder / "units.parquet"))
        for day in range(given.days):
            write_day(folder, day, *shape)

        def netexp(command, label=None):
            return measure(label or command, folder, "-m", "netexp_flows", command, "spec.toml", "--direct")

        netexp("assign")
        peer = measure("one DuckDB pass", folder, "-c", ONE_PASS)
        print(f"ingest and analyze: {(netexp('ingest') + netexp('analyze')) / peer:.2f}x the pass")
        netexp("ingest", "ingest nothing new")
        write_day(folder, given.days, *shape)
        netexp("ingest", "ingest one more day")


if __name__ == "__main__":
    main()
