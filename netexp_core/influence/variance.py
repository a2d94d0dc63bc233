"""The variance of a sum of units' influences, some pairs of which are dependent."""

from dataclasses import dataclass
from functools import cached_property
from typing import Literal, NamedTuple

import numba
import numpy as np
import scipy.sparse as sp
from scipy.special import ndtr

from ..arrays import Bools, Floats, Ints
from ..network import Network

Reach = Literal["none", "adjacent", "latent"]
BAND_DRAWS = 50_000


class Spread(NamedTuple):
    """For each column of influences. `covariance` is one estimate of them all, for their correlations."""

    variance: Floats
    df: Floats
    covariance: Floats


@dataclass(frozen=True, eq=False)
class Pairs:
    """Which units may be dependent. `hubs` are conditioned on, so they link no one."""

    network: Network
    clusters: Ints | None
    hubs: Bools

    def spread(self, influence: Floats, reach: Reach, corrected: bool = True) -> Spread:
        """From (units, columns) influences, with Satterthwaite's degrees of freedom.

        A sum over pairs is noisy, and residuals pull it down, so the largest of the nested estimates is taken.
        """
        width = influence.shape[1]
        scale = np.maximum(np.abs(influence).max(axis=0), 1e-300)
        both = np.hstack([influence / scale, (influence / scale) ** 2])
        sums = [both.T @ both]
        if self.clusters is not None:
            sums += [(totals := member @ both).T @ totals for member in (self._touching, self._belonging)]
        if reach != "none" and self.network.edges:
            sums.append(sums[-1] + both.T @ self._near(both, reach))
        diagonals = np.array([np.diag(matrix) for matrix in sums])
        variances = diagonals[:, :width]
        fourths = diagonals[:, width:]
        fourths[1:] -= 2 / 3 * fourths[0]  # a normal error's fourth power is three times its variance squared
        df = np.maximum(variances[0] ** 2 / np.maximum(fourths, 1e-300), 1)
        if corrected:
            variances = np.vstack([variances[:1], variances[1:] * df[1:] / np.maximum(df[1:] - 2, df[1:] / 3)])
        return Spread(
            variances.max(axis=0) * scale**2, df.min(axis=0), sums[-1][:width, :width] * np.outer(scale, scale)
        )

    @cached_property
    def _belonging(self) -> sp.csc_array:
        assert self.clusters is not None
        count = len(self.clusters)
        return sp.csc_array((np.ones(count), self.clusters, np.arange(count + 1)))

    @cached_property
    def _touching(self) -> sp.csc_array:
        """(clusters, units), with columns of length 1. Two units count as dependent as far as their columns overlap."""
        assert self.clusters is not None
        peers = self.network.neighbours
        shares = peers.shares_by_group(self.clusters, self._belonging.shape[0]).T + self._belonging
        shares.data /= np.repeat(1 + peers.connected, np.diff(shares.indptr))
        return sp.csc_array((np.sqrt(shares.data), shares.indices, shares.indptr), shape=shares.shape)

    def _near(self, values: Floats, reach: Reach) -> Floats:
        ties, followers = self.network.adjacency, self.network.neighbours.followers
        group = np.arange(len(values)) if self.clusters is None else self.clusters
        lists = ties.indptr, ties.indices, followers.indptr, followers.indices
        return _near_totals(*lists, group.astype(np.int32), self.hubs, reach == "latent", np.ascontiguousarray(values))


def simultaneous_level(covariance: Floats, level: float) -> float:
    """The level at which each interval must be drawn for all to hold together, from the largest of normal errors."""
    values, vectors = np.linalg.eigh(covariance)
    root = (vectors * np.sqrt(np.maximum(values, 0))) @ vectors.T
    root /= np.maximum(np.linalg.norm(root, axis=0), 1e-300)
    errors = np.random.default_rng(0).normal(size=(BAND_DRAWS, len(root))) @ root
    return max(level, float(2 * ndtr(np.quantile(np.abs(errors).max(axis=1), level)) - 1))


@numba.njit(cache=True, nogil=True)
def _near_totals(
    starts: Ints, friends: Ints, follower_starts: Ints, followers: Ints, group: Ints, hubs: Bools, shared: bool,
    values: Floats,
) -> Floats:  # fmt: skip
    """For each unit, the total of `values` over units in other groups that it is tied to or shares a friend with."""
    totals, met = np.zeros_like(values), np.full(len(values), -1, np.int32)
    for unit in range(len(values)):
        mine = friends[starts[unit] : starts[unit + 1]]
        for turn in range(-2, len(mine) if shared else 0):
            source = unit if turn < 0 else mine[turn]
            if not hubs[source]:
                for other in mine if turn == -2 else followers[follower_starts[source] : follower_starts[source + 1]]:
                    if met[other] != unit and group[other] != group[unit]:
                        met[other] = unit
                        for column in range(values.shape[1]):
                            totals[unit, column] += values[other, column]
    return totals
