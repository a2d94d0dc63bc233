"""The assignment as a file for other systems, and for spreadsheets."""

import uuid
from pathlib import Path

from .duck import connect, literal
from .home import Experiment, commit
from .store.columns import parquet
from .store.designs import ASSIGNMENT


def spreadsheet_text(column: str, table: str) -> str:
    """SQL for a column of the table, with an apostrophe before any text that a spreadsheet would run as a formula.

    Where other values already start with apostrophes, it takes more than they have, so as not to become one of them.
    """
    text = f"CAST({column} AS VARCHAR)"
    formula = rf"regexp_matches({text}, '^[-=+@\t\r]') AND NOT regexp_full_match({text}, '-[0-9]+')"
    most = f"SELECT max(length({text}) - length(ltrim({text}, ''''))) FROM {table} WHERE starts_with({text}, '''')"
    return f"CASE WHEN {formula} THEN repeat('''', 1 + coalesce(({most}), 0)) || {text} ELSE {text} END"


def export_assignment(experiment: Experiment, destination: Path) -> None:
    """Write Parquet if the name ends in `.parquet`, and otherwise CSV, with tabs for `.tsv`."""
    suffix, stored = destination.suffix.lower(), parquet(experiment.lock / ASSIGNMENT)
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
