"""Intervals that hold together over several estimates and over repeated looks.

Looks follow the same units while their outcomes accumulate, so bounds built for a growing sample do not apply. The
coins' influence gives the joint distribution of every estimate at every look, and the bounds are simulated from it.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy import special

from ..arrays import Floats
from ..errors import InputError
from ..estimates import Estimate

SKETCH = 2048  # numbers kept of an estimate's influence
DRAWS, BATCH = 100_000, 10_000
FEWEST_CROSSINGS = 20  # that the simulation needs to place a bound
MOST_SIMULATED = 600  # estimates over all looks; later looks use Bonferroni's bound
SMALLEST_LEVEL = 1e-9


class Look(NamedTuple):
    """One reading of a family of estimates."""

    spent: float  # the share of the error rate that may be used up by now
    directions: Floats  # (estimates, SKETCH) of length 1, whose inner products are the estimates' correlations


def spent_by(elapsed: float) -> float:
    """The share of the error rate spent after this share of the planned time. Most is kept for the end."""
    return min(max(elapsed, 0.0), 1.0) ** 2


def take_look(estimates: Sequence[Estimate], spent: float = 1.0) -> Look:
    """What later looks need to know of these estimates, in a size that does not grow with the experiment."""
    if not 0 <= spent <= 1:
        raise InputError(f"`spent` is {spent}, but must be a share from 0 to 1.")
    return Look(spent, np.array([_direction(estimate) for estimate in estimates]).reshape(-1, SKETCH))


def adjusted(estimates: Sequence[Estimate], looks: Sequence[Look] = (), alpha: float = 0.05) -> list[Estimate]:
    """The estimates with intervals such that, over all `looks`, the chance that any misses is at most `alpha`.

    `looks` is in order and ends with the look at these estimates. Without it, this is the only look.
    """
    level = 1 - nominal_levels(looks or [take_look(estimates)], alpha)[-1]
    return [estimate.restated(level=level) for estimate in estimates]


def nominal_levels(looks: Sequence[Look], alpha: float = 0.05) -> list[float]:
    """The two-sided significance level for each single estimate, at each look."""
    if not 0 < alpha < 1:
        raise InputError(f"`alpha` is {alpha}, but must lie between 0 and 1.")
    sizes = np.array([len(look.directions) for look in looks])
    simulated = looks[: int((np.cumsum(sizes) <= MOST_SIMULATED).sum())]
    largest = _largest_statistics(simulated) if sizes[: len(simulated)].sum() > 1 else np.empty((0, DRAWS))
    levels, uncrossed, before = [], np.ones(DRAWS, dtype=bool), 0.0
    for at, look in enumerate(looks):
        budget = alpha * max(look.spent, before / alpha)
        level = (budget - before) / max(sizes[at], 1)
        if at < len(largest):
            if budget * DRAWS >= FEWEST_CROSSINGS:
                allowed = max(int(budget * DRAWS) - (DRAWS - int(uncrossed.sum())), 0)
                bound = np.partition(largest[at][uncrossed], -allowed - 1)[-allowed - 1]
                level = min(max(level, 2 * special.ndtr(-bound)), budget)
            uncrossed &= largest[at] <= -special.ndtri(level / 2)
        levels.append(max(float(level), SMALLEST_LEVEL))
        before = budget
    return levels


def _largest_statistics(looks: Sequence[Look]) -> Floats:
    """(looks, DRAWS): each look's largest |z| under the null. Adding a look leaves the earlier rows as they were."""
    directions = np.vstack([look.directions for look in looks])
    triangle = np.asarray(np.linalg.qr(directions.T, mode="r")).T.astype(np.float32)
    ends = np.cumsum([len(look.directions) for look in looks])
    largest = np.empty((len(looks), DRAWS))
    for start in range(0, DRAWS, BATCH):
        z = np.abs(triangle @ np.random.default_rng(start).standard_normal((len(triangle), BATCH), dtype=np.float32))
        largest[:, start : start + BATCH] = [rows.max(axis=0, initial=0) for rows in np.split(z, ends[:-1])]
    return largest


def _direction(estimate: Estimate) -> Floats:
    """The influence folded, with fixed random signs, into SKETCH numbers. That keeps inner products on average."""
    influence = estimate.influence
    if influence is None:  # taken as unrelated to every other estimate, which is the cautious case
        influence = np.random.default_rng(abs(hash((estimate.value, estimate.se)))).normal(size=SKETCH)
    signs = np.where(np.random.default_rng(0).random(len(influence)) < 0.5, -1.0, 1.0)
    folded = np.bincount(np.arange(len(influence)) % SKETCH, signs * influence, SKETCH)
    return folded / max(float(np.linalg.norm(folded)), 1e-300)
