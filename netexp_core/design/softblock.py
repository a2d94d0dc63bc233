"""SoftBlock (Arbour, Dimmery and Rao, 2021): arms alternate along a spanning tree, so that like units are opposed."""

from collections.abc import Mapping
from typing import Any, Literal

import narwhals as nw
import numpy as np

from ..arrays import Array, Bools, Floats, Ints
from ..assignment import Design
from ..errors import DesignError, InputError, check_choice, suggestion
from ..labels import as_array
from ..network import Network
from ..tables import frame_columns, unit_columns
from .coins import FEWEST_COINS, Coins
from .plan import Plan
from .similar import balance_features, similar_groups
from .trees import pieces, spanning_forest

Variant = Literal["subtrees", "tree", "neighbours"]
SCHEMES = {"subtrees": "softblock", "tree": "softblock tree", "neighbours": "greedy neighbours"}
LARGEST_SUBTREE = 8
AMPLE_COINS = 50  # smaller experiments get smaller subtrees, because the coins are the degrees of freedom


def softblock(
    covariates: Any, *, seed: int = 0, variant: Variant = "subtrees", ids: Any = None, id: str | None = None
) -> Design:
    """Two equal arms, balanced on a mapping or data frame of covariates. The units stay in the order of its rows.

    They are named by `ids`, by the column `id`, or else by their positions. `seed` only decides which of several
    identical units are paired; the arms are drawn by `assign`.
    """
    check_choice("variant", variant, SCHEMES)
    network, columns = _population(covariates, ids, id)
    by_id = slice(None) if (np.diff(network.rank) > 0).all() else np.argsort(network.rank)
    features = balance_features({name: values[by_id] for name, values in columns.items()})
    coins = soft_coins(features, variant, seed=seed)
    assert coins.opposite is not None
    coins = Coins(coins.of_unit[network.rank], coins.block, coins.shares, coins.opposite[network.rank])
    return Design(network, coins, plan=Plan(interactions=True), covariates=columns, scheme=SCHEMES[variant])


def soft_coins(features: Floats, variant: Variant = "subtrees", within: Ints | None = None, *, seed: int = 0) -> Coins:
    """Coins for the rows of (units, features), whose trees never cross the codes of `within`.

    "subtrees" cuts the tree into small pieces with a coin each, and the arms differ by at most one unit.
    "tree" has a single coin. "neighbours" has one for each component of the graph of nearest neighbours.
    """
    check_choice("variant", variant, SCHEMES)
    units = len(features)
    if units < 2 * FEWEST_COINS:
        raise DesignError(f"SoftBlock needs at least {2 * FEWEST_COINS} units, but there are {units}. Add units.")
    strata = np.zeros(units, dtype=int) if within is None else within
    first, second = _identical_pairs(features, strata, seed)
    piece, opposite = np.full(units, -1), np.zeros(units, dtype=bool)
    piece[first] = piece[second] = np.arange(len(first))
    opposite[second] = True
    rest = np.flatnonzero(piece < 0) if len(first) else slice(None)
    found, opposite[rest] = _cut_tree(features[rest], strata[rest], variant)
    piece[rest] = len(first) + found
    opposite ^= (_surplus(piece, opposite) < 0)[piece]
    if variant == "subtrees":
        piece, opposite = _join_uneven(piece, opposite, features, strata)
    elif variant == "tree":
        piece, opposite = _join_all(piece, opposite)
    surplus = np.abs(_surplus(piece, opposite))
    block = _offsetting_blocks(surplus)
    coins = Coins(piece.astype(np.int32), block, np.full((block.max() + 1, 2), 0.5), opposite)
    if units - surplus.max() < 2 * FEWEST_COINS:
        raise DesignError(f"The {SCHEMES[variant]} design could leave an arm with one unit. Use the default variant.")
    return coins


def _population(covariates: Any, ids: Any, id: str | None) -> tuple[Network, dict[str, Array]]:
    if isinstance(covariates, Mapping):
        columns = {str(name): as_array(values) for name, values in covariates.items()}
    elif nw.dependencies.is_into_dataframe(covariates):
        columns = frame_columns(covariates)
    else:
        raise InputError(f"Expected a data frame or a mapping of names to arrays, but got {type(covariates).__name__}.")
    if id is not None:
        if ids is not None:
            raise InputError("Both `ids` and `id` name the units. Give one of them.")
        if id not in columns:
            raise InputError(f"The table has no column {id!r}. {suggestion(id, columns)}")
        ids = columns.pop(id)
    network = Network.without_ties(np.arange(len(next(iter(columns.values()), ()))) if ids is None else ids)
    # Copies, so that the analysis adjusts for what was balanced even if the caller's arrays change.
    return network, {name: values.copy() for name, values in unit_columns(network, columns).items()}


def _identical_pairs(features: Floats, strata: Ints, seed: int) -> tuple[Ints, Ints]:
    """Identical rows in random pairs. Left in a tree they would hang from one row, and all take the same arm."""
    rng, key = np.random.default_rng(seed), np.zeros(len(features))
    for column in (strata, *features.T):
        key += (1 + rng.random()) * column
    shuffled = rng.permutation(len(key))
    order = shuffled[np.argsort(key[shuffled], kind="stable")]
    places = np.flatnonzero(np.diff(key[order]) == 0)
    left, right = order[places], order[places + 1]
    repeats = np.zeros(len(key), dtype=bool)
    repeats[places + 1] = (features[left] == features[right]).all(axis=1) & (strata[left] == strata[right])
    seconds = np.flatnonzero(_place_in_run(~repeats) % 2)
    return order[seconds - 1], order[seconds]


def _place_in_run(opens: Bools) -> Ints:
    places = np.arange(len(opens))
    return places - np.maximum.accumulate(places * opens)


def _cut_tree(features: Floats, strata: Ints, variant: Variant) -> tuple[Ints, Bools]:
    forest, units = spanning_forest(features, strata), len(features)
    if variant == "subtrees":
        most = 2 * int(np.clip(units // (2 * AMPLE_COINS), 1, LARGEST_SUBTREE // 2))
        return pieces(forest, forest.children, most, 1), forest.odd
    return pieces(forest, forest.children if variant == "tree" else forest.nearest_edges(), units, units), forest.odd


def _surplus(piece: Ints, opposite: Bools) -> Ints:
    """How many more of each piece's units follow its coin than oppose it."""
    return np.bincount(piece, 1 - 2 * opposite).astype(int)


def _join_uneven(piece: Ints, opposite: Bools, features: Floats, strata: Ints) -> tuple[Ints, Bools]:
    """Put each piece with a unit to spare on one coin with a similar piece, and against it."""
    sizes = np.bincount(piece)
    uneven = np.flatnonzero(sizes % 2)
    signs, stratum = 1.0 - 2 * opposite, np.empty(len(sizes), dtype=strata.dtype)
    stratum[piece] = strata
    # The signed total is where a piece's spare unit stands, in effect, so opposing like totals cancels them.
    spare = np.empty((len(uneven), features.shape[1]))
    for feature, column in enumerate(features.T):
        spare[:, feature] = np.bincount(piece, signs * column)[uneven]
    group = similar_groups(spare, 2, stratum[uneven])
    order = np.argsort(group, kind="stable")
    seconds = np.flatnonzero(_place_in_run(np.diff(group[order], prepend=-1) != 0) == 1)
    joins = np.arange(len(sizes))
    joins[uneven[order[seconds]]] = uneven[order[seconds - 1]]
    stays = joins == np.arange(len(sizes))
    return (np.cumsum(stays) - 1)[joins][piece], opposite ^ ~stays[piece]


def _join_all(piece: Ints, opposite: Bools) -> tuple[Ints, Bools]:
    """One coin for every tree, each turned against the surplus of those before it."""
    surplus, total = _surplus(piece, opposite), 0
    turned = np.zeros(len(surplus), dtype=bool)
    for tree in np.argsort(-surplus, kind="stable")[: np.count_nonzero(surplus)]:
        turned[tree] = total > 0
        total += -surplus[tree] if turned[tree] else surplus[tree]
    return np.zeros_like(piece), opposite ^ turned[piece]


def _offsetting_blocks(surplus: Ints) -> Ints:
    """Pair coins of like surplus, which leaves the arms no further apart than the largest. The rest share a block."""
    uneven = np.count_nonzero(surplus)
    block = np.full(len(surplus), (uneven + 1) // 2, dtype=np.int32)
    block[np.argsort(-surplus, kind="stable")[:uneven]] = np.arange(uneven) // 2
    return block
