"""Degrees of freedom of CR2, by matching two moments under independent errors of equal variance.

Cluster g's score for contrast s is linear in the errors. The covariance of two contrasts' scores is a diagonal
matrix less a product of thin factors, so its sums of squares need no matrix with a row and a column for each cluster.
"""

from collections.abc import Sequence
from itertools import product
from typing import NamedTuple

import numpy as np
from scipy import sparse

from ..arrays import Floats, Ints
from ..errors import EstimationError
from .hat import Hat, Loads
from .rows import cluster_dots

MAX_PAIRS = 100_000_000
# Subtracting a diagonal entry this much larger than the answer would lose four of its digits.
SWAMPING = 1e4


class Scores(NamedTuple):
    """One contrast's scores. Their covariance with another's is diag(rows . rows) - left @ right'."""

    rows: Floats  # (n,) the weight of each residual
    left: Loads
    right: Loads


def describe_scores(hat: Hat, rows: Floats) -> Scores:
    if hat.root is None:
        loads = hat.loads(rows)
        return Scores(rows, loads, loads)
    operator = hat.operator
    down, up = hat.loads(rows / hat.root), hat.loads(rows * hat.root)
    half = up.basis - down.basis @ operator.basis_gram / 2
    left = right = None
    if down.levels is not None:
        half -= down.levels @ operator.cross_gram
        level_half = up.levels - down.levels.multiply(operator.level_gram / 2)
        left = sparse.hstack([down.levels, level_half], format="csr")
        right = sparse.hstack([level_half, down.levels], format="csr")
    return Scores(rows, Loads(np.hstack([down.basis, half]), left), Loads(np.hstack([half, down.basis]), right))


def satterthwaite(hat: Hat, rows: Floats) -> float:
    """The degrees of freedom of one contrast, whose corrected residual weights are `rows`."""
    scores = describe_scores(hat, rows)
    own = _covariance(scores, scores, hat.starts)
    return float(own.diagonal.sum() ** 2 / _inner(own, own))


def wishart_df(hat: Hat, rows: Sequence[Floats]) -> float:
    """The degrees of freedom of the Wishart distribution with the same total variance as several contrasts' CR2."""
    raw = [describe_scores(hat, item) for item in rows]
    mean = np.array([[_covariance(s, t, hat.starts).diagonal.sum() for t in raw] for s in raw])
    standard = np.linalg.solve(np.linalg.cholesky(mean), np.array(rows))
    scores = [describe_scores(hat, np.ascontiguousarray(item)) for item in standard]
    own = [_covariance(s, s, hat.starts) for s in scores]
    variance = sum(_inner(s, t) for s, t in product(own, own))
    for s, t in product(scores, scores):
        variance += _inner(_covariance(s, t, hat.starts), _covariance(t, s, hat.starts))
    return len(rows) * (len(rows) + 1) / variance


class _Covariance(NamedTuple):
    diagonal: Floats
    shared: Floats  # the diagonal of left @ right'
    left: Loads
    right: Loads


def _covariance(first: Scores, second: Scores, starts: Ints) -> _Covariance:
    shared = np.einsum("ij,ij->i", first.left.basis, second.right.basis)
    if first.left.levels is not None:
        shared += first.left.levels.multiply(second.right.levels).sum(axis=1)
    return _Covariance(cluster_dots(first.rows, second.rows, starts) - shared, shared, first.left, second.right)


def _inner(first: _Covariance, second: _Covariance) -> float:
    """The sum over all pairs of clusters of the product of two covariances.

    The factors give the sum with the wrong diagonal, which is then taken back out. A cluster of leverage near 1
    would swamp that subtraction, so its row and column are written out instead.
    """
    total, shared = first.diagonal @ second.diagonal, first.shared * second.shared
    light = np.abs(shared) <= SWAMPING * (np.abs(first.diagonal) @ np.abs(second.diagonal))
    factors = [first.left, first.right, second.left, second.right]
    if not light.all():
        for g in np.flatnonzero(~light).tolist():
            row = _against(first.left, g, first.right) * _against(second.left, g, second.right)
            column = _against(first.right, g, first.left) * _against(second.right, g, second.left)
            total += np.delete(row, g).sum() + column[light].sum()
        factors = [Loads(basis[light], None if levels is None else levels[light]) for basis, levels in factors]
        shared = shared[light]
    (a, sparse_a), (b, sparse_b), (c, sparse_c), (d, sparse_d) = factors
    total += np.vdot(a.T @ c, b.T @ d) - shared.sum()
    if sparse_a is not None and sparse_b is not None and sparse_c is not None and sparse_d is not None:
        total += np.vdot(sparse_a.T @ c, sparse_b.T @ d) + np.vdot(sparse_c.T @ a, sparse_d.T @ b)
        total += _sparse_inner(sparse_a, sparse_b, sparse_c, sparse_d)
    return float(total)


def _against(one: Loads, cluster: int, every: Loads) -> Floats:
    """Row `cluster` of one @ every'."""
    products = every.basis @ one.basis[cluster]
    if one.levels is not None and every.levels is not None:
        products += every.levels @ one.levels[[cluster]].toarray()[0]
    return products


def _sparse_inner(a: sparse.csr_array, b: sparse.csr_array, c: sparse.csr_array, d: sparse.csr_array) -> float:
    """The inner product of a b' and c d', through pairs of clusters or pairs of levels, whichever are fewer."""
    level_pairs = min(np.square(np.diff(a.indptr), dtype=float).sum(), a.shape[1] ** 2)
    cluster_pairs = min(np.square(np.bincount(a.indices), dtype=float).sum(), a.shape[0] ** 2)
    if min(level_pairs, cluster_pairs) > MAX_PAIRS:
        raise EstimationError(
            f"The fixed effects link more than {MAX_PAIRS:,} pairs of clusters, which is the limit for the degrees "
            'of freedom of CR2. Use vcov="CR1".'
        )
    if cluster_pairs < level_pairs:
        first = a @ b.T
        second = first if a is c and b is d else c @ d.T
    else:
        first = a.T @ c
        second = first if a is b and c is d else b.T @ d
    return float(first.data @ first.data if first is second else first.multiply(second).sum())
