"""Reading a column of ids or categories. `netexp_core.labels` says what counts as the same one."""

import re

import numpy as np

from netexp_core.errors import InputError
from netexp_core.labels import MISSING, Encoded, encode

from .table import Table

_INTEGERS = {"tinyint", "smallint", "integer", "bigint", "utinyint", "usmallint", "uinteger"}
_ROUNDED = re.compile(r"-?\d([.,]\d+)?[eE]\+\d+")
_FORMATTED = re.compile(r"\d{1,3}([,' \u00a0\u202f]\d{3})+|\d{1,3}(\.\d{3}){2,}|\d+,0+")
_TOTAL = re.compile(r"(grand )?(totals?|sum):?", re.IGNORECASE)


def read_labels(table: Table, column: int) -> Encoded:
    """Each row's position among the column's distinct labels. Python sees only the distinct values."""
    cell, kind = f"c{column}", table.type_of(column)
    if kind in ("float", "double"):
        try:
            return encode(np.ma.filled(table.fetch(cell), np.nan))
        except InputError as error:
            raise table.request.refusal(f"in column {table.names[column]!r}: {error}") from None
    text = f"{cell}::VARCHAR"
    if (
        kind in _INTEGERS
        or table.summarise(f"bool_and(try_cast({text} AS BIGINT)::VARCHAR IS NOT DISTINCT FROM {text})")[0]
    ):
        numbers = table.fetch(cell if kind in _INTEGERS else f"{text}::BIGINT")
        if not np.ma.is_masked(numbers):
            return encode(np.ma.getdata(numbers))
        present = encode(np.ma.compressed(numbers))
        codes = np.full(len(numbers), MISSING, dtype=np.int32)
        codes[~np.ma.getmaskarray(numbers)] = present.codes
        return Encoded(codes, present.levels)

    execute = table.connection.execute
    execute(f"CREATE OR REPLACE TABLE spellings AS SELECT DISTINCT coalesce({text}, '') AS spelling FROM cells")
    distinct = encode(execute("SELECT spelling FROM spellings").fetchnumpy()["spelling"])
    joined = execute(
        f"SELECT row, spellings.rowid::INTEGER AS at FROM cells JOIN spellings ON coalesce({text}, '') = spelling"
    ).fetchnumpy()
    codes = np.empty(len(joined["row"]), dtype=np.int32)
    codes[joined["row"]] = distinct.codes[joined["at"]]
    return Encoded(codes, distinct.levels)


def read_ids(table: Table, column: int) -> Encoded:
    """Labels that must match those of another file, so ones that a spreadsheet has changed are refused."""
    ids = read_labels(table, column)
    if ids.levels.dtype != object:
        return ids
    texts = {at: label for at, label in enumerate(ids.levels.tolist()) if isinstance(label, str)}
    remedy = "Export the file again with this column formatted as text."

    def refusal(level: int, problem: str) -> InputError:
        return table.refusal(int(np.argmax(ids.codes == level)), column, problem)

    for at, label in texts.items():
        if _ROUNDED.fullmatch(label):
            raise refusal(at, f", an id in scientific notation, which may have lost its last digits. {remedy}")
    if all(map(_FORMATTED.fullmatch, texts.values())):
        raise refusal(min(texts), f", an id formatted as a quantity, which would not match its plain form. {remedy}")
    if len(texts) == 1 < len(ids.levels) and ids.codes[-1] in texts and _TOTAL.fullmatch(texts[ids.codes[-1]]):
        raise refusal(ids.codes[-1], " among numbered ids, so the row is a summary. Remove it.")
    return ids
