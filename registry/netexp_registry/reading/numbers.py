"""Reading columns of numbers, however they are written. A missing number is NaN."""

from collections.abc import Collection, Sequence
from typing import NamedTuple

import numpy as np

from netexp_core.arrays import Floats

from ..duck import literal
from .table import Table, trimmed

NUMERIC = {"boolean", "tinyint", "smallint", "integer", "bigint", "float", "double", "decimal"}
ABSENT = "'', 'na', 'n/a', 'n.a.', '#n/a', '<na>', 'nan', 'null', '\\n', '.'"
YES, NO = "'true', 'yes', 'y', 't'", "'false', 'no', 'n', 'f'"
_SPACERS = "' \u00a0\u202f\u2019"
_OTHER_MARK = {".": ",", ",": "."}
_DECORATED = r"[-+(<>~]*\p{Sc}? ?[-+]?\d[\d., ]* ?[\p{Sc}%)]?"
_PLAIN, _LIKE_THOUSANDS = r"(-?\d+(\.\d+)?(e[-+]?\d+)?)?", r"-?[1-9]\d{0,2}\.\d{3}(e[-+]?\d+)?"


class Survey(NamedTuple):
    """What a column of text holds: counts of values, and the first row, if any, of each telling kind."""

    numbers: int  # with those that carry a currency or percent sign
    words: int  # neither numbers nor missing
    text: int | None  # not readable as a number
    doubtful: int | None  # "None" or a letter such as "F": readable among numbers, but among words a category
    point: int | None  # readable only with a decimal point
    comma: int | None  # only with a decimal comma
    either_point: int | None  # 1.234
    either_comma: int | None  # 1,234

    @property
    def marks(self) -> set[str]:
        return {mark for mark, row in ((".", self.point), (",", self.comma)) if row is not None}

    @property
    def categorical(self) -> bool:
        """Mostly words, and not only such as "yes" and "no"."""
        return self.numbers < self.words and (self.text is not None or (self.doubtful is not None and not self.numbers))


def read_numbers(table: Table, columns: Sequence[int], *, or_categories: Collection[int] = ()) -> dict[int, Floats]:
    """The columns as floats. Those of `or_categories` that turn out to hold words are left out of the result."""
    expressions = number_expressions(table, columns, or_categories)
    return {column: np.ma.filled(table.fetch(expression), np.nan) for column, expression in expressions.items()}


def number_expressions(table: Table, columns: Sequence[int], or_categories: Collection[int] = ()) -> dict[int, str]:
    """SQL over `cells` for each column as a DOUBLE, which is null or NaN where the number is missing.

    The columns are read together because one of them may show which decimal mark the others use.
    """
    written = [column for column in columns if table.type_of(column) not in NUMERIC]
    plain = {column: survey for column in written if (survey := _survey_plain(table, column))}
    surveys = {column: plain.get(column) or _survey(table, column) for column in written}
    categories = {c for c, survey in surveys.items() if c in or_categories and survey.categorical}
    marks = {mark for column, survey in surveys.items() if column not in categories for mark in survey.marks}
    numbers = {}
    for column in columns:
        if column in categories:
            continue
        expression = f"c{column}::DOUBLE"
        if survey := surveys.get(column):
            if survey.text is not None:
                other = ", or list the column in `units.categorical`" if column in or_categories else ""
                remedy = f"Write a plain number, or leave the cell blank if it is missing{other}."
                if column in table.labelled:
                    remedy = "It is a value label. Set `value_labels = false` to read the codes, if those are amounts."
                raise table.refusal(survey.text, column, f", which is not a number. {remedy}")
            mark = _decimal_mark(table, column, survey, marks)
            expression = f"try_cast(c{column} AS DOUBLE)" if column in plain and mark == "." else _parsed(column, mark)
        numbers[column] = expression
        if (row := table.first_row(f"isinf({expression})")) is not None:
            raise table.refusal(row, column, ", which is infinite. Correct it or leave it blank.")
    return numbers


def _text(column: int) -> str:
    return f"replace(lower({trimmed(column)}), '\u2212', '-')"


def _pattern(mark: str) -> str:
    """A number with this decimal mark, and its thousands perhaps grouped, in the Indian way too."""
    group = f"[{_OTHER_MARK[mark]}{_SPACERS}]"
    indian = r"|[1-9]\d?(,\d\d)+,\d{3}" if mark == "." else ""
    whole = rf"\d+|[1-9]\d{{0,2}}({group}\d{{3}})+{indian}"
    return literal(rf"[-+]?(({whole})([{mark}]\d*)?|[{mark}]\d+)(e[-+]?\d+)?")


def _survey_plain(table: Table, column: int) -> Survey | None:
    """The survey of a column as programs write it, in a fifth of the time; None for any other column."""
    text = f"c{column}::VARCHAR"
    if table.first_row(f"NOT regexp_full_match({text}, {literal(_PLAIN)})") is not None:
        return None
    dotted, grouped = f"contains({text}, '.')", f"regexp_full_match({text}, {literal(_LIKE_THOUSANDS)})"
    point, either = table.first_row(f"{dotted} AND NOT {grouped}"), None
    if point is None:
        either = table.first_row(f"{dotted} AND {grouped}")
    return Survey(1, 0, None, None, point, None, either, None)


def _survey(table: Table, column: int) -> Survey:
    kinds = f"""(
        SELECT row, {_text(column)} AS value, value IN ({ABSENT}) AS absent,
            regexp_full_match(value, {_pattern(".")}) AS point, regexp_full_match(value, {_pattern(",")}) AS comma,
            CASE WHEN point OR comma THEN true ELSE regexp_full_match(value, {literal(_DECORATED)}) END AS number
        FROM cells
    )"""
    aggregates = f"""
        count(*) FILTER (number), count(*) FILTER (NOT (number OR absent)),
        min(row) FILTER (NOT (point OR comma OR absent OR value IN ('none', {YES}, {NO}))),
        min(row) FILTER (value IN ('none', 'y', 'n', 't', 'f')),
        min(row) FILTER (point AND NOT comma), min(row) FILTER (comma AND NOT point),
        min(row) FILTER (point AND comma AND contains(value, '.')),
        min(row) FILTER (point AND comma AND contains(value, ','))
    """
    return Survey(*table.summarise(aggregates, kinds))


def _decimal_mark(table: Table, column: int, survey: Survey, marks_in_file: set[str]) -> str:
    if stated := table.request.options.decimal:
        if (against := survey.comma if stated == "." else survey.point) is not None:
            raise table.refusal(against, column, f", but `decimal` is {stated!r}. Correct the value or the spec.")
        return stated
    if survey.point is not None and survey.comma is not None:
        problem = ", but other rows have the other decimal mark. Use either points or commas throughout."
        raise table.refusal(max(survey.point, survey.comma), column, problem)
    if len(marks := survey.marks or marks_in_file) == 1:
        return next(iter(marks))
    doubtful = survey.either_comma
    if doubtful is None and not table.decimal_points:
        doubtful = survey.either_point
    if doubtful is not None:
        remedy = 'Say which mark is the decimal one, with `decimal = "."` or `decimal = ","` in the spec.'
        raise table.refusal(doubtful, column, f", which could have decimals or thousands. {remedy}")
    return "."


def _parsed(column: int, mark: str) -> str:
    text = _text(column)
    plain = f"translate({text}, {literal(mark + _OTHER_MARK[mark] + _SPACERS)}, '.')"
    return f"CASE WHEN {text} IN ({YES}) THEN 1 WHEN {text} IN ({NO}) THEN 0 ELSE try_cast({plain} AS DOUBLE) END"
