"""[outcomes]: the files that hold one row a unit, or one an event."""

from typing import Self

from pydantic import model_validator

from .section import FileSection
from .values import Days, File, Text, Zone


class OutcomesSpec(FileSection):
    table: File
    id: Text
    timezone: Zone | None = None
    time: Text | None = None
    key: Text | None = None
    before_days: Days = 28.0

    @model_validator(mode="after")
    def _needs_time(self) -> Self:
        if not self.time and (self.key or self.before_days != type(self).model_fields["before_days"].default):
            raise ValueError("`key` and `before_days` are for events. Add `time`, the column that says when each was.")
        return self
