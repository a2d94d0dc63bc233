"""The assignment as a file for other systems, and for spreadsheets."""

import uuid
from pathlib import Path

from .duck import connect, literal
from .home import Experiment, commit
from .store.roster import read_roster


def spreadsheet_text(column: str, table: str) -> str:
    """SQL for a column of the table, with an apostrophe before any text that a spreadsheet would run as a formula.

    Where other values already start with apostrophes, it takes more than they have, so as not to become one of them.
    """
    text = f"CAST({column} AS VARCHAR)"
    formula = rf"regexp_matches({text}, '^[-=+@\t\r]') AND NOT regexp_full_match({text}, '-[0-9]+')"
    most = f"SELECT max(length({text}) - length(ltrim({text}, ''''))) FROM {table} WHERE starts_with({text}, '''')"
    return f"CASE WHEN {formula} THEN repeat('''', 1 + coalesce(({most}), 0)) || {text} ELSE {text} END"


def export_assignment(experiment: Experiment, destination: Path) -> None:
    """Write Parquet if the name ends in `.parquet`, and otherwise CSV, with tabs for `.tsv`.

    `status` and `enrolled_at` are left out where everyone was enrolled at the lock.
    """
    suffix, roster = destination.suffix.lower(), read_roster(experiment)
    shown = "* EXCLUDE (status, enrolled_at)" if roster.is_plain else "*"
    stored = f"(SELECT {shown} FROM ({roster.assignment()}))"
    if suffix == ".parquet":
        selection, options = "*", "FORMAT parquet"
    else:
        guarded = ", ".join(f"{spreadsheet_text(name, stored)} AS {name}" for name in ("unit_id", "cluster", "arm"))
        separator = "\t" if suffix == ".tsv" else ","
        selection, options = f"* REPLACE ({guarded})", f"FORMAT csv, HEADER, DELIMITER '{separator}'"
    destination.parent.mkdir(parents=True, exist_ok=True)
    written = destination.with_name(f".{uuid.uuid4().hex}{suffix}")  # a rename cannot cross file systems
    try:
        with connect() as duck:
            duck.execute(f"COPY (SELECT {selection} FROM {stored}) TO {literal(written)} ({options})")
        commit(written, destination)
    finally:
        written.unlink(missing_ok=True)
