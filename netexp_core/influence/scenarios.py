"""The exposures that a policy can give each unit, with their chances, a batch at a time."""

from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from ..arrays import Floats, Ints
from .summaries import Columns, Setting

NEGLIGIBLE = 1e-12
LEVELS_AT_ONCE = 2**14  # few enough to stay in the cache
MOST_ENUMERATED = 9  # friends
DRAWS = 400


class Scenario(NamedTuple):
    """One entry for each of some exposures. `units` is sorted; over all batches a unit's chances add up to 1."""

    units: Ints
    chance: Floats
    exposures: Columns


def from_law(setting: Setting, law: Floats) -> Iterator[Scenario]:
    """Every level of every unit: an exact sum."""
    starts = setting.starts
    borders = np.unique(np.searchsorted(starts, np.append(np.arange(0, starts[-1], LEVELS_AT_ONCE), starts[-1])))
    for first, last in pairwise(borders):
        unit_of = np.repeat(np.arange(first, last), np.diff(starts[first : last + 1]))
        for own, chances in enumerate(law[:, starts[first] : starts[last]]):
            if len(places := np.flatnonzero(chances > NEGLIGIBLE)):
                units = unit_of[places]
                level = places + (starts[first] - starts[units])
                yield Scenario(units, chances[places], setting.at_levels(units, np.full(len(units), 1.0 * own), level))


def from_chances(setting: Setting, chance: Floats, own_chance: Floats, seed: int) -> Iterator[Scenario]:
    """For the user's own summaries: exact for a fixed policy or few friends, and otherwise seeded draws."""
    network = setting.network
    units, ties, most = np.arange(network.units), network.adjacency, int(network.degree.max())
    if not (chance % 1).any():
        yield Scenario(units, np.ones(len(units)), setting.exposures(chance, own_chance))
    elif most > MOST_ENUMERATED:
        for exposures in drawn(setting, chance, own_chance, DRAWS, seed):
            yield Scenario(units, np.full(len(units), 1 / DRAWS), exposures)
    else:
        unit_of = np.repeat(units, network.degree)
        place, theirs = np.arange(ties.nnz) - ties.indptr[unit_of], chance[ties.indices]
        for pattern in range(2**most):
            by_tie = ((pattern >> place) & 1).astype(float)
            likelihood = (pattern >> network.degree == 0).astype(float)
            np.multiply.at(likelihood, unit_of, np.where(by_tie, theirs, 1 - theirs))
            for own, mine in enumerate((1 - own_chance, own_chance)):
                yield Scenario(units, likelihood * mine, setting.at_ties(np.full(len(units), 1.0 * own), by_tie))


def drawn(setting: Setting, chance: Floats, own_chance: Floats, draws: int, seed: int) -> Iterator[Columns]:
    """Every unit's exposures in each of some draws of the policy."""
    rng = np.random.default_rng(seed)
    for _ in range(draws):
        luck = rng.random(len(chance))[setting.network.rank]
        yield setting.exposures((luck < chance).astype(float), (luck < own_chance).astype(float))
