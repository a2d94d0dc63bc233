"""Outcomes with a known response to treatment."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from ..arrays import Floats
from ..errors import InputError, suggestion
from ..neighbours import Neighbours
from ..network import Network


def _by_degree(peers: Neighbours, treated: Floats) -> Floats:
    reach = np.sqrt(peers.degree)
    return peers.mean(treated) * reach / max(reach.mean(), 1e-12)


def _contagion(peers: Neighbours, treated: Floats, rate: float) -> Floats:
    """Each further step away counts `rate` times as much as the last."""
    weights = rate ** np.arange(8)
    total = np.zeros(len(treated))
    for weight in weights / weights.sum():
        treated = peers.mean(treated)
        total += weight * treated
    return total


# How much of the full spillover reaches each unit: 0 where no one is treated, about 1 where everyone is.
SHAPES: dict[str, Callable[[Neighbours, Floats], Floats]] = {
    "linear": lambda peers, treated: peers.mean(treated),
    "concave": lambda peers, treated: 1 - (1 - peers.mean(treated)) ** 3,
    "convex": lambda peers, treated: peers.mean(treated) ** 3,
    "threshold": lambda peers, treated: (peers.mean(treated) > 2 / 3).astype(float),
    "degree": _by_degree,
    "contagion": partial(_contagion, rate=0.45),
    "far contagion": partial(_contagion, rate=0.7),
    "saturating": lambda peers, treated: 1 - 0.6 ** peers.total(treated),
}


@dataclass(frozen=True, eq=False)
class OutcomeModel:
    """Each unit's outcome under any assignment."""

    before: Floats  # a covariate that predicts the baseline
    baseline: Floats  # the outcome where no one is treated
    effect: Callable[[Floats], Floats]

    def respond(self, treated: Any) -> Floats:
        return self.baseline + self.effect(np.asarray(treated, dtype=float))

    @property
    def launch_effect(self) -> float:
        everyone = np.ones(len(self.baseline))
        return float((self.effect(everyone) - self.effect(0 * everyone)).mean())


def simulate_outcomes(
    network: Network, *, direct: float, spillover: float, shape: str = "linear", seed: int = 0
) -> OutcomeModel:
    """Outcomes in which friends are alike, with a standard deviation of 1 after adjusting for `before`."""
    if shape not in SHAPES:
        raise InputError(f"There is no shape {shape!r}. {suggestion(shape, SHAPES)}")
    rng, peers = np.random.default_rng(seed), network.neighbours

    def alike() -> Floats:
        own, trait = rng.normal(size=(2, network.units))[:, network.rank]
        for _ in range(3):
            trait = (trait + 2 * peers.mean(trait)) / 3
        values = own + 0.5 * trait / trait.std()
        return (values - values.mean()) / values.std()

    before = alike()
    return OutcomeModel(before, 5 + before + alike(), lambda z: direct * z + spillover * SHAPES[shape](peers, z))
