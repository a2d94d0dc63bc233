"""[enrolment]: a holdout, a ramp, and what becomes of units that arrive after the lock."""

from typing import Literal, Self

from pydantic import model_validator

from netexp_core.design.ramps import check_ramp

from .section import Section
from .values import Number


class EnrolmentSpec(Section):
    holdout: Number = 0.0
    ramp: tuple[Number, ...] = (1.0,)
    reached: Number | None = None
    arrivals: Literal["enrol", "run", "never"] = "enrol"

    @property
    def step(self) -> float:
        """The step of the ramp that is asked for."""
        return self.ramp[0] if self.reached is None else self.reached

    @property
    def has_waves(self) -> bool:
        return self.ramp != (1.0,) or self.holdout > 0

    @model_validator(mode="after")
    def _possible(self) -> Self:
        check_ramp(self.ramp, self.holdout, self.reached)
        return self
