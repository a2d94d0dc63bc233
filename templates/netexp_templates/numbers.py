"""Numbers as a reader should see them, at any scale."""

import math
from collections.abc import Mapping
from decimal import Decimal
from typing import Any

MINUS = "\N{MINUS SIGN}"
ABSENT = "\N{EN DASH}"
_SUPERSCRIPT = str.maketrans("-0123456789", "⁻⁰¹²³⁴⁵⁶⁷⁸⁹")
# Beyond these powers of ten, a row of zeros is harder to read than an exponent.
_PLAIN_POWERS = range(-5, 12)


def power_of(value: float) -> int:
    """The power of ten of the leading digit."""
    return Decimal(str(value)).adjusted() if value else 0


def to_place(value: float, place: int, *, signed: bool = False, trim: bool = False) -> str:
    """Round to a multiple of 10**place. `trim` drops the zeros that end a fraction."""
    steps = round(Decimal(str(value)).scaleb(-place))
    if not steps:
        return "0"
    size = Decimal(abs(steps)).scaleb(place)
    power = 0 if size.adjusted() in _PLAIN_POWERS else size.adjusted()
    size = size.scaleb(-power)
    digits = f"{size.normalize() if trim else size:,f}"
    exponent = f"\N{MULTIPLICATION SIGN}10{str(power).translate(_SUPERSCRIPT)}" if power else ""
    return f"{MINUS if steps < 0 else '+' * signed}{digits}{exponent}"


def figure(value: float | None, digits: int = 3) -> str:
    """A number that has no interval, to a few significant digits."""
    return ABSENT if value is None else to_place(value, power_of(value) - digits + 1, trim=True)


def like(value: float | None, estimate: Mapping[str, Any], *, digits: int = 2, signed: bool = False) -> str:
    """Round to the first `digits` digits of the estimate's margin of error. A refused estimate has no margin.

    A bound smaller than that keeps one digit, so that an interval which excludes zero never seems to end on it.
    """
    if value is None:
        return ABSENT
    margin = (estimate["high"] - estimate["low"]) / 2 if "high" in estimate else 0
    place = power_of(margin) - digits + 1 if margin else power_of(value) - 3
    if value in (estimate.get("low"), estimate.get("high")):
        place = min(place, power_of(value))
    # An exact fit leaves a margin of rounding error, which would ask for every digit of a float.
    return to_place(value, max(place, power_of(value) - 11), signed=signed)


def lift(value: float, estimate: Mapping[str, Any]) -> str:
    """A relative change in per cent, rounded as by `like`."""
    return like(100 * value, {key: 100 * estimate[key] for key in ("low", "high")}, signed=True) + "%"


def count(value: float) -> str:
    return f"{value:,.0f}" if value == math.floor(value) else f"{value:,.1f}"


def plural(value: int, noun: str) -> str:
    return f"{count(value)} {noun}{'s' * (value != 1)}"


def percent(share: float) -> str:
    """A share that reads as 0% or 100% only when it is."""
    if 0 < share < 0.001:
        return "<0.1%"
    if 0.999 < share < 1 - 1e-12:
        return ">99.9%"
    return f"{to_place(100 * share, -1, trim=True)}%"


def p_value(value: float) -> str:
    if value < 0.001:
        return "<0.001"
    return f"{value:.3f}" if value < 0.1 else f"{value:.2f}"
