"""Refusals. Each message names the cause and the remedy, in the experimenter's words."""

import difflib
from collections.abc import Iterable

SHOWN = 8


class NetexpError(Exception):
    """Base of every refusal."""


class InputError(NetexpError, ValueError):
    """An argument, a spec or a file cannot be used as it is."""


class DesignError(NetexpError):
    """The experiment cannot be randomised, or changed, as asked."""


class EstimationError(NetexpError):
    """The data cannot support the estimate or its interval."""


def listing(values: Iterable[object]) -> str:
    """The first few values, quoted, for a message."""
    items = list(values)
    more = f" and {len(items) - SHOWN:,} more" if len(items) > SHOWN else ""
    return ", ".join(repr(str(item)) for item in items[:SHOWN]) + more


def suggestion(name: object, known: Iterable[object]) -> str:
    """A sentence that offers the nearest known name, or else lists them."""
    names = [str(item) for item in known]
    nearest = difflib.get_close_matches(str(name), names, n=1)
    return f"Did you mean {nearest[0]!r}?" if nearest else f"Choose from {listing(names)}."


def check_choice(name: str, value: object, choices: Iterable[object]) -> None:
    """Refuse a setting that is not one of its choices."""
    known = list(choices)
    if value not in known:
        raise InputError(f"`{name}` cannot be {value!r}. {suggestion(value, known)}")
