"""Reading a column of ids or categories. `netexp_core.labels` says what counts as the same one."""

import re

import numpy as np

from netexp_core.errors import InputError
from netexp_core.labels import MISSING, Encoded, encode

from .layout import SPREADSHEET_ERROR
from .table import Table

_INTEGERS = {"tinyint", "smallint", "integer", "bigint", "utinyint", "usmallint", "uinteger"}
_ROUNDED = re.compile(r"-?\d([.,]\d+)?[eE]\+\d+")
_FORMATTED = re.compile(r"[1-9]\d{0,2}([.,' \u00a0\u202f]\d{3})+|\d+,0+")
_TOTAL = re.compile(r"(grand )?totals?:?", re.IGNORECASE)


def read_labels(table: Table, column: int) -> Encoded:
    """Each row's position among the column's distinct labels. Python sees only the distinct values."""
    cell, kind = f"c{column}", table.type_of(column)
    if kind in ("float", "double"):
        try:
            return encode(np.ma.filled(table.fetch(cell), np.nan))
        except InputError as error:
            raise table.request.refusal(f"in column {table.names[column]!r}: {error}") from None
    text = f"{cell}::VARCHAR"
    plain_integers = f"bool_and(try_cast({text} AS BIGINT)::VARCHAR IS NOT DISTINCT FROM {text})"
    if kind in _INTEGERS or table.summarise(plain_integers)[0]:
        numbers = table.fetch(cell if kind in _INTEGERS else f"{text}::BIGINT")
        if not np.ma.is_masked(numbers):
            return encode(np.ma.getdata(numbers))
        present = encode(np.ma.compressed(numbers))
        codes = np.full(len(numbers), MISSING, dtype=np.int32)
        codes[~np.ma.getmaskarray(numbers)] = present.codes
        return Encoded(codes, present.levels)

    execute = table.connection.execute
    execute(
        f"CREATE OR REPLACE TABLE spellings AS SELECT DISTINCT coalesce({text}, '') AS spelling FROM cells ORDER BY 1"
    )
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
        if SPREADSHEET_ERROR.fullmatch(label):
            raise refusal(at, ", a spreadsheet's error. Correct the formula, or leave the cell blank.")
    # Among plain numbers only: ids that are all written so, as some national ones are, match each other.
    if len(texts) < len(ids.levels) and all(map(_FORMATTED.fullmatch, texts.values())):
        raise refusal(min(texts), f", an id formatted as a quantity, which would not match its plain form. {remedy}")
    last = int(ids.codes[-1])
    if _TOTAL.fullmatch(texts.get(last, "")) and (ids.codes == last).sum() == 1:
        raise refusal(last, " in the last row, which looks like a summary. Remove the row, or move it if it is a unit.")
    return ids


def read_groups(table: Table, column: int) -> Encoded:
    """Labels of arms, clusters or layers, where a word in two letter cases would split a group in two."""
    groups = read_labels(table, column)
    spellings: dict[str, str] = {}
    for at, label in enumerate(groups.levels.tolist()):
        is_word = isinstance(label, str) and len(label) > 1 and label.replace(" ", "").isalpha()
        if is_word and (other := spellings.setdefault(label.casefold(), label)) != label:
            problem = f", but other rows have {other!r}. Spell them alike, or give them names that differ more."
            raise table.refusal(int(np.argmax(groups.codes == at)), column, problem)
    return groups
