"""Weighted least squares, reduced to what every variance needs: an orthonormal basis and the residuals."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ..arrays import Floats, Ints
from ..errors import InputError, listing
from ..labels import encode
from .fixed_effects import absorb, essential, is_nested, rank_bound
from .hat import Hat, Split, build_hat, split_factors
from .least_squares import orthonormalise
from .rows import destinations, place_shifted, scattered

# A column is collinear if what the others leave of it is this small beside its spread, or beside its raw size.
COLLINEAR = 1e-9
ROUNDING = 1e-14
# Up to this size, writing out the dummies is cheap enough to do even for a variance that needs no leverage.
CHEAP_CELLS = 2_000_000


@dataclass(frozen=True, eq=False)
class Projection:
    """A solved regression. Rows are sorted by cluster and scaled by their root weights.

    A contrast c of the coefficients is `basis @ (c @ transform)` times the outcome.
    """

    kept: Ints  # the columns of x that have a coefficient
    coefficients: Floats
    transform: Floats
    basis: Floats  # (n, k) orthonormal, and orthogonal to the fixed effects
    residuals: Floats
    total: float  # the outcome's sum of squares, about its centre if the model has one
    root: Floats | None
    factors: tuple[Ints, ...]
    place: Ints  # where each of the caller's rows went
    starts: Ints  # without clusters, every row is its own
    codes: Ints | None  # the caller's code for each cluster

    @property
    def groups(self) -> int:
        return len(self.starts) - 1

    @cached_property
    def membership(self) -> Ints:
        """Each row's cluster, from 0 to `groups`."""
        return np.repeat(np.arange(self.groups), np.diff(self.starts))

    @cached_property
    def nested(self) -> list[bool]:
        return [self.codes is not None and is_nested(factor, self.membership) for factor in self.factors]

    @cached_property
    def split(self) -> Split:
        return split_factors(self.factors, self.nested)

    @cached_property
    def hat(self) -> Hat:
        return build_hat(self.basis, self.split, self.starts, self.root)

    @cached_property
    def cr2_split(self) -> Split:
        return self.split if self.root is None else split_factors(self.factors, [False] * len(self.factors))

    @cached_property
    def cr2_hat(self) -> Hat:
        if self.root is None:
            return self.hat
        return build_hat(self.basis, self.cr2_split, self.starts, self.root, weighted=True)

    @cached_property
    def parameters(self) -> int:
        """The number of independent columns, dummies included."""
        if len(self.factors) > 2 and self.split.feasible and self.split.cells <= CHEAP_CELLS:
            return self.hat.basis.shape[1] + rank_bound(self.split.implicit)
        return len(self.kept) + rank_bound(self.factors)

    @cached_property
    def unnested_parameters(self) -> int:
        """`parameters`, with all the effects that are nested in the clusters counted as one intercept."""
        inside = [factor for factor, nested in zip(self.factors, self.nested, strict=True) if nested]
        return self.parameters - max(rank_bound(inside) - 1, 0)


@np.errstate(over="ignore", invalid="ignore")  # values that are not finite are refused by name below
def project(
    x: Floats, y: Floats, names: Sequence[str], clusters: Ints | None, weights: Floats | None, factors: Sequence[Ints]
) -> Projection:
    """Regress y on the independent columns of x and on the factors."""
    n, k = x.shape
    place, starts, codes = _group(clusters, n)
    factors = essential([scattered(encode(factor).codes, place) for factor in factors])
    root = None if weights is None else np.sqrt(scattered(weights, place))

    # Subtracting a typical value is nearly exact, and stops a large mean from swamping a column's variation.
    sample = slice(None, None, n // 256 + 1)
    constant = _constant_column(x, x[sample])
    centred = bool(factors) or constant is not None
    shift = x[sample].mean(axis=0) if centred else np.zeros(k)
    if constant is not None and not factors:
        shift[: constant + 1] = 0
    y_shift = y[sample].mean() if centred else 0.0
    columns, outcome = np.empty((n, k)), scattered(y - y_shift, place)
    place_shifted(x, shift, place, columns)
    if root is not None:
        columns *= root[:, None]
        outcome *= root

    gram, total = columns.T @ columns, float(outcome @ outcome)
    squares = np.diag(gram)
    if not np.isfinite(squares).all() or not np.isfinite(total):
        faulty = [name for name, square in zip(names, squares, strict=True) if not np.isfinite(square)]
        raise InputError(
            f"There are missing, infinite or astronomically large values in {listing(faulty) or 'the outcome'}. "
            "Correct those rows or leave them out."
        )
    floor = COLLINEAR * np.sqrt(squares) + ROUNDING * np.abs(shift) * np.sqrt(n if weights is None else weights.sum())
    if factors:
        both = np.column_stack([columns, outcome])
        absorb(both, factors, root)
        columns, outcome = both[:, :k], both[:, k]
        gram = columns.T @ columns
    present = np.flatnonzero(np.sqrt(np.diag(gram)) > floor)
    if len(present) < k:
        columns, gram, floor = columns[:, present], gram[np.ix_(present, present)], floor[present]
    independent, basis, transform = orthonormalise(columns, gram, floor)
    kept = present[independent]

    effects = outcome @ basis
    offset = np.zeros(len(kept))
    if constant is not None and not factors:
        # The shifts are a multiple of the constant column, or of the earlier columns that span it.
        if constant in kept:
            ones = (kept == constant) / x[0, constant]
        else:
            ones = transform @ ((np.ones(n) if root is None else root) @ basis) * (kept < constant)
        transform = transform - np.outer(ones, shift[kept] @ transform)
        offset = ones * y_shift
    coefficients, residuals = transform @ effects + offset, outcome - basis @ effects
    return Projection(kept, coefficients, transform, basis, residuals, total, root, factors, place, starts, codes)


def _group(clusters: Ints | None, n: int) -> tuple[Ints, Ints, Ints | None]:
    if clusters is None:
        starts = np.arange(n + 1)
        return starts[:-1], starts, None
    sizes = np.bincount(clusters)
    edges = np.concatenate([[0], np.cumsum(sizes)])
    codes = np.flatnonzero(sizes)
    return destinations(clusters.astype(np.int64, copy=False), edges), np.append(edges[codes], n), codes


def _constant_column(x: Floats, sample: Floats) -> int | None:
    for j in np.flatnonzero((sample == x[0]).all(axis=0) & (x[0] != 0)):
        if (x[:, j] == x[0, j]).all():
            return int(j)
    return None
