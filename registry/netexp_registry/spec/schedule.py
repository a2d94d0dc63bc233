"""[schedule]: when a served experiment runs."""

from datetime import UTC, datetime

from cronsim import CronSim, CronSimError
from pydantic import field_validator

from .section import Section
from .values import Text, Zone


class ScheduleSpec(Section):
    cron: Text
    timezone: Zone = "UTC"

    @field_validator("cron")
    @classmethod
    def _valid_cron(cls, cron: str) -> str:
        try:
            if len(cron.split()) != 5:
                raise CronSimError("It needs five fields")
            CronSim(cron, datetime.now(UTC))
        except CronSimError as error:
            raise ValueError(f"{cron!r} is not a schedule. {error}; '0 6 * * *' is every day at 06:00.") from None
        return cron
