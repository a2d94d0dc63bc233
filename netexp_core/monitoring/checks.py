"""Tests that an experiment's data look like a draw from its design. Each takes its variance over the coins."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import special

from ..arrays import Bools, Floats
from ..assignment import Assignment
from ..covariates import numeric_columns
from ..errors import InputError, listing
from ..tables import unit_columns

# Checks are run at every look and a failure stops the verdict, so only strong evidence counts.
FAILS_BELOW = 0.001


@dataclass(frozen=True)
class Check:
    name: str
    passed: bool
    finding: str
    p_value: float | None = None


def sample_ratio(assignment: Assignment, present: Any = None, intended: Mapping[str, float] | None = None) -> Check:
    """Whether the arms hold the shares of the `present` units, by default all, that the design could give them.

    Large clusters make those shares vary far more than a test over units would allow. For an experiment
    randomised elsewhere, the coins are also compared with the `intended` shares.
    """
    design = assignment.design
    present = np.ones(design.network.units, dtype=bool) if present is None else np.asarray(present, dtype=bool)
    p_value = _p_values(assignment, present.astype(float)[:, None])[0]
    if intended is not None:
        if set(intended) != set(design.arms):
            raise InputError(f"Shares are given for {listing(intended)}, but the arms are {listing(design.arms)}.")
        expected = design.coins.count * np.array([intended[arm] for arm in design.arms])
        squares = ((assignment.coins_by_arm() - expected) ** 2 / expected).sum()
        p_value = min(1.0, 2 * min(p_value, special.chdtrc(len(expected) - 1, squares)))
    counted = present & assignment.design.compared
    shares = np.bincount(assignment.arm_codes[counted], minlength=len(design.arms)) / max(counted.sum(), 1)
    return _tested("sample ratio", p_value, f"The units are split {_by_arm(assignment, shares)}.")


def covariate_balance(assignment: Assignment, covariates: Any, *, id: str | None = None) -> Check:
    """Whether any covariate differs between the arms by more than the design allows."""
    columns = numeric_columns(unit_columns(assignment.design.network, covariates, id))
    if not columns:
        return Check("covariate balance", True, "There are no covariates that vary.")
    compared = assignment.design.compared
    p_values = np.array([_p_values(assignment, _centred(values, compared))[0] for values in columns.values()])
    finding = f"The least balanced of {len(columns)} is {list(columns)[p_values.argmin()]!r}."
    return _tested("covariate balance", min(1.0, len(columns) * p_values.min()), finding)


def differential_attrition(assignment: Assignment, observed: Any) -> Check:
    """Whether outcomes go missing more often in one arm, which would make the arms unlike."""
    compared, missing = assignment.design.compared, ~np.asarray(observed, dtype=bool)
    arms, count = assignment.arm_codes[compared], len(assignment.design.arms)
    rates = np.bincount(arms, missing[compared], count) / np.maximum(np.bincount(arms, minlength=count), 1)
    finding = f"Outcomes are missing for {_by_arm(assignment, rates)}." if rates.any() else "No outcome is missing."
    return _tested("differential attrition", _p_values(assignment, _centred(missing, compared))[0], finding)


def _p_values(assignment: Assignment, values: Floats) -> Floats:
    """For each of (units, columns) fixed values, a test that their total in some arm is as the design expects."""
    coins = assignment.design.coins
    slopes, faces = coins.total(values), coins.shares.shape[1]
    tested, largest = range(faces == 2, faces), np.zeros(values.shape[1])
    for face in tested:
        chance = coins.chance(face)
        apart = coins.decorrelate(slopes, face)
        variance = (chance * (1 - chance)) @ apart**2
        excess = np.abs(((assignment.landed == face) - chance) @ slopes)
        # A total of a few rare values is far from normal, the more so in a small arm, so up to one coin is forgiven.
        lopsided = np.abs((1 - 2 * chance)[:, None] * apart).max(axis=0)
        excess = np.maximum(excess - np.maximum(lopsided, np.abs(values).max(axis=0) / 2), 0)
        largest = np.maximum(largest, excess / np.sqrt(np.maximum(variance, 1e-12)))
    return np.minimum(1, 2 * len(tested) * special.ndtr(-largest))


def _centred(values: Floats | Bools, used: Bools) -> Floats:
    return ((values - values[used].mean()) * used)[:, None]


def _by_arm(assignment: Assignment, shares: Floats) -> str:
    return ", ".join(f"{share:.1%} {arm}" for share, arm in zip(shares, assignment.design.arms, strict=True))


def _tested(name: str, p_value: float, finding: str) -> Check:
    return Check(name, bool(p_value >= FAILS_BELOW), finding, float(p_value))
