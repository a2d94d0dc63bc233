"""When an analysis happens and what came before it, and the levels that its intervals therefore need."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import NamedTuple

import numpy as np

from netexp_core.arrays import Floats
from netexp_core.estimates import Estimate
from netexp_core.monitoring.looks import SKETCH, Look, nominal_levels, spent_by, take_look
from netexp_registry.store.looks import StoredLook


@dataclass(frozen=True)
class Circumstances:
    """All that an analysis knows beside the outcomes. The defaults describe one look at finished data."""

    as_of: datetime = field(default_factory=lambda: datetime.now(UTC))
    start: datetime | None = None
    end: datetime | None = None  # as planned
    ongoing: bool = False  # whether more looks are to be expected, even without a planned end
    earlier: Sequence[StoredLook] = ()
    unknown_share: float = 0.0  # of the outcome rows, whose id is no unit's
    events: bool = False
    newest_event: datetime | None = None
    denominators: Mapping[str, Floats] = field(default_factory=dict)  # of ratio metrics, whose outcomes are linearised
    before: Mapping[str, Floats] = field(default_factory=dict)  # each metric over the time before assignment

    @property
    def final(self) -> bool:
        return self.as_of >= self.end if self.end else not self.ongoing


class Reading(NamedTuple):
    """This look. `levels` holds the level for each single interval of a family, such that all hold together."""

    levels: dict[str, float]
    look: StoredLook
    earlier: list[StoredLook]  # those that the levels allow for
    ignored: int  # earlier looks at other data that they do not allow for


def read_families(families: Mapping[str, Sequence[Estimate]], now: Circumstances, alpha: float) -> Reading:
    values = [round(estimate.value, 12) for estimates in families.values() for estimate in estimates]
    # A look at the same data is superseded by this one, and so is a final look at data that have since been corrected.
    # A final look stands if the end was then moved: its error rate is spent.
    others = [look for look in now.earlier if look.values != values]
    earlier = (
        [look for look in others if look.spent < 1 or look.end not in (None, now.end)] if now.end or now.ongoing else []
    )
    if now.final:
        spent = 1.0
    elif now.end and now.start:
        spent = spent_by(
            max((now.as_of - now.start).total_seconds(), 0) / max((now.end - now.start).total_seconds(), 1)
        )
    else:
        spent = 1 - 0.5 / (len(earlier) + 1) ** 0.5  # always leaves something for one more look
    levels, directions = {}, {}
    for name, estimates in families.items():
        looks = [*(_restored(look, name) for look in earlier), take_look(estimates, spent)]
        levels[name] = 1 - nominal_levels(looks, alpha)[-1]
        directions[name] = [np.trim_zeros(row.round(6), "b").tolist() for row in looks[-1].directions]
    look = StoredLook(as_of=now.as_of, end=now.end, spent=spent, directions=directions, values=values, trend=[])
    return Reading(levels, look, earlier, len(others) - len(earlier))


def _restored(look: StoredLook, family: str) -> Look:
    rows = [np.pad(row, (0, SKETCH - len(row))) for row in look.directions.get(family, [])]
    return Look(look.spent, np.array(rows).reshape(-1, SKETCH))
