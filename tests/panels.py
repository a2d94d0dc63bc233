"""Three waves of an outcome that spreads over a network, and the regression on all units that barriers replace."""

import numpy as np

import netexp_core as ne
from netexp_core.estimates import Estimate
from netexp_core.regression.glm import fit_glm, slope_of


def ring(units, reach=3):
    """Each unit is tied to the `reach` nearest on either side."""
    source = np.repeat(np.arange(units), reach)
    return ne.Network.from_edges(source, (source + np.tile(np.arange(1, reach + 1), units)) % units)


def shared_noise(network, rng):
    """Variance 1. Each unit adds its neighbours' shocks to its own, so units up to two ties apart are alike."""
    shocks = rng.normal(size=network.units)
    return (shocks + network.neighbours.total(shocks)) / np.sqrt(1 + network.degree)


def panel(network, effect, rng, *, binary=False, shared=True, trait=0.0):
    """Each wave follows from the one before. `trait` scales a lasting cause that neighbours share."""
    lasting, waves = trait * shared_noise(network, rng), [np.zeros(network.units)]
    for _ in range(5):
        noise = shared_noise(network, rng) if shared else rng.normal(size=network.units)
        before = waves[-1] - 0.5 * binary
        wave = 0.4 * before + effect * network.neighbours.mean(before) + lasting + noise
        waves.append((wave > 0).astype(float) if binary else wave)
    return waves[-3:]


def whole_network(network, waves, family):
    """The same model on every unit, with robust errors that take the units as independent."""
    (first, second, last), mean = waves, network.neighbours.mean
    x = np.column_stack([np.ones(network.units), first, second, mean(first), mean(mean(first)), mean(second)])
    model = fit_glm(x, last, family=family)
    fitted, pull = model.predict(x), x @ model.inverse
    se = np.linalg.norm(pull[:, -1] * (last - fitted) / (1 - slope_of(family, fitted) * (pull * x).sum(axis=1)))
    return Estimate.from_se(model.coefficients[-1], se, estimand="peer effect", method="whole network")


def rejections(network, effect, runs, **options):
    """The share of runs with p < 0.05, behind barriers and on the whole network."""
    rng, rejected = np.random.default_rng(11), np.zeros(2)
    for seed in range(runs):
        waves = panel(network, effect, rng, **options)
        found = ne.barrier_estimate(network, waves, seed=seed)
        rejected += np.array([found.effect.p_value, whole_network(network, waves, found.family).p_value]) < 0.05
    return rejected / runs
