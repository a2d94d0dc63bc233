"""The spec's [enrolment]: a holdout, a ramp, and what becomes of units that arrive after the lock."""

from typing import Annotated, Literal, Self

from pydantic import BaseModel, Field, model_validator

from netexp_core.design.ramps import check_ramp

Share = Annotated[float, Field(strict=True, allow_inf_nan=False)]


class EnrolmentSettings(BaseModel):
    holdout: Share = 0.0
    ramp: tuple[Share, ...] = (1.0,)
    reached: Share | None = None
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
