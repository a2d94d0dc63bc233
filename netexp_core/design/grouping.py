"""Users' columns of clusters and blocks, checked and turned into coins."""

from typing import Any

import numpy as np
import scipy.sparse as sp

from ..arrays import Array, Ints
from ..errors import InputError, listing
from ..labels import MISSING, Encoded, encode
from ..network import Network
from ..tables import unit_values


def unit_labels(network: Network, values: Any, name: str, id: str | None) -> Encoded:
    """A label for every unit. Blanks are refused."""
    encoded = encode(unit_values(network, values, name, id))
    blank = encoded.codes == MISSING
    if blank.any():
        raise InputError(f"`{name}` is blank for units {listing(network.labels[blank])}. Give every unit a value.")
    return encoded


def per_coin(of_unit: Ints, coin_names: Array, values: Array, name: str) -> Array:
    """The value that all of a coin's units share."""
    shared = np.empty(len(coin_names), dtype=values.dtype)
    shared[of_unit] = values
    mixed = shared[of_unit] != values
    if mixed.any():
        raise InputError(
            f"`{name}` differs within clusters {listing(coin_names[np.unique(of_unit[mixed])])}. A cluster is "
            "randomised as a whole, so name as `clusters` only the groups that were."
        )
    return shared


def coin_blocks(network: Network, coins: Encoded, blocks: Any, id: str | None) -> Ints:
    """Each coin's block; one block for all where there is no column of them."""
    if blocks is None:
        return np.zeros(len(coins.levels), dtype=np.int32)
    return per_coin(*coins, unit_labels(network, blocks, "blocks", id).codes, "blocks")


def unit_coins(network: Network, clusters: Any, id: str | None) -> Encoded:
    """Each unit's coin and the coins' names; a coin a unit where there is no column of clusters."""
    return encode(network.labels) if clusters is None else unit_labels(network, clusters, "clusters", id)


def commonest_block(of_unit: Ints, block_of_unit: Ints) -> Ints:
    """For clusters that were found and may straddle blocks: the block that holds most of each one's units."""
    counts = sp.coo_array((np.ones(len(of_unit)), (of_unit, block_of_unit))).tocsr()
    return encode(counts.argmax(axis=1)).codes
