"""Which units are alike: covariates as points in space, and groups of points that lie close together."""

from collections.abc import Mapping

import numba
import numpy as np

from ..arrays import Array, Floats, Ints
from ..covariates import MOST_LEVELS, is_categorical, numeric_columns
from ..errors import InputError
from ..labels import MISSING, encode

GROUPS_A_CELL = 128
ROWS_FOR_SPREAD = 2000


def balance_columns(covariates: Mapping[str, Array]) -> dict[str, Floats]:
    """Standardised numbers and indicators of categories, with none constant.

    Unlike a regression's columns these have no reference category, so any two categories are equally far apart:
    as far as two units typically are on a number. A missing value is a category, or the mean with an indicator.
    """
    columns: dict[str, Floats] = {}
    for name, values in covariates.items():
        if not is_categorical(values):
            columns |= numeric_columns({name: values})
            continue
        codes, levels = encode(values)
        codes = np.where(codes == MISSING, len(levels), codes)
        names, counts = [*levels.tolist(), "(missing)"], np.bincount(codes)
        for code in np.argsort(-counts, kind="stable")[:MOST_LEVELS]:
            if 1 < counts[code] < len(codes):
                columns[f"{name} = {names[code]}"] = (codes == code).astype(float)
    return columns


def balance_features(covariates: Mapping[str, Array]) -> Floats:
    """(units, features): `balance_columns` side by side. There are no features if no covariate varies."""
    if not covariates:
        raise InputError("There are no covariates to balance. Give at least one.")
    units = len(next(iter(covariates.values())))
    return np.column_stack([np.empty((units, 0)), *balance_columns(covariates).values()])


def similar_groups(features: Floats, size: int, within: Ints | None = None) -> Ints:
    """Each row's group of `size` close rows, numbered from 0, and never across the codes of `within`.

    A stratum's remainder joins its last group, which is smaller than `size` only where the stratum is.
    """
    features = np.ascontiguousarray(features, dtype=float)
    order, bounds = cells(features, GROUPS_A_CELL * size, within, step=size)
    return _group_cells(features, order, bounds, size)


def cells(features: Floats, most: int, within: Ints | None = None, step: int = 1) -> tuple[Ints, Ints]:
    """Split each stratum along its widest feature, again and again, into cells of about `most` rows or fewer.

    Cell i is `order[bounds[i]:bounds[i + 1]]`. All but a stratum's last cell hold a multiple of `step` rows.
    """
    strata = np.zeros(len(features), dtype=int) if within is None else within
    order = np.argsort(strata, kind="stable")
    counts = np.unique(strata, return_counts=True)[1]
    ends = np.cumsum(counts)
    cuts = [0]
    pending = list(zip((ends - counts)[counts > most], ends[counts > most], strict=True))
    while pending:
        start, end = pending.pop()
        rows = order[start:end]
        parts = -(-len(rows) // most)
        cut = start + len(rows) * (parts // 2) // parts // step * step
        if features.shape[1]:
            widest = features[rows[:: 1 + len(rows) // ROWS_FOR_SPREAD]].var(axis=0).argmax()
            values = features[rows, widest]
            # Not argpartition, whose order among ties depends on the processor.
            pivot = np.partition(values, cut - start)[cut - start]
            order[start:end] = np.r_[rows[values < pivot], rows[values == pivot], rows[values > pivot]]
        cuts.append(cut)
        pending += [(low, high) for low, high in ((start, cut), (cut, end)) if high - low > most]
    return order, np.union1d(cuts, ends)


@numba.njit(cache=True, nogil=True)
def squared_distances(points: Floats, origin: Floats, count: int, out: Floats) -> None:
    """From `origin` to the first `count` of the (features, rows) points."""
    out[:count] = 0
    for feature in range(len(points)):
        values, centre = points[feature], origin[feature]
        for row in range(count):
            out[row] += (values[row] - centre) ** 2


@numba.njit(cache=True, nogil=True)
def _group_cells(features: Floats, order: Ints, bounds: Ints, size: int) -> Ints:
    """Outlying rows choose their neighbours first, because they would otherwise be left with each other."""
    group = np.empty(len(order), dtype=np.int32)
    groups = 0
    for cell in range(len(bounds) - 1):
        rows = order[bounds[cell] : bounds[cell + 1]]
        left = len(rows)
        if left >= 2 * size:
            points, distance = features[rows].T.copy(), np.empty(left)
            squared_distances(points, points.sum(axis=1) / left, left, distance)
            taken = np.zeros(left)  # infinite once a row has a group
            for first in np.argsort(-distance, kind="mergesort"):
                if taken[first] or left < 2 * size:
                    continue
                squared_distances(points, points[:, first].copy(), len(rows), distance)
                distance += taken
                distance[first] = -1
                for _ in range(size):
                    nearest = distance.argmin()
                    distance[nearest] = taken[nearest] = np.inf
                    group[rows[nearest]] = groups
                groups, left = groups + 1, left - size
            rows = rows[taken == 0]
        for row in rows:
            group[row] = groups
        groups += 1
    return group
