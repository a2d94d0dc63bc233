"""Two linear models of interference, over one kind of tie or several (Marazopoulou, Arbour and Jensen, 2017)."""

import math
from collections.abc import Callable, Mapping

import numpy as np

from ..arrays import Floats
from ..errors import InputError
from ..network import Network
from .outcomes import OutcomeModel

Strength = float | Mapping[str, float]  # over all ties, or for each layer


def treatment_interference(
    network: Network, *, direct: float, peers: Strength, intercept: float = 0.0, noise: float = 1.0, seed: int = 0
) -> OutcomeModel:
    """y = intercept + direct * z + peers * (the treated share of neighbours) + noise * N(0, 1).

    `before` is an earlier, untreated outcome with noise of its own, so it predicts nothing.
    """
    passed = _passing(network, peers)
    before, baseline = intercept + noise * _shocks(network, 2, seed)
    return OutcomeModel(before, baseline, lambda treated: direct * treated + passed(treated))


def outcome_interference(
    network: Network,
    *,
    direct: float,
    peers: Strength,
    steps: int = 3,
    intercept: float = 0.0,
    noise: float = 1.0,
    seed: int = 0,
) -> OutcomeModel:
    """y(t + 1) = intercept + direct * z + peers * (the neighbours' mean y(t)) + noise * N(0, 1), after `steps`.

    `before` is y(0), which is the intercept and noise. Treatment reaches `steps - 1` ties away.
    """
    if steps < 1:
        raise InputError(f"`steps` is {steps}, but must be 1 or more.")
    passed = _passing(network, peers)
    before, *inputs = intercept + noise * _shocks(network, steps + 1, seed)

    def evolve(outcome: Floats, added: list[Floats]) -> Floats:
        for own in added:
            outcome = own + passed(outcome)
        return outcome

    return OutcomeModel(before, evolve(before, inputs), lambda z: evolve(np.zeros(len(z)), [direct * z] * steps))


def _passing(network: Network, peers: Strength) -> Callable[[Floats], Floats]:
    """What each unit takes from its neighbours' values."""
    parts = [(network.layer(name), peers[name]) for name in peers] if isinstance(peers, Mapping) else [(network, peers)]
    if not all(math.isfinite(strength) for _, strength in parts):
        raise InputError(f"`peers` is {peers!r}, but must be a finite number, or one for each layer.")
    return lambda values: sum((size * ties.neighbours.mean(values) for ties, size in parts), np.zeros(network.units))


def _shocks(network: Network, count: int, seed: int) -> Floats:
    return np.random.default_rng(seed).standard_normal((count, network.units))[:, network.rank]
