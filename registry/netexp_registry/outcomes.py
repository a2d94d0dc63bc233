"""Finding outcome files, and reading each into a Parquet file with one row a unit."""

import re
from pathlib import Path

import numpy as np

from netexp_core.arrays import Array, Ints
from netexp_core.errors import InputError
from netexp_core.labels import MISSING, as_text

from .duck import identifier, literal
from .reading.account import FileAccount
from .reading.formats import open_table
from .reading.labels import read_ids
from .reading.numbers import read_numbers
from .reading.table import Request, Table, trimmed
from .spec import Spec

_NOT_DATA = (".", "~$")  # hidden files, and the locks that office programs keep beside an open file


def outcome_files(spec: Spec) -> list[Path]:
    return matching_files(spec.outcomes.table) if spec.outcomes else []


def matching_files(pattern: Path) -> list[Path]:
    """The file of this name or, failing that, the files that it matches as a pattern, sorted.

    Numbers in names sort by value, so that day9 comes before day10.
    """
    if pattern.is_file():
        return [pattern]
    if pattern.is_dir():
        raise InputError(f"{pattern}: this is a folder. Name the files in it, as in '{pattern.name}/*.csv'.")
    # Folders that exist are taken as written, so brackets in the path of the spec's own folder do no harm.
    folder = next(parent for parent in pattern.parents if parent.is_dir())
    try:
        matches = list(folder.glob(str(pattern.relative_to(folder))))
    except ValueError as error:
        raise InputError(f"{pattern}: {error}. Correct `outcomes.table`.") from None
    files = sorted(path for path in matches if path.is_file() and not path.name.startswith(_NOT_DATA))
    return sorted(files, key=lambda path: re.sub(r"\d+", lambda digits: digits[0].zfill(20), str(path)))


def stage_outcomes(spec: Spec, path: Path, destination: Path, *, shown: Path | str | None = None) -> FileAccount:
    """Write one file's outcomes to `destination`: `unit_id` as text, and a nullable DOUBLE for each metric's column.

    `shown` is the path to name in messages and in the account, where `path` is only a copy.
    """
    if not spec.outcomes:
        raise InputError(f"The spec of {spec.name!r} has no [outcomes]. Add it, with `table` and `id`.")
    request = Request(path, Path(shown or path), spec.outcomes, [spec.outcomes.id, *spec.metric_columns])
    with open_table(request) as table:
        id_column, *columns = map(table.column, request.wanted)
        codes, labels = read_ids(table, id_column)
        numbers = read_numbers(table, columns)
        rows = np.flatnonzero(codes != MISSING)
        kept = rows[np.unique(codes[rows], return_index=True)[1]]
        if len(kept) < len(rows):
            _refuse_conflicts(table, id_column, numbers, rows, kept[codes[rows]])

        staged = {f"c{column}": values[kept] for column, values in numbers.items()}
        table.connection.register("staged", {"id": as_text(labels) if labels.dtype == object else labels, **staged})
        metrics = (
            f"nullif(c{column}, 'NaN'::DOUBLE) AS {identifier(name)}"
            for column, name in zip(columns, spec.metric_columns, strict=True)
        )
        table.connection.execute(
            f"COPY (SELECT id::VARCHAR AS unit_id, {', '.join(metrics)} FROM staged) "
            f"TO {literal(destination.absolute())} (FORMAT parquet)"
        )
        return table.account("outcomes", len(kept), len(rows) - len(kept), {"blank id": len(codes) - len(rows)})


def _refuse_conflicts(table: Table, id_column: int, numbers: dict[int, Array], rows: Ints, firsts: Ints) -> None:
    """Each row must equal the first of its unit in every column: two purchases of one amount are not one outcome."""
    for column in table.named:
        if column == id_column:
            continue
        values = numbers[column] if column in numbers else table.fetch(f"hash({trimmed(column)})")
        differs = ~((values[rows] == values[firsts]) | (np.isnan(values[rows]) & np.isnan(values[firsts])))
        if differs.any():
            at = differs.argmax()
            raise table.refusal(
                rows[at],
                id_column,
                f", a duplicate of {table.place(firsts[at])} with another value of {table.names[column]!r}. "
                "Keep one row a unit, or set `outcomes.time` if the rows are events.",
            )
