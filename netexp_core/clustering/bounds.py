"""A value of the objective that no clustering can beat.

n^2 times the objective is cut^2 + xi * Q, where Q is the sum of squared cluster sizes. For any slope t,
cut^2 >= 2 t cut - t^2. The linear cost 2 t cut + xi * Q is at least the sum of its least values on disjoint pieces
of the network, so each piece gets the best bound that the budget allows, and the best t is taken at the end.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import scipy.sparse as sp
from scipy.sparse.csgraph import connected_components

from ..arrays import Array, Floats, Ints
from ..blas import one_blas_thread
from ..errors import check_choice
from ..network import Network
from .constraints import Constraints
from .frontier import frontier
from .graph import sorted_adjacency
from .kernels import row_shares
from .objective import checked_xi, sorted_labels
from .relaxation import EPS, relaxed_bound


class Budget(NamedTuple):
    """Fixed amounts of work. `spectra` and `relaxation` are in the units of `_work`."""

    network: float  # units and ties, past which the ties are not read
    splitting: float  # units and ties, past which large components are not split
    spectra: float
    relaxation: float
    fewest_steps: int = 30  # with fewer, the relaxation seldom beats the spectrum
    most_steps: int = 400


BUDGETS = {"quick": Budget(1e6, 3e5, 1.2e10, 5e9), "full": Budget(2e7, 5e6, 2.5e11, 3e11)}
SMALLEST_SPLIT = 50
SLOPES = 300


def lower_bound(network: Network, xi: float, *, effort: str = "full") -> float:
    """A number at or below b^2 + xi * v for every clustering of the network.

    `effort` is "full" or "quick". Each is a fixed amount of work, and a quick bound is cheap at any size.
    """
    check_choice("effort", effort, BUDGETS)
    with one_blas_thread():
        return bound_within(network, checked_xi(xi), BUDGETS[effort])


def bound_within(network: Network, xi: float, budget: Budget) -> float:
    """The best bound that `budget` affords."""
    units = network.units
    # Past n^2 singletons are optimal, and far below 1 / n^2 the sums would underflow. As v >= 1 / n, the
    # part of xi that is left out still adds its share.
    priced = 0.0 if xi < 1e-100 or units + network.edges > budget.network else min(xi, float(units) ** 2)
    cost = _least_cost(network, priced, budget) if priced or not units else 0.0
    return (max(cost / units**2, priced / units) + (xi - priced) / units) * (1 - 16 * EPS)


def tie_weights(network: Network) -> sp.coo_array:
    """Each tie once, weighted by the sum of its two shares, in double precision and the order of the sorted ids."""
    adjacency = sorted_adjacency(network)
    shares = np.empty(adjacency.nnz)
    row_shares(adjacency.indptr.astype(np.int64), adjacency.data.astype(float), shares)
    one_way = sp.csr_array((shares, adjacency.indices, adjacency.indptr), shape=adjacency.shape)
    return sp.triu(one_way + one_way.T, format="coo")


def _least_cost(network: Network, xi: float, budget: Budget) -> float:
    """A bound on n^2 times the objective."""
    ties = tie_weights(network)
    slopes = np.append(0, np.geomspace(min(xi, 1) / 100, network.units, SLOPES))
    covered, covered_units = np.zeros(ties.nnz, dtype=bool), 0
    chosen, chosen_work = [], 0.0
    chosen_costs, other_costs = np.zeros_like(slopes), np.zeros_like(slopes)
    for stack, inside in _stacks(ties, _pieces(network, ties, budget), budget.spectra):
        count, size, _ = stack.shape
        covered[inside] = True
        covered_units += count * size
        costs = np.maximum(_by_spectrum(stack, xi, slopes), _by_counting(ties.data[inside], count * size, xi, slopes))
        work = count * _work(size) + _work(30)  # a step on any stack has the overhead of a small piece
        if (chosen_work + work) * budget.fewest_steps <= budget.relaxation:
            chosen.append(stack)
            chosen_work += work
            chosen_costs += costs
        else:
            other_costs += costs
    other_costs += _by_counting(ties.data[~covered], network.units - covered_units, xi, slopes)

    bounds = chosen_costs + other_costs - slopes**2
    best = float(bounds.max())
    if chosen:
        steps = min(int(budget.relaxation / chosen_work), budget.most_steps)
        slope = float(slopes[max(bounds.argmax(), 1)])
        best = max(best, relaxed_bound(chosen, xi, slopes, other_costs, slope, steps))
    # Rounding in the weights and in the sums of terms of one sign, which come to at most 3 times the optimum.
    return best * (1 - 64 * EPS * (ties.nnz + network.units))


def _work(size: int | Array) -> Array:
    """The cost of a piece's eigenvalues. The lower powers matter for small pieces."""
    size = np.asarray(size, dtype=float)
    return size**3 + 300 * size**2 + 30_000 * size


def _pieces(network: Network, ties: sp.coo_array, budget: Budget) -> Ints:
    """A piece for each unit: its connected component, or a part of it if the whole is too large for the budget."""
    components = connected_components(ties, directed=False)[1]
    sizes = np.bincount(components)
    sizes = sizes[sizes > 2]
    if _work(sizes).sum() <= budget.spectra or network.units + network.edges > budget.splitting:
        return components
    for largest in np.geomspace(sizes.max(), SMALLEST_SPLIT, 50).astype(int):
        parts = np.minimum(sizes, largest)
        if (_work(parts) * sizes / parts).sum() <= budget.spectra:
            # A tie between pieces is all but lost to the bound, so look for the smallest cut.
            found = frontier(network, [0.0], constraints=Constraints(largest=int(largest)))[0]
            labels = sorted_labels(network, found.labels)
            kept = labels[ties.row] == labels[ties.col]
            within = sp.coo_array((ties.data[kept], (ties.row[kept], ties.col[kept])), shape=ties.shape)
            return connected_components(within, directed=False)[1]
    return components


def _stacks(ties: sp.coo_array, pieces: Ints, budget: float) -> Iterator[tuple[Floats, Ints]]:
    """For each size of piece that the budget reaches, smallest first: the tie matrices, and which ties they hold."""
    unit_sizes = np.bincount(pieces)[pieces]
    place = np.argsort(np.lexsort((pieces, unit_sizes)))  # where each unit stands, by size and then by piece
    tie_sizes = np.where(pieces[ties.row] == pieces[ties.col], unit_sizes[ties.row], 0)
    first = 0
    for size, units in zip(*np.unique(unit_sizes, return_counts=True), strict=True):
        if size > 2:  # counting is exact for a pair
            budget -= float(units // size * _work(size))
            if budget < 0:
                return
            inside = np.flatnonzero(tie_sizes == size)
            rows = np.zeros((units, size))
            one, other = place[ties.row[inside]] - first, place[ties.col[inside]] - first
            rows[one, other % size] = rows[other, one % size] = ties.data[inside]
            yield rows.reshape(-1, size, size), inside
        first += units


def _by_counting(weights: Floats, units: int, xi: float, slopes: Floats) -> Floats:
    """The linear cost at each slope, if each tie is either cut or adds one pair to a cluster."""
    weights = np.sort(weights)
    cheaper_to_cut = np.searchsorted(weights, xi / np.maximum(slopes, xi * EPS))
    cut = np.append(0, np.cumsum(weights))[cheaper_to_cut]
    return xi * units + 2 * slopes * cut + 2 * xi * (len(weights) - cheaper_to_cut)


def _by_spectrum(stack: Floats, xi: float, slopes: Floats) -> Floats:
    """The linear cost at each slope, by the inequality of Donath and Hoffman.

    Twice the cut is at least the sum of s_k mu_k, for cluster sizes s in falling order and the Laplacian's
    eigenvalues mu in rising order. The best real sizes fill the eigenvalues up to a level, like water. The value
    is computed in its dual form, which is a bound at any level.
    """
    size, degrees = stack.shape[-1], stack.sum(axis=-1)
    laplacian = -stack
    laplacian[:, np.arange(size), np.arange(size)] = degrees
    rounding = 16 * size * EPS * degrees.max(axis=-1, keepdims=True)
    spectrum = np.maximum(np.linalg.eigvalsh(laplacian) - rounding, 0)
    totals, counts = spectrum.cumsum(axis=-1), np.arange(1, size + 1)
    costs = np.empty_like(slopes)
    for index, slope in enumerate(slopes):
        level = ((2 * xi * size + slope * totals) / counts).min(axis=-1, keepdims=True)
        costs[index] = size * level.sum() - (np.maximum(level - slope * spectrum, 0) ** 2).sum() / (4 * xi)
    return costs
