"""From a network and a belief about spillover to a design."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, get_args

import numpy as np

from ..assignment import Design
from ..clustering.objective import score_clusters
from ..clustering.solve import cluster
from ..errors import DesignError, InputError, suggestion
from ..network import Network
from .arms import arm_shares
from .choice import Rule, Score, decide
from .coins import Coins
from .grouping import coin_blocks, unit_coins
from .plan import Plan, checked_spillover
from .planning import plan_analysis


def choose_design(
    network: Network,
    *,
    spillover: float | Sequence[float] | None = None,
    outcome_sd: float | None = None,
    covariates: Any = None,
    seed: int = 0,
    method: str = "auto",
    rule: Rule = "sqrt(K)*phi",
    clusters: Any = None,
    blocks: Any = None,
    arms: Mapping[str, float] | None = None,
    control: object = None,
    id: str | None = None,
    progress: Callable[[float], None] | None = None,
) -> Design:
    if rule not in get_args(Rule):
        raise InputError(f"`rule` is {rule!r}. {suggestion(rule, get_args(Rule))}")
    shares = arm_shares(arms, control)
    phi, sd = checked_spillover(spillover or 0, outcome_sd)[1], outcome_sd or 1.0
    xi = 4 * sd**2 / max(phi, 1e-9) ** 2
    found = cluster(network, xi, seed=seed) if clusters is None else score_clusters(network, clusters, xi)
    bernoulli = Score(network.units, float((network.degree > 0).mean()), 1 / network.units)
    forced: Any = None if method == "auto" else method
    choice = decide(Score(found.clusters, found.bias, found.variance), bernoulli, phi, sd, rule, forced)
    units = unit_coins(network, found.labels if choice.method == "cluster" else None, id)
    block = coin_blocks(network, units, blocks, id)
    if len(block) < 4:
        raise DesignError("Too few clusters.")
    coins = Coins(units.codes, block, np.tile(list(shares.values()), (block.max() + 1, 1)))
    plan = plan_analysis(network, coins, Plan(spillover=phi, outcome_sd=outcome_sd))
    return Design(network, coins, tuple(shares), plan, choice)
