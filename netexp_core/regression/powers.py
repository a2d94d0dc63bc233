"""B^power applied to a vector, for each cluster's block B of the residuals' covariance, without forming B.

B is I - H for the hat matrix H, or (I - H)(I - H)' in the weighted form of CR2. Multiplying by it costs one pass over
the cluster's rows. A cluster of low leverage needs a few terms of the binomial series; any other gets the Lanczos
method, which also finds the part of the vector that B annihilates.
"""

from typing import NamedTuple

import numpy as np
from numba import njit

from ..arrays import Floats, Ints

TOLERANCE = 1e-13
SINGULAR = 1e-10  # an eigenvalue of B below this is zero
SLOW_SERIES = 0.3  # a ratio of successive terms above which Lanczos is quicker
MAX_STEPS = 600
NARROW = 8  # up to this many columns, a cluster's Gram matrix costs less than the series' passes over its rows


class Operator(NamedTuple):
    """H = F F' for F = [basis, dummies], which is orthonormal in weighted rows. An unused part is empty."""

    basis: Floats  # (n, m)
    level: Ints  # (n,) the dummy in which each row has its entry
    entry: Floats  # (n,)
    root: Floats  # (n,) root weights, for the weighted form of CR2; so are the three blocks of F'WF below
    basis_gram: Floats  # (m, m)
    level_gram: Floats  # (L,) the diagonal
    cross_gram: Floats  # (L, m)
    spread: Floats  # (n, m) the basis's columns of F F'WF, so that no cluster pays for an m-by-m product


@njit(cache=True, nogil=True)
def apply_power(operator: Operator, starts: Ints, chosen: Ints, vector: Floats, power: float) -> tuple[Floats, Floats]:
    """The pseudo-inverse power in each chosen cluster, and each one's squared length in the null space of B.

    Other clusters' rows are returned as they are. The length is NaN where the method did not converge.
    """
    result, lost = vector.copy(), np.zeros(len(starts) - 1)
    longest = (starts[1:] - starts[:-1]).max()
    term, following = np.empty(longest), np.empty(longest)
    columns, levels = np.zeros((2, operator.basis.shape[1])), np.zeros((2, len(operator.level_gram)))
    width = operator.basis.shape[1]
    narrow = width <= NARROW and len(operator.level) == len(operator.root) == 0
    small = np.empty((width + 3, width) if narrow else (0, 0))
    for g in chosen:
        start, size = starts[g], starts[g + 1] - starts[g]
        if size == 1:
            term[0] = 1.0
            _explained(operator, start, size, term, following, columns, levels)
            free = 1 - following[0]
            result[start] = vector[start] * free**power if free > SINGULAR else 0.0
            lost[g] = 0.0 if free > SINGULAR else vector[start] ** 2
            continue
        if narrow and size > width:
            if not _narrow_series(operator.basis, start, size, vector, power, result, small):
                lost[g] = _lanczos(operator, start, size, vector, power, result, columns, levels)
            continue
        whole = 0.0
        for i in range(size):
            term[i] = vector[start + i]
            whole += term[i] ** 2
        previous, coefficient, order = whole, 1.0, 0
        while previous > TOLERANCE**2 * whole:
            _explained(operator, start, size, term, following, columns, levels)
            coefficient *= (order - power) / (order + 1)
            order += 1
            square = 0.0
            for i in range(size):
                term[i] = following[i]
                square += term[i] ** 2
                result[start + i] += coefficient * term[i]
            if square > SLOW_SERIES**2 * previous:
                lost[g] = _lanczos(operator, start, size, vector, power, result, columns, levels)
                break
            previous = square
    return result, lost


@njit(cache=True, nogil=True)
def _narrow_series(
    basis: Floats, start: int, size: int, vector: Floats, power: float, result: Floats, small: Floats
) -> bool:
    """The same series on each term's coordinates in the basis. False, with nothing written, where it is slow.

    `small` is scratch space: the cluster's Gram matrix, and then three vectors.
    """
    width, rows = basis.shape[1], range(np.uint64(start), np.uint64(start + size))
    term, following, total = width, width + 1, width + 2
    whole = 0.0
    for j in range(width):
        load = square = whole = 0.0
        for i in rows:
            load += basis[i, j] * vector[i]
            square += basis[i, j] ** 2
            whole += vector[i] ** 2
        small[term, j], small[j, j], small[total, j] = load, square, 0.0
        for k in range(j):
            cross = 0.0
            for i in rows:
                cross += basis[i, j] * basis[i, k]
            small[j, k] = small[k, j] = cross
    previous, coefficient, order = whole, 1.0, 0
    while previous > TOLERANCE**2 * whole:
        coefficient *= (order - power) / (order + 1)
        order += 1
        square = 0.0
        for j in range(width):
            small[following, j] = _dot(small[j], small[term])
            square += small[following, j] * small[term, j]
            small[total, j] += coefficient * small[term, j]
        if square > SLOW_SERIES**2 * previous:
            return False
        previous, term, following = square, following, term
    for j in range(width):
        weight = small[total, j]
        for i in rows:
            result[i] += weight * basis[i, j]
    return True


@njit(cache=True, nogil=True)
def _explained(
    operator: Operator, start: int, size: int, vector: Floats, out: Floats, columns: Floats, levels: Floats
) -> None:
    """out = (I - B) vector. `columns` and `levels` are scratch space, and `levels` is zero before and after."""
    basis, level, entry, root, _, level_gram, cross_gram, spread = operator
    width, has_levels = basis.shape[1], len(level) > 0
    for j in range(width):
        columns[0, j] = columns[1, j] = 0.0
    if len(root) == 0:
        for i in range(size):
            value = vector[i]
            for j in range(width):
                columns[0, j] += basis[start + i, j] * value
            if has_levels:
                levels[0, level[start + i]] += entry[start + i] * value
        for i in range(size):
            value = entry[start + i] * levels[0, level[start + i]] if has_levels else 0.0
            for j in range(width):
                value += basis[start + i, j] * columns[0, j]
            out[i] = value
    else:
        # With u = F'(v / root) in row 0 and z = F'(v * root) - F'WF u in row 1, out = root * F u + F z / root.
        for i in range(size):
            row = start + i
            down, up = vector[i] / root[row], vector[i] * root[row]
            for j in range(width):
                columns[0, j] += basis[row, j] * down
                columns[1, j] += basis[row, j] * up - spread[row, j] * down
            if has_levels:
                levels[0, level[row]] += entry[row] * down
                levels[1, level[row]] += entry[row] * (up - level_gram[level[row]] * down)
        for i in range(size):
            row = start + i
            up = down = 0.0
            if has_levels:
                up, down = entry[row] * levels[0, level[row]], entry[row] * levels[1, level[row]]
                for j in range(width):
                    down -= entry[row] * cross_gram[level[row], j] * columns[0, j]
            for j in range(width):
                up += basis[row, j] * columns[0, j]
                down += basis[row, j] * columns[1, j]
            out[i] = up * root[row] + down / root[row]
    if has_levels:
        for row in range(start, start + size):
            levels[0, level[row]] = levels[1, level[row]] = 0.0


@njit(cache=True, nogil=True)
def _lanczos(
    operator: Operator,
    start: int,
    size: int,
    vector: Floats,
    power: float,
    result: Floats,
    columns: Floats,
    levels: Floats,
) -> float:
    """Write one cluster's rows of `result`, and return the squared length that lies in the null space."""
    steps = min(size, MAX_STEPS)
    diagonal, beside = np.zeros(steps), np.zeros(steps)
    following = vector[start : start + size].copy()
    length = norm = np.sqrt(_dot(following, following))
    directions = []
    check_at = 6
    for step in range(steps):
        current = np.empty(size)
        for i in range(size):
            current[i] = following[i] / norm
        directions.append(current)
        _explained(operator, start, size, current, following, columns, levels)
        diagonal[step] = _dot(current, following)
        for _ in range(2):
            for direction in directions:
                overlap = _dot(direction, following)
                for i in range(size):
                    following[i] -= overlap * direction[i]
        norm = beside[step] = np.sqrt(_dot(following, following))
        exhausted = norm < TOLERANCE or step + 1 == size
        if exhausted or step + 1 == min(check_at, steps):
            check_at += check_at // 2
            mix, lost, error = _tridiagonal_power(diagonal, beside, step + 1, power)
            if exhausted or error < 10 * TOLERANCE:
                for i in range(size):
                    result[start + i] = 0.0
                for j in range(step + 1):
                    direction = directions[j]
                    for i in range(size):
                        result[start + i] += length * mix[j] * direction[i]
                return lost * length**2
    return np.nan


@njit(cache=True, nogil=True)
def _tridiagonal_power(diagonal: Floats, beside: Floats, size: int, power: float) -> tuple[Floats, float, float]:
    """The first column of (I - T)^power, the first axis's share in the null space, and an estimate of the error."""
    matrix = np.zeros((size, size))
    for j in range(size):
        matrix[j, j] = 1 - diagonal[j]
        if j:
            matrix[j, j - 1] = matrix[j - 1, j] = -beside[j - 1]
    values, vectors = np.linalg.eigh(matrix)
    mix, lost, unsettled = np.zeros(size), 0.0, 0.0
    for j in range(size):
        if values[j] > SINGULAR:
            scale = values[j] ** power * vectors[0, j]
            for i in range(size):
                mix[i] += scale * vectors[i, j]
        else:
            lost += vectors[0, j] ** 2
            unsettled += abs(vectors[0, j] * vectors[size - 1, j])
    return mix, lost, beside[size - 1] * (abs(mix[size - 1]) + unsettled)


@njit(cache=True, nogil=True)
def _dot(first: Floats, second: Floats) -> float:
    total = 0.0
    for i in range(len(first)):
        total += first[i] * second[i]
    return total
