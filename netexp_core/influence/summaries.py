"""What a unit's outcome may depend on: its own values, and summaries of its friends'."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal

import numpy as np
import scipy.sparse as sp

from ..arrays import Array, Floats, Ints
from ..covariates import is_categorical, numeric_columns
from ..errors import InputError, check_choice, listing
from ..neighbours import Neighbours
from ..network import Network
from ..tables import as_numbers

Columns = dict[str, Floats]
OWN, CONNECTED, LOG_DEGREE = "(treated)", "(connected)", "(log degree)"
FEWEST_STEPS, STEPS_A_TIE = 32, 3  # of the grid to which a unit's weights are rounded


@dataclass(frozen=True, eq=False)
class Friends:
    """What a user's own summary is given. `own` has an entry for each unit, and every other array one for each tie."""

    network: Network
    own: Floats
    values: Floats  # the friend's treatment, or the friend's covariate

    @cached_property
    def unit(self) -> Ints:
        return np.repeat(np.arange(self.network.units), self.network.degree)

    @property
    def friend(self) -> Ints:
        return self.network.adjacency.indices

    @property
    def weight(self) -> Floats:
        return self.network.adjacency.data.astype(float)

    def total(self, by_tie: Array) -> Floats:
        """Add up one value a tie into one value a unit."""
        return np.bincount(self.unit, by_tie, self.network.units).astype(float)


@dataclass(frozen=True)
class Threshold:
    """1 where the friends' mean is at least `mean` and their sum at least `total`, otherwise 0."""

    mean: float = -np.inf
    total: float = -np.inf


Summary = Literal["mean", "sum"] | Threshold | Callable[[Friends], Any]
Summaries = Mapping[str, Summary] | Sequence[Literal["mean", "sum"]]


@dataclass(frozen=True, eq=False)
class Setting:
    """A network, the covariates on it, and the summaries of friends' treatments and covariates."""

    network: Network
    covariates: Columns
    of_treatments: Mapping[str, Summary]
    of_covariates: Mapping[str, Summary]

    @classmethod
    def of(
        cls, network: Network, covariates: Mapping[str, Array], treatments: Summaries, others: Summaries
    ) -> "Setting":
        numbers = numeric_columns(covariates)
        for name, values in covariates.items():
            if name in numbers and not is_categorical(values):  # sums and thresholds need the original scale
                raw = as_numbers(values, name)
                numbers[name] = np.where(np.isnan(raw), np.nanmean(raw), raw)
        setting = cls(network, numbers, _named(treatments, "({})"), _named(others, "{}"))
        if repeated := sorted({OWN, *setting.of_treatments} & set(setting.columns)):
            raise InputError(f"{listing(repeated)} names both a summary and a covariate. Rename one.")
        return setting

    @property
    def by_level(self) -> bool:
        """Whether every summary of treatments follows from a unit's level: the weight of its treated friends."""
        return not any(map(callable, self.of_treatments.values()))

    @cached_property
    def steps(self) -> Neighbours:
        """The ties with whole weights, so that a unit has few levels. Small whole weights stay as they are."""
        peers, ties = self.network.neighbours, self.network.adjacency
        if not self.network.weighted:
            return peers
        most = np.maximum(FEWEST_STEPS, STEPS_A_TIE * peers.degree)
        broken = Friends(self.network, most, ties.data).total(ties.data % 1) > 0
        scale = np.where(broken | (peers.strength > most), most * peers.per_strength, 1)
        whole = np.rint(ties.data * np.repeat(scale, peers.degree))
        return Neighbours(sp.csr_array((whole, ties.indices, ties.indptr), shape=ties.shape), peers.directed)

    @cached_property
    def starts(self) -> Ints:
        """Where each unit's levels, from 0 to all its friends, begin in a flat array of them all."""
        return np.append(0, np.cumsum(self.steps.strength.astype(np.int64) + 1))

    @cached_property
    def columns(self) -> Columns:
        """Everything about a unit that treatment cannot change."""
        peers = self.network.neighbours
        columns = {CONNECTED: peers.connected, LOG_DEGREE: np.log1p(peers.degree), **self.covariates}
        for name, values in self.covariates.items():
            mean = peers.mean(values)
            for kind, summary in self.of_covariates.items():
                columns[f"{kind}({name})"] = (
                    _applied(kind, summary, Friends(self.network, values, values[peers.adjacency.indices]))
                    if callable(summary)
                    else _from_mean(summary, mean, peers.strength)
                )
        return columns

    def level(self, treated: Floats) -> Ints:
        return self.steps.total(treated).astype(np.int64)

    def at_levels(self, units: Ints, own: Floats, level: Ints) -> Columns:
        """The exposures of these units at these levels. Only for summaries that are `by_level`."""
        mean, strength = level * self.steps.per_strength[units], self.network.neighbours.strength[units]
        return {OWN: own} | {name: _from_mean(item, mean, strength) for name, item in self.of_treatments.items()}

    def at_ties(self, own: Floats, by_tie: Floats) -> Columns:
        """Every unit's exposures, given the treatment at the far end of each tie."""
        friends, peers = Friends(self.network, own, by_tie), self.network.neighbours
        mean = friends.total(by_tie * friends.weight) * peers.per_strength
        return {OWN: own} | {
            name: _applied(name, item, friends) if callable(item) else _from_mean(item, mean, peers.strength)
            for name, item in self.of_treatments.items()
        }

    def exposures(self, treated: Floats, own: Floats) -> Columns:
        """Every unit's exposures, when its friends have `treated` and it has `own`."""
        if self.by_level:
            return self.at_levels(np.arange(len(own)), own, self.level(treated))
        return self.at_ties(own, treated[self.network.adjacency.indices])


def _named(summaries: Summaries, pattern: str) -> dict[str, Summary]:
    kinds = [summaries] if isinstance(summaries, str) else summaries
    named: dict[str, Any] = (
        dict(kinds) if isinstance(kinds, Mapping) else {pattern.format(kind): kind for kind in kinds}
    )
    for summary in named.values():
        if not (callable(summary) or isinstance(summary, Threshold)):
            check_choice("summaries", summary, ("mean", "sum"))
    return named


def _from_mean(summary: Summary, mean: Floats, strength: Floats) -> Floats:
    if isinstance(summary, Threshold):
        return ((mean >= summary.mean - 1e-12) & (mean * strength >= summary.total - 1e-9)).astype(float)
    return mean if summary == "mean" else mean * strength


def _applied(name: str, summary: Callable[[Friends], Any], friends: Friends) -> Floats:
    values = np.asarray(summary(friends), dtype=float)
    if values.shape != friends.own.shape or not np.isfinite(values).all():
        raise InputError(f"The summary {name!r} must return one finite number for each of {len(friends.own):,} units.")
    return values
