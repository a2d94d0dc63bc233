"""Sums and averages over each unit's neighbours, in time proportional to the ties."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import cached_property

import numba
import numpy as np
import scipy.sparse as sp

from .arrays import Array, Floats, Ints

FEWEST_SIDE_BY_SIDE = 4  # narrower blocks are quicker one column at a time
FEWEST_TIES_SHARED = 1_000_000  # between two threads


@dataclass(frozen=True, eq=False)
class Neighbours:
    """The operator M that averages over neighbours by weight. An isolated unit's average is 0.

    Values have shape (units,) or (units, columns).
    """

    adjacency: sp.csr_array
    directed: bool

    @cached_property
    def degree(self) -> Ints:
        return np.diff(self.adjacency.indptr)

    @cached_property
    def strength(self) -> Floats:
        """The total weight of each unit's ties."""
        if self.adjacency.dtype == bool:
            return self.degree.astype(float)
        return self.total(np.ones(len(self.degree)))

    @cached_property
    def connected(self) -> Floats:
        """1 for a unit that has a neighbour, otherwise 0."""
        return (self.degree > 0).astype(float)

    @cached_property
    def per_strength(self) -> Floats:
        return self.connected / np.where(self.degree > 0, self.strength, 1)

    @cached_property
    def followers(self) -> sp.csr_array:
        """Row i holds the units that unit i influences."""
        return self.adjacency.T.tocsr() if self.directed else self.adjacency

    def total(self, values: Array) -> Floats:
        return _product(self.adjacency, values)

    def mean(self, values: Array) -> Floats:
        """M @ values."""
        totals = self.total(values)
        totals *= self._scale_like(totals)
        return totals

    def mean_transposed(self, values: Floats) -> Floats:
        """M' @ values: each unit's value is shared out among its neighbours."""
        return _product(self.followers, values * self._scale_like(values))

    def shares_by_group(self, group: Ints, groups: int) -> sp.csr_array:
        """(units, groups): the share of each unit's neighbours, by weight, that lies in each group."""
        ties = self.adjacency
        data, indices, starts = _group_shares(ties.indptr, ties.indices, ties.data, self.per_strength, group, groups)
        return sp.csr_array((data, indices, starts), shape=(len(group), groups))

    def share_apart(self, group: Ints) -> Floats:
        """The share of each unit's neighbours, by weight, that lies outside its own group."""
        ties = self.adjacency
        return (
            _weight_apart(ties.indptr, ties.indices, ties.data, group.astype(np.int32, copy=False)) * self.per_strength
        )

    def unweighted(self) -> "Neighbours":
        return self if self.adjacency.dtype == bool else Neighbours(self.adjacency.astype(bool), self.directed)

    def _scale_like(self, values: Floats) -> Floats:
        scale = self.per_strength.astype(values.dtype, copy=False)
        return scale if values.ndim == 1 else scale[:, None]


def _product(matrix: sp.csr_array, values: Array) -> Floats:
    # SciPy would first copy a boolean matrix to the values' type, which costs more than the product.
    if values.ndim == 2 and values.shape[1] < FEWEST_SIDE_BY_SIDE:
        return np.column_stack([_product(matrix, column) for column in values.T])
    values = np.ascontiguousarray(values, dtype=np.float32 if values.dtype == np.float32 else float)
    totals, add = np.zeros_like(values), _add_vector if values.ndim == 1 else _add_rows

    def add_between(first: int, last: int) -> None:
        add(matrix.indptr[first : last + 1], matrix.indices, matrix.data, values, totals[first:last])

    if matrix.nnz < FEWEST_TIES_SHARED:
        add_between(0, len(totals))
    else:
        middle = int(np.searchsorted(matrix.indptr, matrix.indptr[-1] // 2))
        with ThreadPoolExecutor(2) as pool:
            list(pool.map(add_between, (0, middle), (middle, len(totals))))
    return totals


@numba.njit(cache=True, nogil=True)
def _add_vector(starts: Ints, others: Ints, weights: Array, values: Floats, totals: Floats) -> None:
    for unit in range(len(totals)):
        total = 0.0
        for tie in range(np.uint64(starts[unit]), np.uint64(starts[unit + 1])):
            total += weights[tie] * values[np.uint32(others[tie])]
        totals[unit] = total


@numba.njit(cache=True, nogil=True)
def _add_rows(starts: Ints, others: Ints, weights: Array, values: Floats, totals: Floats) -> None:
    for unit in range(len(totals)):
        for tie in range(np.uint64(starts[unit]), np.uint64(starts[unit + 1])):
            other, weight = np.uint32(others[tie]), values.dtype.type(weights[tie])
            for column in range(values.shape[1]):
                totals[unit, column] += weight * values[other, column]


@numba.njit(cache=True, nogil=True)
def _group_shares(
    starts: Ints, others: Ints, weights: Array, scale: Floats, group: Ints, groups: int
) -> tuple[Floats, Ints, Ints]:
    shares, found, ends = np.empty(len(others)), np.empty_like(others), np.zeros_like(starts)
    place, filled = np.full(groups, -1, starts.dtype), 0
    for unit in range(len(group)):
        for tie in range(np.uint64(starts[unit]), np.uint64(starts[unit + 1])):
            theirs = np.uint32(group[np.uint32(others[tie])])
            if place[theirs] < ends[unit]:
                place[theirs], found[filled], shares[filled] = filled, theirs, 0.0
                filled += 1
            shares[place[theirs]] += weights[tie] * scale[unit]
        ends[unit + 1] = filled
    return shares[:filled], found[:filled], ends


@numba.njit(cache=True, nogil=True)
def _weight_apart(starts: Ints, others: Ints, weights: Array, group: Ints) -> Floats:
    totals = np.zeros(len(group))
    for unit in range(len(group)):
        for tie in range(np.uint64(starts[unit]), np.uint64(starts[unit + 1])):
            totals[unit] += weights[tie] * (group[np.uint32(others[tie])] != group[unit])
    return totals
