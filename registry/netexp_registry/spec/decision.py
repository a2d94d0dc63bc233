"""[decision]: the experiment's period, and the thresholds of its verdict."""

from datetime import UTC, date, datetime, time, timedelta
from typing import Annotated, Self
from zoneinfo import ZoneInfo

from pydantic import Field, model_validator

from .section import Section
from .values import Positive, Share


class DecisionSpec(Section):
    start: date | None = None
    end: date | None = None
    alpha: Annotated[float, Field(ge=0.001, le=0.5, strict=True)] = 0.05
    intended_shares: dict[str, Positive] | None = None
    most_unknown: Share = 0.1
    stale_after_hours: Positive = 48.0

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if self.start and self.end and self.end < self.start:
            raise ValueError(f"`end` is {self.end}, before `start`. Give the last day of the experiment.")
        if self.intended_shares and abs(sum(self.intended_shares.values()) - 1) > 1e-6:
            raise ValueError("`intended_shares` must add up to 1.")
        return self

    def period(self, began: datetime, timezone: str) -> tuple[datetime, datetime | None]:
        """From the start of the first day, or else `began`, to the close of the last day."""

        def opening(day: date) -> datetime:
            return datetime.combine(day, time(), ZoneInfo(timezone)).astimezone(UTC)

        start = opening(self.start) if self.start else began
        return start, opening(self.end + timedelta(days=1)) if self.end else None
