import numpy as np
from scipy.special import expit

import netexp_core as ne
from worlds import coverage

NETWORK = ne.social_network(1500, degree=6)


def test_a_skewed_confounder_is_adjusted_for():
    rng = np.random.default_rng(0)
    trait = rng.normal(size=1500)

    def study():
        treated, outcome = rng.random(1500) < expit(trait), 2 * trait + rng.normal(size=1500)
        return ne.network_tmle(NETWORK, treated, outcome, covariates={"income": np.exp(1.5 * trait)}, policy=0.35)

    assert coverage([study() for _ in range(30)], 2 * trait.mean()) >= 0.83  # three simulation errors below 95%


def test_few_treated_units_do_not_carry_a_flexible_model():
    rng, errors = np.random.default_rng(0), []
    for _ in range(20):
        treated, trait = rng.permutation(1500) < 20, rng.normal(size=1500)
        outcome = trait + treated + NETWORK.neighbours.mean(treated) + rng.normal(size=1500)
        errors.append(
            ne.network_tmle(NETWORK, treated, outcome, covariates={"w": trait}, policy=0.1, against=0).value - 0.2
        )
    assert np.abs(errors).max() < 0.4
