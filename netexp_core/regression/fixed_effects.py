"""Absorbing fixed effects. A factor is an array of codes 0..L-1 with no gaps, and rows are scaled by root weights."""

from collections.abc import Sequence

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components
from scipy.sparse.linalg import LinearOperator, cg

from ..arrays import Floats, Ints
from ..errors import EstimationError

TOLERANCE = 1e-13
MAX_ITERATIONS = 20_000


def level_count(factor: Ints) -> int:
    return int(factor.max()) + 1


def is_nested(inner: Ints, outer: Ints) -> bool:
    """Whether each level of `inner` lies within one level of `outer`."""
    home = np.empty(level_count(inner), dtype=outer.dtype)
    home[inner] = outer
    return bool((home[inner] == outer).all())


def essential(factors: Sequence[Ints]) -> tuple[Ints, ...]:
    """The factors, largest first, without those that a finer one makes redundant."""
    kept: list[Ints] = []
    for factor in sorted(factors, key=level_count, reverse=True):
        if not any(is_nested(finer, factor) for finer in kept):
            kept.append(factor)
    return tuple(kept)


def dummies(factor: Ints, root: Floats | None) -> sparse.csr_array:
    """The factor's (n, L) dummies, weighted and scaled to be orthonormal. Row i's one entry is `data[i]`."""
    root = np.ones(len(factor)) if root is None else root
    entries = root / np.sqrt(np.bincount(factor, root**2))[factor]
    return sparse.csr_array((entries, factor, np.arange(len(factor) + 1)), shape=(len(factor), level_count(factor)))


def absorb(matrix: Floats, factors: Sequence[Ints], root: Floats | None) -> None:
    """Project the factors out of the (n, k) matrix, in place.

    The first factor is eliminated exactly. Conjugate gradients then solve for the levels of the others, at a cost
    for each step that depends on the number of occupied cells rather than of rows.
    """
    if not factors:
        return
    first = dummies(factors[0], root)
    matrix -= first @ (first.T @ matrix)
    if len(factors) == 1:
        return
    others = sparse.hstack([dummies(factor, root) for factor in factors[1:]], format="csr")
    own, cross = (others.T @ others).tocsr(), (first.T @ others).tocsr()
    back = cross.T.tocsr()
    system = LinearOperator(own.shape, lambda effects: own @ effects - back @ (cross @ effects), dtype=float)
    effects = others.T @ matrix
    for j, length in enumerate(np.sqrt(np.einsum("ij,ij->j", matrix, matrix))):
        effects[:, j], failed = cg(system, effects[:, j], rtol=0, atol=TOLERANCE * length, maxiter=MAX_ITERATIONS)
        if failed:
            raise EstimationError(
                f"The fixed effects share too few rows to be told apart in {MAX_ITERATIONS:,} steps. "
                "Drop one of them, or merge its levels."
            )
    matrix -= others @ effects
    matrix += first @ (cross @ effects)


def rank_bound(factors: Sequence[Ints]) -> int:
    """The number of independent dummies: exact for up to two factors, and never too low for more."""
    redundant = sum(max(_components(other, factors[j]) for other in factors[:j]) for j in range(1, len(factors)))
    return sum(map(level_count, factors)) - redundant


def _components(first: Ints, second: Ints) -> int:
    size = level_count(first) + level_count(second)
    links = sparse.coo_array((np.ones(len(first), dtype=bool), (first, second + level_count(first))), (size, size))
    return int(connected_components(links, directed=False, return_labels=False))
