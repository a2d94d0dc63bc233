"""The assignment as a file for other systems, and for spreadsheets."""

import uuid
from pathlib import Path

from .duck import connect, literal
from .home import Experiment, commit
from .store.columns import parquet
from .store.designs import ASSIGNMENT


def spreadsheet_text(column: str) -> str:
    """SQL for the column, with an apostrophe before any text that a spreadsheet would run as a formula.

    Text that already starts that way gets one more, so that no two values become the same.
    """
    text = f"CAST({column} AS VARCHAR)"
    formula = rf"regexp_matches({text}, '^''*[-=+@\t\r]') AND NOT regexp_full_match({text}, '-[0-9]+')"
    return f"CASE WHEN {formula} THEN '''' || {text} ELSE {text} END"


def export_assignment(experiment: Experiment, destination: Path) -> None:
    """Write Parquet if the name ends in `.parquet`, and otherwise CSV, with tabs for `.tsv`."""
    suffix = destination.suffix.lower()
    if suffix == ".parquet":
        selection, options = "*", "FORMAT parquet"
    else:
        guarded = ", ".join(f"{spreadsheet_text(name)} AS {name}" for name in ("unit_id", "cluster", "arm"))
        separator = "\t" if suffix == ".tsv" else ","
        selection, options = f"* REPLACE ({guarded})", f"FORMAT csv, HEADER, DELIMITER '{separator}'"
    destination.parent.mkdir(parents=True, exist_ok=True)
    written = destination.with_name(f".{uuid.uuid4().hex}{suffix}")  # a rename cannot cross file systems
    try:
        with connect() as duck:
            rows = f"SELECT {selection} FROM {parquet(experiment.lock / ASSIGNMENT)}"
            duck.execute(f"COPY ({rows}) TO {literal(written)} ({options})")
        commit(written, destination)
    finally:
        written.unlink(missing_ok=True)
