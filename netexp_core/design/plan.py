"""The part of the analysis that is fixed before any outcome is seen."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal

from ..errors import InputError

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


def checked_spillover(spillover: float | Sequence[float], outcome_sd: float | None) -> tuple[float, float]:
    """The spillover as a range, which has equal ends where it is one number."""
    if outcome_sd is not None and not 0 < outcome_sd < math.inf:
        raise InputError(f"`outcome_sd` is {outcome_sd}, but must be a number above 0.")
    ends = list(spillover) if isinstance(spillover, Sequence) else [spillover, spillover]
    if len(ends) != 2 or isinstance(spillover, str) or not 0 <= ends[0] <= ends[1] < math.inf:
        raise InputError(f"`spillover` is {spillover!r}, but must be a number of 0 or more, or a range [low, high].")
    return float(ends[0]), float(ends[1])
