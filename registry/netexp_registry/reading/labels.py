"""Reading a column of ids or categories. `netexp_core.labels` says what counts as the same one."""

import re
from collections.abc import Callable, Sequence

import numpy as np

from netexp_core.arrays import Array
from netexp_core.errors import InputError
from netexp_core.labels import MISSING, Encoded, as_text, encode

from ..duck import literal
from .layout import SPREADSHEET_ERROR
from .table import Table, trimmed

_INTEGERS = {"tinyint", "smallint", "integer", "bigint", "utinyint", "usmallint", "uinteger"}
_ROUNDED = re.compile(r"-?\d([.,]\d+)?[eE]\+\d+")
_FORMATTED = re.compile(r"[1-9]\d{0,2}([.,' \u00a0\u202f]\d{3})+|\d+,0+")
_AS_TEXT = "Export the file again with this column formatted as text."
_TOTAL = re.compile(r"(grand )?totals?:?", re.IGNORECASE)


def read_labels(table: Table, column: int) -> Encoded:
    """Each row's position among the column's distinct labels."""
    return _numbered(table, column) or _spelled(table, [column])[0]


def _numbered(table: Table, column: int) -> Encoded | None:
    """The labels, if the column holds only numbers."""
    cell, kind = f"c{column}", table.type_of(column)
    if kind in ("float", "double"):
        try:
            return encode(np.ma.filled(table.fetch(cell), np.nan))
        except InputError as error:
            raise table.request.refusal(f"in column {table.names[column]!r}: {error}") from None
    text = f"{cell}::VARCHAR"
    other = f"try_cast({text} AS BIGINT)::VARCHAR IS DISTINCT FROM {text}"
    if kind in _INTEGERS or table.first_row(other) is None:
        numbers = table.fetch(cell if kind in _INTEGERS else f"{text}::BIGINT")
        if not np.ma.is_masked(numbers):
            return encode(np.ma.getdata(numbers))
        present = encode(np.ma.compressed(numbers))
        codes = np.full(len(numbers), MISSING, dtype=np.int32)
        codes[~np.ma.getmaskarray(numbers)] = present.codes
        return Encoded(codes, present.levels)

    return None


def _spelled(table: Table, columns: Sequence[int]) -> list[Encoded]:
    """Columns of text, with one set of levels. Python sees only the distinct values."""
    execute, texts = table.connection.execute, [f"coalesce(c{column}::VARCHAR, '')" for column in columns]
    every = " UNION ALL ".join(f"SELECT {text} AS spelling FROM cells" for text in texts)
    execute(f"CREATE OR REPLACE TABLE spellings AS SELECT DISTINCT spelling FROM ({every}) ORDER BY 1")
    distinct = encode(execute("SELECT spelling FROM spellings").fetchnumpy()["spelling"])
    encoded = []
    for text in texts:
        joined = execute(
            f"SELECT row, spellings.rowid::INTEGER AS at FROM cells JOIN spellings ON {text} = spelling"
        ).fetchnumpy()
        codes = np.empty(len(joined["row"]), dtype=np.int32)
        codes[joined["row"]] = distinct.codes[joined["at"]]
        encoded.append(Encoded(codes, distinct.levels))
    return encoded


def read_ids(table: Table, column: int) -> Encoded:
    """Labels that must match those of another file, so ones that a spreadsheet has changed are refused."""
    return read_id_columns(table, [column])[0]


def read_id_columns(table: Table, columns: Sequence[int]) -> list[Encoded]:
    """Ids of one kind, such as both ends of ties. Columns of text share their levels, which are worked out once."""
    found = {column: ids for column in columns if (ids := _numbered(table, column))}
    if not (texts := [column for column in columns if column not in found]):
        return list(found.values())
    found |= zip(texts, _spelled(table, texts), strict=True)

    def refusal(level: int, problem: str) -> InputError:
        column = next(column for column in texts if (found[column].codes == level).any())
        return table.refusal(int(np.argmax(found[column].codes == level)), column, problem)

    if (levels := found[texts[0]].levels).dtype == object:
        _refuse_changed(levels, refusal)
        for codes in (found[column].codes for column in texts):
            last = int(codes[-1])
            if last != MISSING and _TOTAL.fullmatch(str(levels[last])) and (codes == last).sum() == 1:
                remedy = "Remove the row, or move it if it is a unit."
                raise refusal(last, f" in the last row, which looks like a summary. {remedy}")
    return [found[column] for column in columns]


def id_expression(table: Table, column: int) -> str:
    """SQL over `cells` for the ids that `read_ids` would give, null where blank. It fetches only distinct ones."""
    if whole := _whole_numbers(table, column):
        return whole
    text = f"c{column}::VARCHAR"
    # Ids of plain letters and digits stay as they are, so one number and one word can stand for them all.
    spellings = table.connection.execute(rf"""
        SELECT min(written) AS spelling FROM (SELECT DISTINCT coalesce({text}, '') AS written FROM cells)
        GROUP BY if(regexp_full_match(written, '[\w-]+'), NULL, written), regexp_full_match(written, '[1-9]\d*')
        ORDER BY spelling
    """).fetchnumpy()["spelling"]
    ids = encode(spellings)

    def refusal(level: int, problem: str) -> InputError:
        row = table.first_row(f"{text} = {literal(spellings[np.argmax(ids.codes == level)])}")
        return table.refusal(row or 0, column, problem)

    _refuse_changed(ids.levels, refusal)
    labels = np.append(as_text(ids.levels), "")[ids.codes]
    if not (respelled := labels != spellings).any():
        return f"nullif({text}, '')"
    table.connection.register("respelled", {"spelling": spellings[respelled], "label": labels[respelled]})
    return f"nullif(coalesce((SELECT label::VARCHAR FROM respelled WHERE spelling::VARCHAR = {text}), {text}), '')"


def key_expression(table: Table, column: int) -> str:
    """SQL over `cells` for labels that are nearly all distinct, and so too many to pass through Python."""
    if whole := _whole_numbers(table, column):
        return whole
    text, raw = trimmed(column), f"c{column}::VARCHAR"
    if table.first_row(rf"NOT regexp_full_match({raw}, '[\w:-]+')") is None:
        return raw
    if (row := table.first_row(f"regexp_full_match({text}, {literal(_ROUNDED.pattern)})")) is not None:
        raise table.refusal(row, column, f", which may have lost its last digits. {_AS_TEXT}")
    return rf"nullif(regexp_replace({text}, '^(\d+)\.0+$', '\1'), '')"


def _whole_numbers(table: Table, column: int) -> str | None:
    """SQL for the column as BIGINT, if that loses nothing."""
    cell, kind = f"c{column}", table.type_of(column)
    if kind in _INTEGERS:
        return f"{cell}::BIGINT"
    if kind in ("float", "double"):
        cell = f"nullif({cell}, 'NaN')"
        if (row := table.first_row(f"abs({cell}) >= {2 ** (24 if kind == 'float' else 53)}")) is not None:
            raise table.refusal(row, column, f", a floating-point number too large to be exact. {_AS_TEXT}")
        other = f"{cell} <> round({cell})"
    else:
        cell = f"{cell}::VARCHAR"
        other = f"try_cast({cell} AS BIGINT)::VARCHAR IS DISTINCT FROM {cell}"
    return f"{cell}::BIGINT" if table.first_row(other) is None else None


def _refuse_changed(levels: Array, refusal: Callable[[int, str], InputError]) -> None:
    texts = {at: label for at, label in enumerate(levels.tolist()) if isinstance(label, str)}
    for at, label in texts.items():
        if label[0].isalpha():
            continue
        if _ROUNDED.fullmatch(label):
            raise refusal(at, f", an id in scientific notation, which may have lost its last digits. {_AS_TEXT}")
        if SPREADSHEET_ERROR.fullmatch(label):
            raise refusal(at, ", a spreadsheet's error. Correct the formula, or leave the cell blank.")
    # Among plain numbers only: ids that are all written so, as some national ones are, match each other.
    if 0 < len(texts) < len(levels) and all(map(_FORMATTED.fullmatch, texts.values())):
        raise refusal(min(texts), f", an id formatted as a quantity, which would not match its plain form. {_AS_TEXT}")


def read_groups(table: Table, column: int) -> Encoded:
    """Labels of arms, clusters, layers or categories, where a word in two letter cases would split a group in two."""
    groups = read_labels(table, column)
    spellings: dict[str, str] = {}
    for at, label in enumerate(groups.levels.tolist()):
        is_word = isinstance(label, str) and len(label) > 1 and label.replace(" ", "").isalpha()
        if is_word and (other := spellings.setdefault(label.casefold(), label)) != label:
            problem = f", but other rows have {other!r}. Spell them alike, or give them names that differ more."
            raise table.refusal(int(np.argmax(groups.codes == at)), column, problem)
    return groups
