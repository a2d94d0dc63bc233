"""Whether tied units are alike, and how much information that costs."""

import math
from dataclasses import asdict, dataclass
from typing import Any

import numba
import numpy as np

from ..arrays import Bools, Floats, Ints
from ..covariates import numeric_columns
from ..errors import EstimationError
from ..interference.randomisation import NEGLIGIBLE, check_draws
from ..neighbours import Neighbours
from ..network import Network
from ..regression.fit import fit_arrays
from ..regression.regress import EXACT_FIT
from ..tables import as_numbers, unit_columns, unit_values

FEWEST_UNITS = 4
FEWEST_DRAWS, USUAL_DRAWS = 49, 999
MOST_STEPS = 500_000_000  # of all the permutations together: one a neighbour, and STEPS_A_UNIT to shuffle a unit
STEPS_A_UNIT = 10
MOST_PATHS = 30_000_000  # of two ties. Past this, they are followed from a sample of the units
MOST_PAIRS = 0.75  # residuals add up to zero, so their products over nearly all pairs say nothing
SLIGHT_NOISE, CLEAR_OF_NOISE = 0.1, 3
STREAM = 0xDE9E  # keeps the draws apart from an outcome or an assignment that was drawn with the same seed


@dataclass(frozen=True)
class MoranTest:
    """Moran's I among `units`, its mean over all permutations, and the chance of one at least as large."""

    statistic: float
    expected: float
    p_value: float
    draws: int
    units: int

    def to_dict(self) -> dict[str, Any]:
        """Plain values for JSON."""
        return asdict(self)

    def __str__(self) -> str:
        return f"Moran's I = {self.statistic:.3g}, p = {self.p_value:.3g} ({self.draws:,} permutations)"


@dataclass(frozen=True)
class EffectiveSize:
    """How many independent units would give as precise a mean, counting covariance up to `reach` ties away."""

    value: float
    units: int
    reach: int

    def to_dict(self) -> dict[str, Any]:
        """Plain values for JSON."""
        return asdict(self)

    def __str__(self) -> str:
        return f"{self.value:,.0f} effective units, of {self.units:,}"


def moran_test(
    network: Network,
    outcome: Any,
    *,
    covariates: Any = None,
    draws: int | None = None,
    seed: int = 0,
    id: str | None = None,
) -> MoranTest:
    """Test that residuals are exchangeable, against neighbours being alike.

    Each unit is compared with the weighted mean of its neighbours that have an outcome. A unit that is tied to no
    such unit, in either direction, is left out. The test is exact without covariates, and approximate with them.
    """
    if draws is None:
        steps = network.adjacency.nnz + STEPS_A_UNIT * network.units
        draws = int(np.clip(MOST_STEPS // max(steps, 1), FEWEST_DRAWS, USUAL_DRAWS))
    check_draws(draws, seed)
    peers, values = network.neighbours, as_numbers(unit_values(network, outcome, "outcome", id), "outcome")
    seen = ~np.isnan(values)
    strength = peers.total(seen) * seen
    influenced = strength > 0
    linked = influenced | (seen & (peers.mean_transposed(seen.astype(float)) > 0))
    rows, residuals = _residuals(network, values, linked, covariates, id, "an outcome and a tie to another with one")
    scale = np.divide(len(rows) / influenced.sum() / (residuals @ residuals), strength, where=influenced, out=strength)
    placed = np.zeros(network.units)

    def moran(arranged: Floats) -> float:
        placed[rows] = arranged
        return float(np.einsum("i,i,i", scale, placed, peers.total(placed)))

    statistic, rng = moran(residuals), np.random.default_rng([STREAM, seed])
    as_large = sum(moran(rng.permutation(residuals)) >= statistic - NEGLIGIBLE for _ in range(draws))
    return MoranTest(statistic, -1 / (len(rows) - 1), (1 + as_large) / (1 + draws), draws, len(rows))


def effective_sample_size(
    network: Network, outcome: Any, *, covariates: Any = None, seed: int = 0, id: str | None = None
) -> EffectiveSize:
    """The number of outcomes, over the factor by which covariance between their residuals inflates a mean's variance.

    Covariance is counted between units up to two ties apart, whatever the ties' weight and direction, except
    through a hub. The second step is left out where it takes in nearly all pairs, or would add little but noise.
    """
    check_draws(1, seed)
    values = as_numbers(unit_values(network, outcome, "outcome", id), "outcome")
    seen = ~np.isnan(values)
    rows, residuals = _residuals(network, values, seen, covariates, id, "an outcome")
    units, placed = len(rows), np.zeros(network.units)
    placed[rows] = residuals / residuals.std()
    peers = network.neighbours.unweighted()
    if network.directed:
        peers = Neighbours(peers.adjacency + peers.followers, directed=False)

    # Both are means over the units, and count a unit's pair with itself.
    products, partners = 1 + placed @ peers.total(placed) / units, 1 + peers.total(seen)[rows].mean()
    if partners > MOST_PAIRS * units:
        raise EstimationError(
            "Nearly all pairs of units are tied, which leaves too few to compare them with. Keep only the closer ties."
        )
    passable = peers.degree <= math.sqrt(peers.adjacency.nnz)  # a hub alone would add more pairs than all the ties
    paths = peers.total(peers.degree * passable)[rows].sum()
    sampled = math.ceil(units * MOST_PATHS / max(paths, MOST_PATHS))
    sources = np.sort(np.random.default_rng([STREAM, seed]).choice(rows, sampled, replace=False))
    further, found = _two_ties_away(peers.adjacency.indptr, peers.adjacency.indices, passable, placed, seen, sources)
    noise = math.sqrt(2 * found) / sampled  # of the further products' mean, were the units independent
    informative = noise <= SLIGHT_NOISE or further / sampled > CLEAR_OF_NOISE * noise
    reach = 2 if informative and partners + found / sampled <= MOST_PAIRS * units else 1
    if reach == 2:
        products, partners = products + further / sampled, partners + found / sampled
    inflation = products / (1 - partners / units)  # centring took the mean's own variance out of every product
    return EffectiveSize(float(units / np.clip(inflation, 1, units)), units, reach)


def _residuals(
    network: Network, values: Floats, used: Bools, covariates: Any, id: str | None, having: str
) -> tuple[Ints, Floats]:
    """The used units in the order of their ids, and what least squares on the covariates leaves of their values."""
    rows = np.flatnonzero(used)
    rows = rows[np.argsort(network.rank[rows])]
    if len(rows) < FEWEST_UNITS:
        raise EstimationError(
            f"Dependence cannot be measured: it needs {FEWEST_UNITS} units with {having}, and there are {len(rows)}. "
            "Add the missing outcomes or ties."
        )
    values = values[rows]
    residuals = centred = values - values.mean()
    columns = numeric_columns({name: column[rows] for name, column in unit_columns(network, covariates, id).items()})
    if columns:
        x = np.array([np.ones(len(rows)), *columns.values()]).T
        names = [str(place) for place in range(x.shape[1])]
        residuals = fit_arrays(x, centred, names, vcov="classical", drop_collinear=True).residuals
    if values.min() == values.max() or np.linalg.norm(residuals) <= EXACT_FIT * np.linalg.norm(centred):
        raise EstimationError(
            "The outcome is constant, or the covariates determine it, so nothing is left to be alike. "
            "Check the outcome, and that it is not among the covariates."
        )
    return rows, residuals


@numba.njit(cache=True, nogil=True)
def _two_ties_away(
    starts: Ints, others: Ints, passable: Bools, values: Floats, seen: Bools, sources: Ints
) -> tuple[float, int]:
    """The sum of products, and the number of pairs, between each source and the seen units exactly two ties away."""
    visitor = np.full(len(values), -1, np.int32)
    products, pairs = 0.0, 0
    for source in sources:
        near = others[starts[source] : starts[source + 1]]
        visitor[source] = source
        for unit in near:
            visitor[unit] = source
        for middle in near:
            if passable[middle]:
                for unit in others[starts[middle] : starts[middle + 1]]:
                    if visitor[unit] != source:
                        visitor[unit] = source
                        products += values[source] * values[unit]
                        pairs += seen[unit]
    return products, pairs
