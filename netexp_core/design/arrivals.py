"""Units that arrive after the draw. Where one goes depends on names and ties alone, never on any coin's arm."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import scipy.sparse as sp

from ..arrays import Array, Bools, Ints
from ..assignment import Assignment, Design
from ..covariates import is_categorical
from ..errors import DesignError, InputError, listing
from ..labels import MISSING, encode, positions
from ..network import Network, distinct_ids
from ..tables import unit_columns, unit_values
from .coins import Coins
from .enrolment import Enrolment, draw_waves
from .strata import blocked_coins


def admit(
    earlier: Enrolment | Assignment,
    network: Network,
    *,
    clusters: Any = None,
    covariates: Any = None,
    seed: int | Sequence[int] | None = None,
    id: str | None = None,
) -> Enrolment:
    """Add the units of `network` that are new, with their ties, after the earlier ones. No earlier unit moves.

    A newcomer follows the coin of the earlier units that share its label in `clusters`. Under a cluster design,
    one without a label follows the coin that holds most of its ties to earlier units. Any other gets a new coin,
    shared by the newcomers with its label, whose wave and arm are drawn in a block of this batch.

    `clusters` and `covariates` line up with `network`; only a design that was balanced on covariates needs those.
    The analysis stays valid if who arrives, and with which ties, is unaffected by treatment.
    """
    enrolment = earlier if isinstance(earlier, Enrolment) else Enrolment.of(earlier)
    design, coins = enrolment.design, enrolment.design.coins
    position, new = match_units(design.network, network)
    if not len(new):
        return enrolment
    if coins.uneven:
        raise DesignError("The design's chances differ between blocks, so a newcomer has none. Start a new experiment.")
    grown = _grown_network(design.network, network, position, new)
    label = np.full(grown.units, MISSING)
    if clusters is not None:
        label[position] = encode(unit_values(network, clusters, "clusters", id)).codes
    coin = _place(design, grown, label)

    columns = unit_columns(network, covariates, id)
    if absent := [name for name in design.covariates if name not in columns]:
        raise InputError(f"The design was made with {listing(absent)}. Give the newcomers' values in `covariates`.")
    added = {name: columns[name][new] for name in design.covariates}
    nothing: Ints = np.zeros(0, dtype=np.int16)
    block = wave = landed = nothing
    if len(own := coin[coin >= coins.count] - coins.count):
        fresh = blocked_coins(own, np.zeros(own.max() + 1, dtype=np.int32), coins.shares[0])
        wave, landed = draw_waves(fresh, enrolment.ramp, enrolment.holdout, np.random.default_rng(seed))
        block = len(coins.shares) + fresh.block
    return extended(enrolment, grown, coin, added, block=block, wave=wave, landed=landed)


def by_cluster(design: Design) -> bool:
    """False for a Bernoulli design, even one in which groups that stay together share a coin."""
    return design.method == "cluster" and (design.choice is None or design.choice.method == "cluster")


def match_units(earlier: Network, later: Network) -> tuple[Ints, Ints]:
    """Each later unit's position once newcomers are appended in order of id, and the newcomers' rows in that order."""
    position = positions(later.labels, earlier.labels)
    new = np.flatnonzero(position == MISSING)
    if len(new) == later.units:
        raise InputError(
            f"None of the earlier units is among these ids, which include {listing(later.labels[:3])} and not "
            f"{listing(earlier.labels[:3])}. List the newcomers with the earlier units, whose ids must stay the same."
        )
    new = new[np.argsort(later.rank[new])]
    position[new] = earlier.units + np.arange(len(new))
    return position, new


def extended(
    enrolment: Enrolment,
    network: Network,
    coin: Ints,
    covariates: Mapping[str, Array],
    *,
    block: Ints,
    wave: Ints,
    landed: Ints,
) -> Enrolment:
    """The enrolment on a grown network, given the newcomers' coins and covariates, and the draw of the new coins."""
    design, old = enrolment.design, enrolment.design.coins
    blocks = np.append(old.block, block)
    shares = np.pad(old.shares, ((0, blocks.max() + 1 - len(old.shares)), (0, 0)), mode="edge")
    opposite = None if old.opposite is None else np.pad(old.opposite, (0, len(coin)))
    # New coins have no features, so the draws that rerandomisation accepts are the same with them as without.
    balance = old.balance and old.balance._replace(features=np.pad(old.balance.features, ((0, len(block)), (0, 0))))
    coins = Coins(np.append(old.of_unit, coin.astype(old.of_unit.dtype)), blocks, shares, opposite, balance)
    design = replace(design, network=network, coins=coins, covariates=appended(design.covariates, covariates))
    return replace(
        enrolment, design=design, wave=np.append(enrolment.wave, wave), landed=np.append(enrolment.landed, landed)
    )


def appended(columns: Mapping[str, Array], added: Mapping[str, Array]) -> dict[str, Array]:
    """Each of the earlier units' columns, followed by the newcomers' values."""
    for name, values in columns.items():
        if is_categorical(values) != is_categorical(added[name]) and (encode(added[name]).codes != MISSING).any():
            was, now = ("categories", "numbers") if is_categorical(values) else ("numbers", "text")
            raise InputError(f"Column {name!r} held {was} at the draw, and now holds {now}. Correct its values.")
    return {name: np.append(values, added[name]) for name, values in columns.items()}


def with_units(network: Network, ids: Array, ties: sp.sparray, layers: Mapping[str, sp.sparray]) -> Network:
    """The network with these ids appended, and these further ties, which are square matrices of the grown size."""

    def joined(old: sp.csr_array | None, added: sp.sparray | None) -> sp.csr_array:
        matrix = sp.csr_array(ties.shape, dtype=ties.dtype) if old is None else old.copy()
        matrix.resize(ties.shape)
        return matrix if added is None else matrix + added.tocsr()

    labels = distinct_ids(np.append(network.labels.astype(np.result_type(network.labels, ids)), ids))
    kinds = {name: joined(network.layers.get(name), layers.get(name)) for name in {**network.layers, **layers}}
    return replace(network, labels=labels, adjacency=joined(network.adjacency, ties), layers=kinds)


def newcomers_ties(ties: sp.csr_array, position: Ints, earlier: int, units: int) -> sp.coo_array:
    """The ties with a newcomer at either end, between the units' new positions."""
    cells, is_new = ties.tocoo(), position >= earlier
    kept: Bools = is_new[cells.row] | is_new[cells.col]
    return sp.coo_array((cells.data[kept], (position[cells.row[kept]], position[cells.col[kept]])), (units, units))


def _grown_network(earlier: Network, later: Network, position: Ints, new: Ints) -> Network:
    """Ties between two earlier units stay as they were, since treatment may have changed them."""
    if later.edges and earlier.edges and (later.directed, later.weighted) != (earlier.directed, earlier.weighted):
        raise InputError(f"The experiment has a {earlier!r}, but this is a {later!r}. Give ties of the same kind.")
    sizes = earlier.units, earlier.units + len(new)
    layers = {name: newcomers_ties(ties, position, *sizes) for name, ties in later.layers.items()}
    grown = with_units(earlier, later.labels[new], newcomers_ties(later.adjacency, position, *sizes), layers)
    return grown if earlier.edges else replace(grown, directed=later.directed)


def _place(design: Design, grown: Network, label: Ints) -> Ints:
    """Each newcomer's coin. New coins are numbered on from the design's."""
    coins, earlier = design.coins, design.network.units
    own = label[earlier:]
    keys, group = np.unique(np.where(own == MISSING, -1 - np.arange(len(own)), own), return_inverse=True)
    named = np.flatnonzero((label[:earlier] != MISSING) & np.isin(label[:earlier], keys))
    votes = sp.coo_array(
        (np.ones(len(named)), (np.searchsorted(keys, label[named]), coins.of_unit[named])), (len(keys), coins.count)
    )
    coin = _most_voted(votes)
    if by_cluster(design):
        ties = (grown.adjacency[earlier:, :earlier] + grown.adjacency[:earlier, earlier:].T).tocoo()
        votes = sp.coo_array((ties.data.astype(float), (group[ties.row], coins.of_unit[ties.col])), votes.shape)
        coin = np.where(keys < 0, _most_voted(votes), coin)
    alone = coin == MISSING
    coin[alone] = coins.count + np.arange(alone.sum())
    return coin[group]


def _most_voted(votes: sp.coo_array) -> Ints:
    """Each row's column with the most votes, and the lowest of those that are level; MISSING where there are none."""
    table = votes.tocsr()
    return np.where(np.diff(table.indptr) > 0, table.argmax(axis=1), MISSING)
