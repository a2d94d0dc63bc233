"""The part of the analysis that is fixed before any outcome is seen."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal, TypedDict, Unpack, get_args

from ..errors import InputError, check_choice

Estimator = Literal["exposure", "difference"]
Exposure = Literal["auto", "share", "weighted", "count", "threshold", "two-hop", "contagion"]
Balancing = Literal["auto", "none", "pairs", "rerandomise", "softblock", "softblock-tree", "greedy-neighbours"]
Noise = Literal["auto", "network", "independent"]


class AnalysisOptions(TypedDict, total=False):
    """The settings of a Plan that users choose. None leaves one as it is."""

    estimator: Estimator | None
    exposure: Exposure | None
    threshold: float | None
    layers: Sequence[str] | None
    noise: Noise | None


@dataclass(frozen=True)
class Plan:
    """The primary estimator of the launch effect, and the spillover that it was chosen for.

    `spillover` is in the outcome's units where `outcome_sd` is given, and otherwise in standard deviations.
    None means that nothing was said about its size. `exposure`, `threshold`, `layers` and `noise` shape the
    exposure regression. `block_effects` says that the blocks are the user's own, and worth a fixed effect each.
    `interactions` gives each arm its own slopes on the covariates, as suits a design that was balanced on them.
    """

    estimator: Estimator = "difference"
    spillover: float | None = None
    outcome_sd: float | None = None
    exposure: Exposure = "auto"
    threshold: float = 0.5
    layers: tuple[str, ...] = ()
    noise: Noise = "auto"
    block_effects: bool = False
    interactions: bool = False

    def __post_init__(self) -> None:
        for name, choices in {"estimator": Estimator, "exposure": Exposure, "noise": Noise}.items():
            check_choice(name, getattr(self, name), get_args(choices))
        if not 0 < self.threshold <= 1:
            raise InputError(f"`threshold` is {self.threshold}, but must be a share above 0 and at most 1.")

    def amended(self, **options: Unpack[AnalysisOptions]) -> "Plan":
        """This plan with other settings. Naming an exposure model or layers asks for the exposure regression."""
        for name in options:
            check_choice("option", name, AnalysisOptions.__annotations__)
        changes: dict[str, Any] = {name: value for name, value in options.items() if value is not None}
        if "layers" in changes:
            layers = changes["layers"]
            changes["layers"] = (layers,) if isinstance(layers, str) else tuple(map(str, layers))
        if changes.get("exposure", "auto") != "auto" or changes.get("layers"):
            changes.setdefault("estimator", "exposure")
        return replace(self, **changes)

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
