"""Ways to make the arms alike before the draw. Each turns a design into another with the same chances."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np

from ..arrays import Floats, Ints
from ..assignment import Design
from ..errors import DesignError
from ..regression.least_squares import factor_gram
from .coins import Balance, Coins
from .plan import Balancing
from .similar import balance_features, similar_groups
from .softblock import SCHEMES, Variant, soft_coins
from .strata import exact_size, stratum_size

# With fewer clusters, grouping them lowers the error by less than the degrees of freedom that it costs.
FEWEST_TO_GROUP = 24
FEWEST_BLOCKS_USED = 30  # by the difference in means; with fewer it ignores them, which only widens its interval
TRIAL_DRAWS, ACCEPTED = 200, 0.05
COINS_A_FEATURE = 6
SHAPE_WEIGHT = 0.5  # of a cluster's size and cut share, beside its most telling covariate


def balanced(design: Design, how: Balancing) -> Design:
    """The design balanced on its covariates and, if it has clusters, on their size and exposure."""
    if how == "auto":
        worthwhile = design.method == "cluster" and design.covariates and design.coins.count >= FEWEST_TO_GROUP
        return _grouped(design) if worthwhile else design
    if how == "none":
        return design
    if design.method == "bernoulli" and not design.covariates:
        raise DesignError(f"There is nothing for `balance = {how!r}` to balance. Name some covariates.")
    return BALANCERS[how](design)


def coin_features(design: Design) -> Floats:
    """(coins, columns): a unit's covariates, or a cluster's mean of them with its size and cut share."""
    coins = design.coins
    if design.method == "bernoulli":
        order = np.argsort(coins.of_unit)
        return balance_features({name: values[order] for name, values in design.covariates.items()})

    def mean(values: Floats) -> Floats:
        # Rounded, so that the order in which units were added up cannot decide between equally near clusters.
        return (np.bincount(coins.of_unit, values) / coins.sizes).round(9)

    shape = balance_features({"size": np.log(coins.sizes), "cut share": mean(design.cut_shares)})
    if not (columns := list(balance_features(design.covariates).T) if design.covariates else []):
        return shape
    # One scale for all, so that a covariate counts by how much it differs between clusters.
    means = np.column_stack(list(map(mean, columns)))
    return np.hstack([means / max(means.std(axis=0).max(), 1e-9), SHAPE_WEIGHT * shape])


def _in_blocks(design: Design, size: int, scheme: str) -> Design:
    coins = design.coins
    block: Ints = similar_groups(coin_features(design), size, coins.block)
    blocks = int(block.max()) + 1
    used = design.plan.block_effects or scheme == "pairs" or blocks >= FEWEST_BLOCKS_USED
    matched = Coins(coins.of_unit, block, np.tile(coins.shares[0], (blocks, 1)))
    return replace(design, coins=matched, scheme=scheme, plan=replace(design.plan, block_effects=used))


def _pairs(design: Design) -> Design:
    """The smallest sets of near neighbours that hold every arm's exact share: pairs, for an even split."""
    size = exact_size(design.coins.shares[0], 1)
    if size is None:
        raise DesignError("No small matched set can hold these shares exactly. Use rounder shares, such as 0.25.")
    return _in_blocks(design, size, "pairs")


def _grouped(design: Design) -> Design:
    return _in_blocks(design, stratum_size(design.coins.shares[0]), "groups")


def _rerandomised(design: Design) -> Design:
    """Keep only the best twentieth of draws by Mahalanobis distance. Equal shares keep every chance exact."""
    coins = design.coins
    _require_equal_shares(design, "Rerandomisation")
    features = coin_features(design)[:, : max(1, coins.count // COINS_A_FEATURE)]
    means = np.array([np.bincount(coins.block, column) for column in features.T]).T / coins.block_sizes[:, None]
    features = features - means.reshape(len(coins.shares), -1)[coins.block]
    factor = factor_gram(features.T @ features)
    balance, rng = Balance(features[:, factor.kept] @ factor.whitener, 0.0), np.random.default_rng(0)
    trials = [balance.imbalance(coins.draw(rng)) for _ in range(TRIAL_DRAWS)]
    # The margin keeps a draw and its mirror image, which are equally balanced, on the same side of the limit.
    limit = float(np.quantile(trials, ACCEPTED, method="higher")) * (1 + 1e-9) + 1e-12
    plan = replace(design.plan, interactions=design.method == "bernoulli")
    return replace(
        design, coins=replace(coins, balance=balance._replace(limit=limit)), scheme="rerandomised", plan=plan
    )


def _soft(design: Design, variant: Variant) -> Design:
    """Alternate the arms along trees of similar units. Clusters are put in groups by the same likeness instead."""
    if design.method == "cluster":
        return _grouped(design)
    if len(design.arms) != 2:
        raise DesignError(f'SoftBlock has two arms, not {len(design.arms)}. Use `balance = "pairs"` instead.')
    _require_equal_shares(design, "SoftBlock")
    coins, place = soft_coins(coin_features(design), variant, design.coins.block), design.coins.of_unit
    assert coins.opposite is not None
    coins = replace(coins, of_unit=coins.of_unit[place], opposite=coins.opposite[place])
    if design.plan.exposure == "threshold":
        raise DesignError("SoftBlock does not support the threshold model. Name another, or another `balance`.")
    plan = replace(design.plan, interactions=True, block_effects=False)
    return replace(design, coins=coins, scheme=SCHEMES[variant], plan=plan)


def _require_equal_shares(design: Design, name: str) -> None:
    if np.ptp(design.coins.shares) > 1e-12:
        raise DesignError(f'{name} keeps the chances exact only for equal shares. Use `balance = "pairs"` instead.')


BALANCERS: dict[str, Callable[[Design], Design]] = {
    "pairs": _pairs,
    "rerandomise": _rerandomised,
    "softblock": partial(_soft, variant="subtrees"),
    "softblock-tree": partial(_soft, variant="tree"),
    "greedy-neighbours": partial(_soft, variant="neighbours"),
}
