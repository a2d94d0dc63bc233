"""The hat matrix of the whole model, fixed effects included, held as an orthonormal basis and never formed."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy import sparse

from ..arrays import Floats, Ints
from ..errors import EstimationError
from .fixed_effects import absorb, dummies, level_count
from .least_squares import factor_gram
from .powers import Operator, apply_power
from .rows import cluster_dots, cluster_products

# Exact leverage writes out the dummies of every factor that it cannot treat implicitly.
MAX_LEVELS = 2_000
MAX_CELLS = 50_000_000


class Loads(NamedTuple):
    """Each cluster's inner products of a vector with the basis, and with the sparse dummies if there are any."""

    basis: Floats  # (G, m)
    levels: sparse.csr_array | None  # (G, L)


@dataclass(frozen=True, eq=False)
class Hat:
    """H = F F' in weighted rows, for F = [basis, dummies], apart from fixed effects that cannot matter.

    Effects nested in the clusters act within a cluster, on directions to which residuals and contrasts are already
    orthogonal, so they are left out. That fails for weighted CR2, whose working model is in unscaled rows.
    """

    basis: Floats
    dummies: sparse.csr_array | None
    starts: Ints
    root: Floats | None  # given only for weighted CR2

    @cached_property
    def leverage(self) -> Floats:
        """The diagonal of H."""
        squares = np.einsum("ij,ij->i", self.basis, self.basis)
        return squares if self.dummies is None else squares + self.dummies.data**2

    @cached_property
    def cluster_leverage(self) -> Floats:
        """The sum of `leverage` over each cluster."""
        cells = self.basis.ravel()
        sums = cluster_dots(cells, cells, self.starts * self.basis.shape[1])
        return sums if self.dummies is None else sums + cluster_dots(self.dummies.data, self.dummies.data, self.starts)

    @cached_property
    def operator(self) -> Operator:
        level, entry, count = np.empty(0, dtype=np.int64), np.empty(0), 0
        if self.dummies is not None:
            level, entry, count = self.dummies.indices.astype(np.int64), self.dummies.data, self.dummies.shape[1]
        if self.root is None:
            unused = np.empty((0, 0))
            return Operator(self.basis, level, entry, np.empty(0), unused, np.empty(count), unused, unused)
        weights = self.root**2
        heavy = self.basis * weights[:, None]
        basis_gram = self.basis.T @ heavy
        spread, level_gram, cross_gram = self.basis @ basis_gram, np.empty(0), np.empty((0, 0))
        if self.dummies is not None:
            level_gram, cross_gram = self.dummies.power(2).T @ weights, self.dummies.T @ heavy
            spread += self.dummies @ cross_gram
        return Operator(self.basis, level, entry, self.root, basis_gram, level_gram, cross_gram, spread)

    def power(self, vector: Floats, power: float, chosen: Ints | None = None) -> tuple[Floats, Floats]:
        """See `apply_power`. By default every cluster is chosen."""
        chosen = np.arange(len(self.starts) - 1) if chosen is None else chosen
        result, lost = apply_power(self.operator, self.starts, chosen, vector, power)
        if np.isnan(lost).any():
            raise EstimationError(
                'A cluster\'s leverage is too extreme to correct for. Trim the most unequal weights, or use vcov="CR1".'
            )
        return result, lost

    def loads(self, vector: Floats) -> Loads:
        basis = cluster_products(self.basis, vector, self.starts)
        if self.dummies is None:
            return Loads(basis, None)
        parts = (self.dummies.data * vector, self.dummies.indices, self.starts)
        levels = sparse.csr_array(parts, shape=(len(basis), self.dummies.shape[1]), copy=True)
        levels.sum_duplicates()
        return Loads(basis, levels)


class Split(NamedTuple):
    """How the factors enter the hat matrix."""

    implicit: tuple[Ints, ...]  # either one factor, or any number that are nested in the clusters
    written: tuple[Ints, ...]
    nested: bool  # whether `implicit` can be left out

    @property
    def levels(self) -> int:
        return sum(map(level_count, self.written))

    @property
    def cells(self) -> int:
        return self.levels * len(self.written[0]) if self.written else 0

    @property
    def feasible(self) -> bool:
        return self.levels <= MAX_LEVELS and self.cells <= MAX_CELLS

    def require_feasible(self) -> None:
        if not self.feasible:
            raise EstimationError(
                f"Exact leverage would need {self.levels:,} fixed-effect levels written out over "
                f"{len(self.written[0]):,} rows, and the limit is {MAX_LEVELS:,} levels and {MAX_CELLS:,} levels "
                'times rows. Use vcov="CR1" with clusters or vcov="HC1" without, or drop a fixed effect.'
            )


def split_factors(factors: Sequence[Ints], nested: Sequence[bool]) -> Split:
    """The way that writes out fewest dummies. `factors` come largest first."""
    inside = tuple(factor for factor, flag in zip(factors, nested, strict=True) if flag)
    outside = tuple(factor for factor, flag in zip(factors, nested, strict=True) if not flag)
    ways = Split(inside, outside, True), Split(tuple(factors[:1]), tuple(factors[1:]), False)
    return min(ways, key=lambda way: way.levels)


def build_hat(basis: Floats, split: Split, starts: Ints, root: Floats | None, *, weighted: bool = False) -> Hat:
    """Extend the regressors' basis, which is orthogonal to all the fixed effects, to the whole model."""
    split.require_feasible()
    if split.written:
        written = sparse.hstack([dummies(factor, root) for factor in split.written], format="csr").toarray()
        absorb(written, split.implicit, root)
        factor = factor_gram(written.T @ written, np.ones(split.levels))
        transform = np.zeros((split.levels, basis.shape[1] + len(factor.kept)))
        transform[factor.kept, basis.shape[1] :] = factor.whitener
        extended = written @ transform
        extended[:, : basis.shape[1]] = basis
        basis = extended
    implicit = dummies(split.implicit[0], root) if split.implicit and not split.nested else None
    return Hat(basis, implicit, starts, root if weighted else None)
