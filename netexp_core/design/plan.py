"""The part of the analysis that is fixed before any outcome is seen."""

from dataclasses import dataclass, replace
from typing import Literal

Estimator = Literal["exposure", "difference"]


@dataclass(frozen=True)
class Plan:
    """The primary estimator of the launch effect, and the spillover that it was chosen for.

    `spillover` is in the outcome's units where `outcome_sd` is given, and otherwise in standard deviations.
    None means that nothing was said about its size.
    """

    estimator: Estimator = "difference"
    spillover: float | None = None
    outcome_sd: float | None = None

    def in_sds(self) -> "Plan":
        """The same plan for another metric, whose units the spillover was not given in."""
        if self.spillover is None or self.outcome_sd is None:
            return self
        return replace(self, spillover=self.spillover / self.outcome_sd, outcome_sd=None)

    def spillover_for(self, residual_sd: float) -> float | None:
        """The spillover in the units of an outcome with this standard deviation after adjustment."""
        if self.spillover is None or self.outcome_sd is not None:
            return self.spillover
        return self.spillover * residual_sd
