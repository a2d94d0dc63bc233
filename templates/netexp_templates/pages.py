"""Render a run's record as one self-contained HTML page. docs/reports.md describes the record."""

from collections.abc import Iterable, Mapping, Sequence
from datetime import UTC, datetime
from functools import cache
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined, pass_context
from jinja2.runtime import Context
from markupsafe import Markup

from . import numbers
from .axes import axis, estimate_axis, timeline

GENERATOR = '<meta name="generator" content="netexp">'
MOST_BYTES = 1_900_000
ROW_LIMITS = (200, 50, 10, 1)  # for each list on a page; the first at which the page fits is used
LONGEST_NAME = 400


def render_design(record: Mapping[str, Any]) -> str:
    """The design report: the decision, its grounds and the planned analysis."""
    return _render("design.html", {"picture": None, **record})


def render_results(record: Mapping[str, Any]) -> str:
    """The results report: the verdict first, then everything needed to check it."""
    return _render("results.html", {"departures": [], **record})


def render_index(record: Mapping[str, Any]) -> str:
    """The list of a home's `experiments` and `runs`, as they stood `at` some time."""
    return _render("index.html", record)


def _render(template: str, record: Mapping[str, Any]) -> str:
    for most_rows in ROW_LIMITS:
        page = _environment().get_template(template).render(record, most_rows=most_rows)
        if len(page.encode()) < MOST_BYTES:
            break
    return page


@pass_context
def _listed(context: Context, items: Sequence[Any], rows_each: float = 1) -> Sequence[Any]:
    """The first of the items, as many as the page has room for."""
    return items[: max(round(context["most_rows"] / rows_each), 1)]


@pass_context
def _unlisted(context: Context, items: Sequence[Any], noun: str, rows_each: float = 1) -> Markup:
    """A line that counts what `listed` leaves out."""
    left = len(items) - len(_listed(context, items, rows_each))
    line = Markup("""<p class="aside">{} not shown. The run's record has them all.</p>""")
    return line.format(numbers.plural(left, f"more {noun}")) if left else Markup()


def _leading(items: Iterable[Mapping[str, Any]], key: str, value: Any) -> list[Mapping[str, Any]]:
    """The items, with those that have the value first."""
    return sorted(items, key=lambda item: item[key] != value)


def _name(text: str) -> Markup:
    """A user's text, escaped, and isolated so that a right-to-left name cannot reorder the numbers beside it."""
    text = str(text)
    return Markup("<bdi>{}</bdi>").format(text if len(text) <= LONGEST_NAME else text[:LONGEST_NAME] + "…")


def _arm(text: str) -> Markup:
    """An arm's name. A mere code, such as 1 or B, needs the word "arm" to read well in a sentence."""
    is_code = sum(map(str.isalpha, text)) < 2 or text.lower() in ("true", "false", "yes", "no")
    return _name(f"arm {text}" if is_code else text)


def _moment(time: str | datetime) -> str:
    return f"{datetime.fromisoformat(str(time)).astimezone(UTC):%Y-%m-%d %H:%M} UTC"


@cache
def _environment() -> Environment:
    environment = Environment(
        loader=PackageLoader(__package__, "html"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        auto_reload=False,
    )
    environment.globals.update(axis=axis, estimate_axis=estimate_axis, timeline=timeline, generator=Markup(GENERATOR))
    environment.filters.update(
        listed=_listed,
        unlisted=_unlisted,
        leading=_leading,
        name=_name,
        arm=_arm,
        moment=_moment,
        figure=numbers.figure,
        like=numbers.like,
        lift=numbers.lift,
        number=numbers.count,
        plural=numbers.plural,
        percent=numbers.percent,
        p_value=numbers.p_value,
    )
    return environment
