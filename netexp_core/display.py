"""Results as tables: in a terminal, in a notebook and in a data frame."""

import html
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import fields, is_dataclass
from itertools import islice
from typing import Any, TypeVar

from .errors import EstimationError, InputError

Row = dict[str, Any]
Item = TypeVar("Item")

MOST_PRINTED = 40
# A data frame has every column. These would make a printed table too wide to read.
_ESTIMATE_DETAILS = ("method", "level", "bias", "lean", "model_se")


class Tabular:
    """A result that describes itself in a few rows. A row's "refusal" gives the reason why it lacks an estimate."""

    def _rows(self) -> Iterable[Row]:
        return [_fields(self)]

    def _title(self) -> str:
        return type(self).__name__

    def _notes(self) -> list[str]:
        return []

    def to_frame(self) -> Any:
        """The rows as a pandas data frame, at full precision."""
        return frame(list(self._rows()))

    def __str__(self) -> str:
        cells, notes = self._printed()
        widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
        lines = ["  ".join([row[0].ljust(widths[0]), *map(str.rjust, row[1:], widths[1:])]) for row in cells]
        return "\n".join([self._title(), *lines, *notes])

    def __repr__(self) -> str:
        return str(self)

    def _repr_html_(self) -> str:
        cells, notes = self._printed()
        rows = "".join(f"<tr>{_tags('td' if place else 'th', row)}</tr>" for place, row in enumerate(cells))
        return f"<div>{_tags('p', self._title().splitlines())}<table>{rows}</table>{_tags('p', notes)}</div>"

    def _printed(self) -> tuple[list[list[str]], list[str]]:
        """The header and the first rows as text, and the notes to go under them."""
        rows = list(islice(self._rows(), MOST_PRINTED + 1))
        notes = [f"Only the first {MOST_PRINTED} rows are shown. `to_frame()` has them all."] * (
            len(rows) > MOST_PRINTED
        )
        rows = rows[:MOST_PRINTED]
        names = list(dict.fromkeys(name for row in rows for name in row if name != "refusal"))
        if "estimand" in names:
            labels = names[: names.index("value")] if "value" in names else names
            label = [] if "estimand" in labels or (labels and len(rows) > 1) else ["estimand"]
            rest = [name for name in names if name not in (*labels, "estimand", *_ESTIMATE_DETAILS)]
            names = [*labels, *label, *rest]
        cells = [names, *([_cell(name, row.get(name)) for name in names] for row in rows)] if rows else []
        refusals = dict.fromkeys(row["refusal"] for row in rows if "refusal" in row)
        estimates = [row for row in rows if "estimand" in row]
        stated = dict.fromkeys(f"{100 * row['level']:.4g}% intervals; {row['method']}." for row in estimates)
        return cells, [*stated, *self._notes(), *refusals, *notes]


class ResultList(Tabular, list[Item]):
    """A list of results that prints as one table."""

    def _rows(self) -> Iterable[Row]:
        return _rows_of(iter(self))

    def _title(self) -> str:
        return f"Results: {len(self):,}"


class ResultDict(Tabular, dict[str, Item]):
    """Results by name, which print as one table."""

    def _rows(self) -> Iterable[Row]:
        return _rows_of(dict(self))

    def _title(self) -> str:
        return f"Results: {len(self):,}"


def to_frame(results: Any) -> Any:
    """A pandas data frame of one result, or of a list or mapping of them. A mapping's keys are the column "key".

    On its own, a design, assignment or clustering gives a row for each unit. Among others it gives its printed rows.
    """
    return results.to_frame() if isinstance(results, Tabular) else frame(list(_rows_of(results)))


def frame(table: list[Row] | Mapping[str, Any]) -> Any:
    import pandas  # a slow import that only a data frame needs

    return pandas.DataFrame(table)


def estimate_row(compute: Callable[[], Any], **labels: Any) -> Row:
    """The labels and then an estimate's fields, or the reason why it was refused."""
    try:
        return labels | _fields(compute())
    except EstimationError as refusal:
        return labels | {"refusal": str(refusal)}


def _rows_of(results: Any) -> Iterator[Row]:
    if isinstance(results, Tabular):
        yield from results._rows()
    elif is_dataclass(results) or hasattr(results, "_asdict"):
        yield _fields(results)
    elif isinstance(results, Mapping):
        for key, result in results.items():
            for row in _rows_of(result):
                yield {"key": None} | row | {"key": (key, row["key"]) if "key" in row else key}
    elif isinstance(results, (list, tuple, Iterator)):
        for result in results:
            yield from _rows_of(result)
    else:
        raise InputError(f"`to_frame` takes results, or a list or mapping of them, but got a {type(results).__name__}.")


def _fields(result: Any) -> Row:
    """A result's fields, without those that it keeps out of its repr, which are the large ones."""
    if hasattr(result, "_asdict"):
        return dict(result._asdict())
    return {item.name: getattr(result, item.name) for item in fields(result) if item.repr}


def _cell(name: str, value: Any) -> str:
    if value is None:
        return "-"
    if isinstance(value, float):
        large = 1e4 <= abs(value) < 1e12
        return format(value, ".2g" if name == "p_value" else ",.0f" if large else ".4g")
    text = f"{value:,}" if type(value) is int else str(value)
    return text if text.isprintable() else repr(text)


def _tags(tag: str, texts: Iterable[str]) -> str:
    return "".join(f"<{tag}>{html.escape(text)}</{tag}>" for text in texts)
