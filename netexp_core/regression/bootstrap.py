"""The restricted wild cluster bootstrap, worked from sums over each cluster, so that no draw touches the rows."""

import math
from collections.abc import Callable, Iterator
from numbers import Integral

import numpy as np

from ..arrays import Floats
from ..errors import EstimationError, InputError, listing
from ..estimates import Estimate
from .fit import Contrast, Fit
from .hat import Loads
from .rows import cluster_dots
from .sandwich import cr1_factor

WEIGHTS = {
    "rademacher": np.array([-1.0, 1.0]),
    "webb": np.sqrt([1.5, 1, 0.5, 0.5, 1, 1.5]) * [-1, -1, -1, 1, 1, 1],
}
WEBB_BELOW = 10
MAX_DRAWS = 10_000_000
TIE = 1e-10
BATCH_CELLS = 2**16  # small enough to stay in the processor's cache


def wild_bootstrap(
    fit: Fit,
    term: Contrast,
    *,
    draws: int = 9999,
    seed: int = 0,
    weights: str | None = None,
    level: float = 0.95,
    estimand: str | None = None,
) -> Estimate:
    """Test a term or contrast with the null imposed, and find its interval by inverting that test.

    The clusters are the fit's, and the statistic is the absolute CR1 t whatever the fit's `vcov`; `se` and `df` are
    CR1's. `weights` is "rademacher", or by default "webb" under 10 clusters. If `draws` is enough for every pattern
    of weights, each is used once. Ties count against rejecting, and an end that cannot be rejected is infinite.
    """
    if fit.clusters is None:
        raise InputError("The wild bootstrap resamples the fit's clusters, and this fit has none. Give `cluster`.")
    weights = weights or ("webb" if fit.clusters < WEBB_BELOW else "rademacher")
    if weights not in WEIGHTS:
        raise InputError(f"`weights` is {weights!r}, but must be one of {listing(WEIGHTS)}.")
    if not isinstance(draws, Integral) or not 1 <= draws <= MAX_DRAWS:
        raise InputError(f"`draws` is {draws!r}, but must be a whole number from 1 to {MAX_DRAWS:,}.")
    if not isinstance(seed, Integral) or seed < 0:
        raise InputError(f"`seed` is {seed!r}, but must be a whole number from 0.")
    if not 0 < level < 1:
        raise InputError(f"`level` is {level}, but must lie between 0 and 1.")
    if not fit.model.split.feasible:
        raise EstimationError(
            "The bootstrap has the same limit on fixed effects as exact leverage, and this fit is past it. Use its "
            "CR1 interval, or drop a fixed effect."
        )
    value, rows = fit.linear_form(term)
    scores = cluster_dots(rows, fit.model.residuals, fit.model.starts)
    unit = float(np.linalg.norm(scores))
    if not unit:
        raise EstimationError("The clusters' residuals do not vary, so there is nothing to resample.")

    points = WEIGHTS[weights]
    enumerated = fit.clusters * math.log(len(points)) <= math.log(draws) + 1e-9
    count = len(points) ** fit.clusters if enumerated else int(draws)
    batches = _patterns(points, fit.clusters, count, None if enumerated else np.random.default_rng(seed))
    extreme = _extreme_counter(fit, rows, unit, batches)
    observed = int(not enumerated)  # the data are one more draw, unless they are among the patterns already

    def p_value(t: float) -> float:
        return (extreme(t) + observed) / (count + observed)

    low, high = (value - side * unit * _last_accepted(p_value, side, 1 - level) for side in (1, -1))
    how = f"{'all ' if enumerated else ''}{count:,} {weights.title()} draws"
    scale = math.sqrt(cr1_factor(fit.model))
    return Estimate(
        value=value,
        se=unit * scale,
        df=float(fit.clusters - 1),
        low=low,
        high=high,
        p_value=p_value(value / unit),
        estimand=estimand or fit.describe(term),
        method=f"restricted wild cluster bootstrap, {how}",
        level=level,
        influence=fit.by_code(scores * scale),
    )


def _patterns(points: Floats, groups: int, count: int, rng: np.random.Generator | None) -> Iterator[Floats]:
    """Batches of weights as (draws, groups): at random, or every pattern in turn if there is no generator."""
    size = max(BATCH_CELLS // groups, 8)
    for start in range(0, count, size):
        stop = min(start + size, count)
        if rng is None:
            picks = np.arange(start, stop)[:, None] // len(points) ** np.arange(groups) % len(points)
        else:
            picks = rng.integers(len(points), size=(stop - start, groups))
        yield points.take(picks)


def _extreme_counter(fit: Fit, rows: Floats, unit: float, batches: Iterator[Floats]) -> Callable[[float], int]:
    """How many draws are at least as extreme as the data, under the null that lies t units below the estimate.

    The restricted residuals are linear in t. So is each draw's estimate, and its variance is quadratic: five numbers
    a draw serve every null.
    """
    model = fit.model
    own = model.hat.loads(rows)
    parts = [model.residuals / unit, rows / (rows @ rows)]
    sums = [cluster_dots(rows, part, model.starts) for part in parts]
    loads = [model.hat.loads(part) for part in parts]
    pieces, ties = [], 0
    for batch in batches:
        # Equal weights only rescale the data, so they tie at every t, whatever rounding says.
        equal = batch[:, 0] == batch[:, -1]
        equal[equal] = (batch[equal] == batch[equal, :1]).all(axis=1)
        ties += int(equal.sum())
        base, slope = (_refit_scores(batch, total, load, own) for total, load in zip(sums, loads, strict=True))
        squares = [np.vecdot(base, base), np.vecdot(base, slope), np.vecdot(slope, slope)]
        pieces.append(np.array([batch @ sums[0], batch @ sums[1], *squares])[:, ~equal])
    centre, drift, constant, linear, quadratic = np.hstack(pieces)

    def extreme(t: float) -> int:
        variance = constant + t * (2 * linear + t * quadratic)
        return ties + int(np.count_nonzero((centre + t * drift) ** 2 >= (1 - TIE) * t * t * variance))

    return extreme


def _refit_scores(batch: Floats, sums: Floats, loads: Loads, own: Loads) -> Floats:
    """The clusters' scores once the model is refitted to each draw's reweighted residuals."""
    scores = batch * sums
    scores -= (batch @ loads.basis) @ own.basis.T
    if own.levels is not None and loads.levels is not None:
        scores -= (own.levels @ (loads.levels.T @ batch.T)).T
    return scores


def _last_accepted(p_value: Callable[[float], float], side: int, alpha: float) -> float:
    """How far from the estimate, on one side, the test begins to reject."""
    inner, outer = 0.0, 1.0
    while p_value(side * outer) > alpha + 1e-12:
        inner, outer = outer, 1.25 * outer
        if outer > 1e6:
            return math.inf
    for _ in range(36):
        middle = (inner + outer) / 2
        inner, outer = (middle, outer) if p_value(side * middle) > alpha + 1e-12 else (inner, middle)
    return inner
