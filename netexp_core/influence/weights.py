"""Weights: how much likelier each unit's exposure is under a policy than it was in the study."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numba
import numpy as np
from scipy.special import expit

from ..arrays import Bools, Floats, Ints
from ..errors import InputError, suggestion
from ..regression.glm import fit_glm
from .layout import Layout
from .learners import cross_fit, steady_logistic
from .summaries import Columns, Setting

EXTRAPOLATED = 0.05  # the unsupported share from which an estimate is called an extrapolation
FEWEST_BEYOND = 10  # units that must lie at or beyond a share for it to be within the range of their peers
UNKNOWN_DISTANCE = 0.5  # for an unsupported exposure that has no place on the scale of treated shares


@dataclass(frozen=True, eq=False, repr=False)
class Support:
    """How far the data bear on a policy.

    `weights` has an entry for each unit, at most `cap`. `modelled` is the share of the policy's exposures that capped
    weights cannot stand for, which is left to the outcome model. `unsupported` is the part of that which lies beyond
    the study's range, so that the model extrapolates. `distance` is how far beyond, as a share of a unit's friends,
    on average over all exposures.
    """

    weights: Floats
    units: int
    cap: float
    modelled: float
    unsupported: float
    distance: float

    @property
    def effective_units(self) -> float:
        """Kish's effective sample size."""
        return float(self.weights.sum() ** 2 / (self.weights @ self.weights)) if self.weights.any() else 0.0

    @property
    def extrapolated(self) -> bool:
        return self.unsupported >= EXTRAPOLATED

    def to_dict(self) -> dict[str, Any]:
        names = "units", "effective_units", "cap", "modelled", "unsupported", "distance", "extrapolated"
        sizes = {"mean_weight": float(self.weights.sum() / self.units), "largest_weight": float(self.weights.max())}
        return {name: getattr(self, name) for name in names} | sizes

    def __repr__(self) -> str:
        return f"Support({self.effective_units:,.0f} of {self.units:,} units, {self.unsupported:.1%} unsupported)"


@dataclass(frozen=True)
class Chain:
    """A pooled density of 0/1 exposures: a logistic regression of each link on `given` and the links before it."""

    links: Sequence[str]
    given: Sequence[str]


def propensity(setting: Setting, layout: Layout, treated: Floats, learner: Any) -> Floats:
    """Each unit's estimated chance of treatment, given its own and its friends' covariates."""
    x = layout.unit_part(setting.columns, len(treated)).T
    offset: Floats = np.zeros(len(treated))
    if learner is not None:
        features, everyone = x[:, 1 : 1 + len(layout.fixed)], np.ones(len(x), bool)
        learned = cross_fit(learner, features, treated, everyone, setting.network.rank, "logistic")
        offset = learned.linear(features, np.arange(len(x)))
    return steady_logistic(x, treated, np.ones(len(x)), offset).predict(x, offset)


def exact_support(
    setting: Setting, policy: Floats, design: Floats, treated: Floats, included: Bools, cap: float, alike: bool
) -> Support:
    """From each unit's own two laws. `alike` says that every unit had the same known chance of treatment."""
    own, level = treated.astype(int), setting.level(treated)
    place = setting.starts[:-1] + level
    ratio = policy[own, place] / np.maximum(design[own, place], 1e-300)
    # Where chances may depend on covariates, one unit's exposure is no evidence about another's.
    band = np.frexp(setting.network.degree)[1]
    ranges = _ranges(band, own, level * setting.steps.per_strength, included & alike, cap)
    return _support(ratio, included, cap, *_shortfall(policy, design, setting.starts, cap, band, ranges))


def _ranges(band: Ints, own: Ints, share: Floats, counted: Bools, cap: float) -> Floats:
    """(bands, own treatment, 2): the treated shares between which units of about the same degree were seen."""
    ranges = np.tile([np.inf, -np.inf], (band.max() + 1, 2, 1))
    for index in range(len(ranges)):
        members = np.flatnonzero(counted & (band == index))
        beyond = max(FEWEST_BEYOND, round(len(members) / cap))
        for arm in range(2):
            if len(seen := np.sort(share[members[own[members] == arm]])) >= 2 * beyond:
                ranges[index, arm] = seen[beyond - 1], seen[-beyond]
    return ranges


def pooled_support(seen: Floats, wanted: Sequence[Floats], strange: Bools, included: Bools, cap: float) -> Support:
    """The ratio of pooled densities, as the odds that a row of columns came from the policy and not the study.

    `wanted` has the (units, columns) matrix of each draw of the policy. `strange` units are unsupported regardless.
    """
    x = np.vstack([seen, *wanted])
    weights = np.concatenate([included, *[included / len(wanted)] * len(wanted)])
    ratios = np.exp(np.clip(steady_logistic(x, np.arange(len(x)) >= len(seen), weights).linear(x), -50, 50))
    return _drawn_support(ratios.reshape(-1, len(seen)), strange, included, cap)


def chain_support(
    chain: Chain, seen: Columns, wanted: Sequence[Columns], strange: Bools, included: Bools, cap: float
) -> Support:
    """The ratio of two chains, one fitted to the study and one to draws of the policy."""
    names = [*chain.given, *chain.links]
    for name in names:
        if name not in seen:
            raise InputError(f"The chain names {name!r}, which is no covariate or summary. {suggestion(name, seen)}")
    count = len(included)
    x = np.vstack([np.column_stack([np.ones(count), *(rows[name] for name in names)]) for rows in (seen, *wanted)])
    ratios = np.ones(len(x))
    for link in range(1 + len(chain.given), x.shape[1]):
        sign = 2 * x[:, link] - 1
        if (np.abs(sign) != 1).any():
            raise InputError(f"The link {names[link - 1]!r} must be 0 or 1. Use a threshold, or leave out the chain.")
        study, policy = (
            expit(sign * fit_glm(rows[:, :link], rows[:, link], family="logistic").linear(x[:, :link]))
            for rows in (x[:count], x[count:])
        )
        ratios *= policy / np.maximum(study, 1e-12)
    return _drawn_support(ratios.reshape(-1, count), strange, included, cap)


def _drawn_support(ratios: Floats, strange: Bools, included: Bools, cap: float) -> Support:
    """The first row of `ratios` is at the study's exposures, and the others at draws of the policy."""
    unsupported = np.where(strange, 1, (1 - cap / np.maximum(ratios[1:], cap)).mean(axis=0))
    return _support(ratios[0], included, cap, unsupported, unsupported, UNKNOWN_DISTANCE * unsupported)


def _support(ratio: Floats, included: Bools, cap: float, *by_unit: Floats) -> Support:
    weights = np.minimum(ratio, cap) * included
    modelled, unsupported, distance = (float(values[included].mean()) for values in by_unit)
    # Weights should average 1 - modelled. Far less means that exposures which the densities promise did not occur.
    absent = max(1 - modelled - 2 * float(weights[included].mean()), 0.0)
    shares = min(modelled + absent, 1.0), min(unsupported + absent, 1.0)
    return Support(weights, int(included.sum()), cap, *shares, distance + UNKNOWN_DISTANCE * absent)


@numba.njit(cache=True, nogil=True)
def _shortfall(
    policy: Floats, design: Floats, starts: Ints, cap: float, band: Ints, ranges: Floats
) -> tuple[Floats, Floats, Floats]:
    """Each unit's `modelled`, `unsupported` and `distance`. Its range is that of its own law, and of its band."""
    modelled, unsupported, distance = np.zeros(len(band)), np.zeros(len(band)), np.zeros(len(band))
    for unit in range(len(band)):
        first, last = starts[unit], starts[unit + 1] - 1
        step = 1 / max(last - first, 1)
        for own in range(2):
            low, high, below, above = first, last, design[own, first], design[own, last]
            while below * cap < 1 and low < last:
                low += 1
                below += design[own, low]
            while above * cap < 1 and high > first:
                high -= 1
                above += design[own, high]
            least, most = ranges[band[unit], own, 0], ranges[band[unit], own, 1]
            if below * cap >= 1:
                least, most = min(least, (low - first) * step), max(most, (high - first) * step)
            for level in range(first, last + 1):
                excess, share = policy[own, level] - cap * design[own, level], (level - first) * step
                if excess > 0:
                    away = min(max(least - share, share - most, 0.0), 1.0)
                    modelled[unit] += excess
                    unsupported[unit] += excess * (away > 1e-9)
                    distance[unit] += excess * away
    return modelled, unsupported, distance
