"""Peer effects from three waves of an outcome, estimated on groups that information barriers keep apart."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numba
import numpy as np

from ..arrays import Bools, Floats, Ints
from ..covariates import numeric_columns
from ..errors import EstimationError, InputError, check_choice
from ..estimates import Estimate
from ..interference.randomisation import check_draws
from ..network import Network
from ..regression.glm import Family, fit_glm, slope_of
from ..regression.powers import SINGULAR
from ..regression.regress import EXACT_FIT
from ..tables import as_numbers, unit_columns, unit_values

WAVES = ("first wave", "second wave", "last wave")
FEWEST_GROUPS, GROUPS_A_TERM = 30, 5
FEWEST_EVENTS = 10  # of each value of a binary outcome
FEWEST_UNUSUAL = 5  # egos whose alters differ from the commonest exposure
STREAM = 0xBA44  # keeps the draw apart from an outcome or an assignment that was drawn with the same seed


@dataclass(frozen=True)
class BarrierEstimate:
    """A peer effect, and the position in `network.ids` of each group's ego."""

    effect: Estimate
    family: Family
    egos: Ints = field(repr=False, compare=False)

    @property
    def groups(self) -> int:
        return len(self.egos)

    def to_dict(self) -> dict[str, Any]:
        """Plain values for JSON."""
        return self.effect.to_dict() | {"family": self.family, "groups": self.groups}

    def __str__(self) -> str:
        return f"{self.effect}, from {self.groups:,} groups"


def barrier_estimate(
    network: Network,
    waves: Sequence[Any],
    *,
    covariates: Any = None,
    family: Family | None = None,
    level: float = 0.95,
    seed: int = 0,
    id: str | None = None,
) -> BarrierEstimate:
    """The change in an ego's last outcome when its neighbours' weighted mean was 1 higher in the wave before.

    `waves` holds three outcomes, earliest first; each may be the name of a column of `covariates`. The effect is in
    log odds where the last is binary, unless `family` is "linear". It assumes that influence crosses one tie a wave,
    that noise is shared over at most two ties, and that no lasting unrecorded trait is shared by neighbours.
    """
    check_draws(1, seed)
    columns = unit_columns(network, covariates, id)
    if not isinstance(waves, (list, tuple)) or len(waves) != len(WAVES):
        raise InputError("`waves` must be a list of three outcomes, earliest first, such as [y_t0, y_t1, y_t2].")
    for wave in waves:
        if isinstance(wave, str):
            check_choice("waves", wave, columns)
    given = [columns[wave] if isinstance(wave, str) else wave for wave in waves]
    columns = {name: column for name, column in columns.items() if name not in [w for w in waves if isinstance(w, str)]}
    first, second, last = (
        as_numbers(unit_values(network, wave, name, id), name) for wave, name in zip(given, WAVES, strict=True)
    )
    if family is None:
        family = "logistic" if np.isin(last[~np.isnan(last)], (0, 1)).all() else "linear"

    peers = network.neighbours
    hub = _hubs(network)
    informed = peers.total(~hub & ~np.isnan(second)) > 0
    egos = draw_groups(network, informed & ~np.isnan(first + second + last), seed)
    own = numeric_columns({name: column[egos] for name, column in columns.items()})
    if len(egos) < FEWEST_GROUPS:
        raise EstimationError(
            f"Only {len(egos):,} groups that do not overlap have all three waves, and a peer effect needs "
            f"{FEWEST_GROUPS}. Use a larger network, or keep only the closer ties."
        )
    first, second = _centred(first), _centred(second)
    barrier = [first, second, peers.mean(first), peers.mean(peers.mean(first) * ~hub), peers.mean(second * hub)]
    exposure = peers.mean(second * ~hub)[egos]
    x = np.column_stack([np.ones(len(egos)), *(column[egos] for column in barrier), *own.values(), exposure])
    return BarrierEstimate(_last_coefficient(x, last[egos], family, level), family, egos)


def draw_groups(network: Network, eligible: Bools, seed: int = 0) -> Ints:
    """Egos whose groups share no unit, until no other eligible unit can be one.

    A group is an ego and those who influence it, its alters. Hubs belong to no group, or one group would block all
    the others. Units with fewer neighbours are tried first, which fits more groups in, and the seed orders equals.
    """
    hub = _hubs(network)
    lots = np.random.default_rng([STREAM, seed]).permutation(network.units)[network.rank]
    candidates = np.flatnonzero(eligible & ~hub)
    order = candidates[np.lexsort((lots[candidates], network.degree[candidates]))]
    return order[_pack(network.adjacency.indptr, network.adjacency.indices, hub, order)]


def _hubs(network: Network) -> Bools:
    """The units that influence more others than the square root of the population."""
    return np.diff(network.neighbours.followers.indptr) > network.units**0.5


def _centred(wave: Floats) -> Floats:
    """A missing value becomes 0, and so counts as the mean."""
    return np.nan_to_num(wave - np.nanmean(wave))


def _last_coefficient(x: Floats, y: Floats, family: Family, level: float) -> Estimate:
    """The last column's coefficient, with an HC3 error: each row's influence is the change from leaving it out."""
    if family == "linear":
        y = y - y.mean()
    model = fit_glm(x, y, family=family)
    groups, terms, exposure = len(y), len(model.kept), x[:, -1]
    if groups < GROUPS_A_TERM * terms:
        raise EstimationError(f"{groups:,} groups are too few for a model of {terms} terms. Use fewer covariates.")
    if family == "logistic" and (events := min(y.sum(), groups - y.sum())) < FEWEST_EVENTS:
        raise EstimationError(
            f"Only {events:g} of the {groups:,} egos have the rarer outcome, and a peer effect needs {FEWEST_EVENTS}. "
            "Use a larger network or a commoner outcome."
        )
    if model.kept[-1] != x.shape[1] - 1 or (~np.isclose(exposure, np.median(exposure), atol=0)).sum() < FEWEST_UNUSUAL:
        raise EstimationError(
            "The alters' second wave hardly varies, or the first wave and the covariates determine it, so it has no "
            "effect of its own to estimate. Check that the waves differ."
        )
    mean, x = model.predict(x), x[:, model.kept]
    if family == "linear" and np.linalg.norm(y - mean) <= EXACT_FIT * np.linalg.norm(y):
        raise EstimationError(
            "The earlier waves and the covariates determine the last wave, which leaves no noise to measure. "
            "Check that the waves differ."
        )
    pull = x @ model.inverse
    free = 1 - slope_of(family, mean) * (pull * x).sum(axis=1)
    se = np.linalg.norm(pull[:, -1] * (y - mean) / np.where(free < SINGULAR, np.inf, free))
    if family == "logistic":  # residuals vanish where the outcomes are separated, and the sandwich with them
        se = max(se, np.sqrt(model.inverse[-1, -1]))
    return Estimate.from_se(
        model.coefficients[-1],
        float(se),
        groups - terms,
        estimand="peer effect" + " in log odds" * (family == "logistic"),
        method=f"{family} regression behind information barriers",
        level=level,
    )


@numba.njit(cache=True, nogil=True)
def _pack(starts: Ints, others: Ints, hub: Bools, order: Ints) -> Bools:
    """Which of the units in `order` become egos. Each one's ties are read at most twice."""
    taken, chosen = np.zeros(len(hub), np.bool_), np.zeros(len(order), np.bool_)
    for place, ego in enumerate(order):
        if taken[ego]:
            continue
        alters = others[starts[ego] : starts[ego + 1]]
        for alter in alters:
            if taken[alter]:
                break
        else:
            chosen[place] = taken[ego] = True
            for alter in alters:
                taken[alter] = not hub[alter]
    return chosen
