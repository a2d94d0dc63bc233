"""Policies: who would be treated, and on which network."""

from dataclasses import dataclass, replace
from typing import Any, Literal

import numpy as np

from ..arrays import Floats
from ..design.grouping import per_coin, unit_coins
from ..errors import InputError, check_choice, suggestion
from ..labels import MISSING, as_array, encode, positions
from ..network import Network
from ..tables import as_numbers, unit_values

Centrality = Literal["degree", "pagerank"]
DAMPING, PAGERANK_STEPS = 0.85, 100


@dataclass(frozen=True, eq=False)
class Policy:
    """Units are treated independently, each with its `chance`: one number, or one for each unit.

    Without a chance, treatments stay as they were. `ties` is a network of the same units to put in place of the
    observed one. With `clusters`, a label for each unit, whole clusters are treated.
    A plain number or array serves as a policy too.
    """

    chance: Any = None
    ties: Network | None = None
    clusters: Any = None
    name: str = "the policy"

    @classmethod
    def where(
        cls, values: Any, *, at_least: float | None = None, below: float | None = None, equals: Any = None
    ) -> "Policy":
        """Treat the units whose value of a covariate meets every condition given. A missing value meets none."""
        values = as_array(values)
        if at_least is None and below is None and equals is None:
            raise InputError("A rule needs a condition. Give `at_least`, `below` or `equals`.")
        chosen = np.ones(len(values), bool)
        if equals is not None:
            codes, levels = encode(values)
            code = positions(encode([equals]).levels, levels)[0]
            if code == MISSING:
                raise InputError(f"No unit has the value {equals!r}. {suggestion(equals, levels)}")
            chosen &= codes == code
        if at_least is not None:
            chosen &= as_numbers(values, "the rule's covariate") >= at_least
        if below is not None:
            chosen &= as_numbers(values, "the rule's covariate") < below
        return cls(chosen, name="the rule")

    @classmethod
    def best_connected(cls, network: Network, budget: float, by: Centrality = "degree") -> "Policy":
        """Treat this share of units, the most central first. Those tied at the margin share what is left."""
        _, place, counts = np.unique(-centrality(network, by), return_inverse=True, return_counts=True)
        left = checked_share(budget, "budget") * network.units - (np.cumsum(counts) - counts)
        return cls(np.clip(left / counts, 0, 1)[place], name=f"the best connected {100 * budget:.4g}% treated")


def as_policy(policy: Any, network: Network, treated: Floats, id: str | None) -> Policy:
    """The policy with a checked chance for each unit."""
    if not isinstance(policy, Policy):
        if policy is None:
            raise InputError("`policy` is missing. Give a probability, one for each unit, or a Policy.")
        policy = Policy(policy)
    if policy.ties is not None and not np.array_equal(policy.ties.ids, network.ids):
        raise InputError("The policy's network has other units, or another order. Build it with `ids=network.ids`.")
    if policy.chance is None:
        return replace(policy, chance=treated, clusters=None)
    chance = unit_chances(network, policy.chance, "policy", id)
    if policy.name == Policy.name and policy.ties is None and not np.ptp(chance):
        who = {0: "no one", 1: "everyone"}.get(chance[0], f"a random {100 * chance[0]:.4g}%")
        policy = replace(policy, name=f"{who} treated" + " by cluster" * (policy.clusters is not None))
    if policy.clusters is not None:
        clusters = unit_coins(network, policy.clusters, id)
        per_coin(*clusters, chance, "policy")
        policy = replace(policy, clusters=clusters.codes)
    return replace(policy, chance=chance)


def unit_chances(network: Network, given: Any, name: str, id: str | None) -> Floats:
    """One probability for each unit, from one for all or one for each."""
    values = np.full(network.units, given) if np.isscalar(given) else unit_values(network, given, name, id)
    chance = as_numbers(values, name)
    if (bad := ~((chance >= 0) & (chance <= 1))).any():
        raise InputError(f"`{name}` must lie between 0 and 1 for every unit, but has {chance[bad][0]:g}.")
    return chance


def checked_share(share: float, name: str) -> float:
    if not 0 <= share <= 1:
        raise InputError(f"`{name}` is {share}, but must be a share from 0 to 1.")
    return share


def centrality(network: Network, by: Centrality) -> Floats:
    """How many units each one influences, or its PageRank along the same direction."""
    check_choice("by", by, ("degree", "pagerank"))
    peers = network.neighbours
    if by == "degree":
        return np.diff(peers.followers.indptr).astype(float)
    rank = np.ones(network.units)
    for _ in range(PAGERANK_STEPS):
        rank = 1 - DAMPING + DAMPING * peers.mean_transposed(rank)
    return rank.round(9)  # so that rounding error, which depends on row order, breaks no ties
