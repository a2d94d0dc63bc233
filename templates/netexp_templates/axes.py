"""Where a chart puts its marks. Positions are percentages, so a chart fits any width and its text keeps its size."""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta

from .numbers import percent, power_of, to_place

MOST_STEPS = 4


@dataclass(frozen=True)
class Axis:
    """A linear scale from `low` to `high`, with labelled ticks."""

    low: float
    high: float
    ticks: list[tuple[float, str]]

    def at(self, value: float) -> str:
        return f"{100 * (value - self.low) / (self.high - self.low):.2f}%"


def axis(values: Iterable[float], *, shares: bool = False) -> Axis:
    """A scale with round ticks that holds zero and every value. With `shares` they are labelled in per cent."""
    points = [0.0, *values]
    low, high = min(points), max(points)
    if low == high:
        high = 1.0
    place = power_of((high - low) / MOST_STEPS)
    for multiple in (1, 2, 5, 10, 20):
        step = multiple * 10.0**place
        first, last = math.floor(low / step), math.ceil(high / step)
        if last - first <= MOST_STEPS:
            break
    marks = [i * step for i in range(first, last + 1)]
    ticks = [(mark, percent(mark) if shares else to_place(mark, place, trim=True)) for mark in marks]
    return Axis(marks[0], marks[-1], ticks)


def timeline(times: Sequence[str]) -> tuple[list[float], list[tuple[float, str]]]:
    """Where each of several rising times lies from 0 to 1, and labels in UTC for a few that lie well apart."""
    moments = [datetime.fromisoformat(time).astimezone(UTC) for time in times]
    span = moments[-1] - moments[0]
    places = [(moment - moments[0]) / span if span else 1.0 for moment in moments]
    style = "%H:%M" if span < timedelta(days=1) else "%d %b" if span < timedelta(days=300) else "%b %Y"
    ticks: list[tuple[float, str]] = []
    for place, moment in zip(reversed(places), reversed(moments), strict=True):
        if not ticks or ticks[-1][0] - place >= 0.95 / MOST_STEPS:
            ticks.append((place, moment.strftime(style)))
    return places, ticks[::-1]


def estimate_axis(estimates: Iterable[Mapping[str, float]]) -> Axis:
    """A scale that holds zero, and every estimate with its interval."""
    return axis(estimate[key] for estimate in estimates for key in ("low", "value", "high"))
