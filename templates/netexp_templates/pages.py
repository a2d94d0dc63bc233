"""Render a run's record as one self-contained HTML page. docs/reports.md describes the record."""

from collections.abc import Mapping
from datetime import UTC, datetime
from functools import cache
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from . import numbers
from .axes import axis, estimate_axis


def render_design(record: Mapping[str, Any]) -> str:
    """The design report: the decision, its grounds and the planned analysis."""
    return _environment().get_template("design.html").render(record)


def render_results(record: Mapping[str, Any]) -> str:
    """The results report: the launch effect first, then everything needed to check it."""
    return _environment().get_template("results.html").render(record)


def _name(text: str) -> Markup:
    """A user's text, escaped, and isolated so that a right-to-left name cannot reorder the numbers beside it."""
    return Markup("<bdi>{}</bdi>").format(text)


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
    environment.globals.update(axis=axis, estimate_axis=estimate_axis)
    environment.filters.update(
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
