"""Which columns are independent, and a basis for them. Earlier columns win, and no column's scale matters."""

from typing import NamedTuple

import numpy as np
from scipy import linalg

from ..arrays import Floats, Ints

# A Gram matrix holds squares, so it cannot tell apart columns that agree to more than about five digits.
GRAM_TOLERANCE = 1e-10
# The largest variance inflation at which a Gram matrix alone still gives twelve digits.
WELL_CONDITIONED = 1e3
# Products this small stay in the cache and on one thread; waking others costs more than it saves on a busy machine.
BATCH_PRODUCTS = 2**17


class GramFactor(NamedTuple):
    """The independent columns of X, from X'X. Each matrix has a row and a column for each of `kept`."""

    kept: Ints
    cholesky: Floats  # lower triangular L, with L L' = X'X

    @property
    def whitener(self) -> Floats:
        """Upper triangular T, such that X[:, kept] @ T has orthonormal columns."""
        return linalg.lapack.dtrtri(self.cholesky, lower=True)[0].T if len(self.kept) else self.cholesky

    @property
    def inverse(self) -> Floats:
        whitener = self.whitener
        return whitener @ whitener.T


def factor_gram(gram: Floats, squares: Floats | None = None) -> GramFactor:
    """Factor a (k, k) Gram matrix, leaving out each column that the earlier ones span.

    A column is spanned when less than GRAM_TOLERANCE of its sum of squares remains. If something was already
    projected out of the columns, `squares` gives their sums of squares from before. Centre a column whose mean
    dwarfs its spread first, or use `orthonormalise`, which works from the rows.
    """
    floor = GRAM_TOLERANCE * (np.diag(gram) if squares is None else squares)
    lower, failed = linalg.lapack.dpotrf(gram, lower=True)
    if not failed and (np.diag(lower) ** 2 > floor).all():
        return GramFactor(np.arange(len(gram)), lower)
    lower = np.zeros(gram.shape)
    for j in range(len(gram)):
        remainder = gram[j:, j] - lower[j:, :j] @ lower[j, :j]
        if remainder[0] > floor[j]:
            lower[j:, j] = remainder / np.sqrt(remainder[0])
    kept = np.flatnonzero(np.diag(lower))
    return GramFactor(kept, lower[np.ix_(kept, kept)])


class Basis(NamedTuple):
    kept: Ints
    columns: Floats  # (n, len(kept)) in C order, orthonormal
    transform: Floats  # x[:, kept] @ transform = columns


def orthonormalise(x: Floats, gram: Floats, floor: Floats) -> Basis:
    """An orthonormal basis for the (n, k) matrix `x`, which is overwritten, given its Gram matrix.

    Column j is left out when the part of it that earlier columns do not span is no longer than `floor[j]`.
    """
    factor = factor_gram(gram)
    if len(factor.kept) == len(gram) and (np.diag(factor.cholesky) > floor).all():
        whitener = factor.whitener
        if ((whitener**2).sum(axis=1) * np.diag(gram) < WELL_CONDITIONED).all():
            return Basis(factor.kept, _multiply_in_place(x, whitener), whitener)
    triangle = _triangle(x)
    kept = _independent(triangle, floor)
    rough = GramFactor(kept, _triangle(triangle[:, kept]).T).whitener
    columns = x[:, kept] @ rough
    polish = factor_gram(columns.T @ columns).whitener
    return Basis(kept, _multiply_in_place(columns, polish), rough @ polish)


def _multiply_in_place(x: Floats, square: Floats) -> Floats:
    x, size = np.ascontiguousarray(x), max(BATCH_PRODUCTS // (square.size + 1), 128)
    for start in range(0, len(x), size):
        x[start : start + size] = x[start : start + size] @ square
    return x


def _triangle(x: Floats) -> Floats:
    return np.asarray(np.linalg.qr(x, mode="r"))


def _independent(triangle: Floats, floor: Floats) -> Ints:
    directions = np.zeros(triangle.shape[::-1])
    for j, column in enumerate(triangle.T):
        for _ in range(2):  # the second pass removes what rounding left of the first
            column = column - directions[:j] @ column @ directions[:j]
        length = np.linalg.norm(column)
        if length > floor[j]:
            directions[j] = column / length
    return np.flatnonzero(directions.any(axis=1))
