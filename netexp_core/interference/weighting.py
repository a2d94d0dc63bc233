"""Horvitz-Thompson and Hajek estimates of the contrast between two exposure conditions.

They assume that a unit's outcome is the same under every draw that meets a condition, and that the draw does not
decide whose outcome is missing. They assume nothing about how outcomes differ between conditions.
"""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal

import numpy as np

from ..arrays import Bools, Floats
from ..assignment import Assignment
from ..errors import EstimationError, InputError, check_choice
from ..estimates import Estimate
from .conditions import Condition, Neighbourhoods
from .pivots import Pivots, find_pivots, overlap, variance_bound
from .sample import Sample, prepare_sample

Effect = Literal["launch", "direct", "spillover"]

# Whether the unit, and whether its neighbours, are treated. Each is compared with neither being so.
TREATED: dict[Effect, tuple[bool, bool]] = {"launch": (True, True), "direct": (True, False), "spillover": (False, True)}
FEWEST_EFFECTIVE_COINS = 5


def horvitz_thompson(
    assignment: Assignment,
    outcome: Any,
    *,
    share: float = 1.0,
    effect: Effect = "launch",
    arm: str | None = None,
    level: float = 0.95,
    id: str | None = None,
) -> Estimate:
    """The unbiased estimate of an effect, over the units with an outcome that are likely to meet both conditions.

    A condition asks for at least `share` of a unit's neighbours to be in an arm; 0 means its own arm alone.
    """
    return exposure_conditions(assignment, outcome, share=share, id=id).contrast(effect, arm).horvitz_thompson(level)


def hajek(
    assignment: Assignment,
    outcome: Any,
    *,
    share: float = 1.0,
    effect: Effect = "launch",
    arm: str | None = None,
    level: float = 0.95,
    id: str | None = None,
) -> Estimate:
    """The same effect as `horvitz_thompson`, from weighted means: slightly biased, and usually far less noisy."""
    return exposure_conditions(assignment, outcome, share=share, id=id).contrast(effect, arm).hajek(level)


def exposure_conditions(
    assignment: Assignment, outcome: Any, *, share: float = 1.0, id: str | None = None
) -> "ConditionAnalysis":
    """Every condition's counts and every contrast, from chances that are each worked out once and only if needed."""
    assignment.design.require_plain_coins("exposure conditions")
    return ConditionAnalysis(prepare_sample(assignment, outcome, id=id), Neighbourhoods(assignment.design, share))


@dataclass(frozen=True)
class ConditionCount:
    """Units that met a condition in this draw, that never can, and that can but too rarely to be weighted."""

    condition: str
    reached: int
    never: int
    rarely: int


@dataclass(frozen=True, eq=False, repr=False)
class ConditionAnalysis:
    """One outcome under the exposure conditions of one share of neighbours."""

    sample: Sample
    neighbourhoods: Neighbourhoods

    @property
    def effects(self) -> tuple[Effect, ...]:
        """The effects that these conditions define."""
        return tuple(TREATED) if self.neighbourhoods.ties.nnz else ("launch",)

    def counts(self) -> list[ConditionCount]:
        """For each condition, counts among all units, with an outcome or not."""
        landed = self.sample.assignment.landed
        return [
            ConditionCount(
                each.name,
                int((each.slack(landed) >= 0).sum()),
                int((~each.possible).sum()),
                int((each.possible & ~each.likely).sum()),
            )
            for each in self._conditions.values()
        ]

    def contrast(self, effect: Effect = "launch", arm: str | None = None) -> "Contrast":
        check_choice("effect", effect, TREATED)
        if effect not in self.effects:
            raise InputError(f"The {effect} effect needs a network with ties, and a `share` of neighbours above 0.")
        design = self.neighbourhoods.design
        index, (own, others) = design.arm_index(arm), TREATED[effect]
        if self.neighbourhoods.ties.nnz:
            estimand = f"{effect} effect"
        else:
            estimand = "effect of a unit's own arm" if design.network.edges else "average treatment effect"
        return Contrast(self.sample, (self._conditions[index * own, index * others], self._conditions[0, 0]), estimand)

    @cached_property
    def _conditions(self) -> dict[tuple[int, int], Condition]:
        treatments = range(1, len(self.neighbourhoods.design.arms))
        pairs = [(arm * TREATED[effect][0], arm * TREATED[effect][1]) for arm in treatments for effect in self.effects]
        return {pair: Condition(self.neighbourhoods, *pair) for pair in [(0, 0), *pairs]}


@dataclass(frozen=True, eq=False, repr=False)
class Contrast:
    """The mean outcome under the first condition, less that under the second."""

    sample: Sample
    conditions: tuple[Condition, Condition]
    estimand: str

    @cached_property
    def included(self) -> Bools:
        """The units that the effect is averaged over."""
        return self.sample.observed & self.conditions[0].likely & self.conditions[1].likely

    def horvitz_thompson(self, level: float = 0.95) -> Estimate:
        self._effective_coins()
        value, variance = self.unbiased()
        return self._estimate(value, variance, math.inf, "Horvitz-Thompson", level)

    def unbiased(self) -> tuple[float, float]:
        """The Horvitz-Thompson estimate and its variance bound, however few coins they rest on."""
        terms = [weights * self._outcome / self.included.sum() for weights in self._weights]
        losses = [pivots.pivotal @ values for pivots, values in zip(self._pivots, terms, strict=True)]
        return float(terms[0].sum() - terms[1].sum()), self._variance(terms, losses)

    def hajek(self, level: float = 0.95) -> Estimate:
        df = self._effective_coins() - 1
        means, terms, losses = [], [], []
        for weights, pivots in zip(self._weights, self._pivots, strict=True):
            shares = weights / weights.sum()
            means.append(shares @ self._outcome)
            terms.append(shares * (self._outcome - means[-1]))
            # A coin pulls the mean towards itself, which shrinks its residual.
            losses.append(pivots.pivotal @ terms[-1] / np.sqrt(1 - pivots.pivotal @ shares))
        return self._estimate(means[0] - means[1], self._variance(terms, losses), df, "Hajek", level)

    @cached_property
    def _outcome(self) -> Floats:
        return np.where(self.included, self.sample.outcome, 0)

    @cached_property
    def _weights(self) -> list[Floats]:
        landed = self.sample.assignment.landed
        return [
            (self.included & (each.slack(landed) >= 0)) / np.where(self.included, each.chance, 1)
            for each in self.conditions
        ]

    @cached_property
    def _pivots(self) -> list[Pivots]:
        return [find_pivots(each, self.sample.assignment.landed) for each in self.conditions]

    def _effective_coins(self) -> float:
        """How many equal coins the thinner condition is worth. Too few are refused."""
        around = self.conditions[0].neighbourhoods
        remedy = "Ask for a smaller share of neighbours, or rely on" if around.ties.nnz else "Rely on"
        if not self.included.any():
            raise EstimationError(
                f"No unit with an outcome has a fair chance of both {self.conditions[0].name!r} and "
                f"{self.conditions[1].name!r} under this design. {remedy} the regression estimate."
            )
        worth = []
        for each, weights, pivots in zip(self.conditions, self._weights, self._pivots, strict=True):
            held = pivots.pivotal @ weights
            worth.append(float(weights.sum() ** 2 / (held @ held)) if held.any() else 0.0)
            if worth[-1] < FEWEST_EFFECTIVE_COINS - 1e-9:
                raise EstimationError(
                    f"The units that met {each.name!r} ({np.count_nonzero(weights):,}) are worth "
                    f"{math.floor(worth[-1] + 1e-9)} independent ones, and an interval needs "
                    f"{FEWEST_EFFECTIVE_COINS}. {remedy} the regression estimate."
                )
        return min(worth)

    def _variance(self, terms: list[Floats], losses: list[Floats]) -> float:
        assignment = self.sample.assignment
        overlaps = overlap(self._pivots, terms) if self.conditions[0].neighbourhoods.ties.nnz else None
        return variance_bound(assignment.design.coins, assignment.landed, losses[0] - losses[1], overlaps)

    def _estimate(self, value: float, variance: float, df: float, name: str, level: float) -> Estimate:
        used, observed = int(self.included.sum()), int(self.sample.observed.sum())
        among = f" among the {used:,} of {observed:,} units likely to meet both conditions" if used < observed else ""
        method = f"{name}, conservative variance: {self.conditions[0].name} against {self.conditions[1].name}"
        return Estimate.from_se(
            value, math.sqrt(variance), df, estimand=self.estimand + among, method=method, level=level
        )
