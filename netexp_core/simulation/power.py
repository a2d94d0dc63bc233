"""A design's power and error, by simulation through the same `assign` and `estimate` as a real experiment."""

import math
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from ..arrays import Floats
from ..assignment import Design
from ..blas import one_blas_thread
from ..display import Tabular
from ..errors import EstimationError, InputError
from ..estimates import Estimate
from ..interference.launch import estimate
from .scenario import Scenario, scenario

TARGET_POWER = 0.8
FEWEST_DRAWS, MOST_DRAWS = 10, 1_000_000
BATCH = 10  # draws that are handed out together
# Some draws are analysed again at effects that usually bracket the detectable one, in half-widths of their interval.
PROBED_EFFECTS = (1.35, 2.0)
PROBE_EVERY = {"difference": 20, "exposure": 10}
# Two threads hold two fits in memory. Small fits gain nothing from them, and large ones already use both cores.
THREADED_UNITS = range(5_000, 200_000)


class Draw(NamedTuple):
    """One simulated experiment. Its margin is how far its interval lies beyond zero, on the effect's side."""

    number: int
    value: float = math.nan
    low: float = math.nan
    high: float = math.nan
    probes: tuple[tuple[float, float], ...] = ()  # a change in the effect's size, and the margin's change with it
    refusal: str | None = None


@dataclass(frozen=True)
class Power(Tabular):
    """What a design's planned analysis achieves. Each `_se` is a figure's standard error from having finite draws.

    `power` is the share of intervals that exclude zero on the effect's side, or on either side for an effect of 0.
    `mde` is the launch effect, of the same sign, that would have 80% power. A refused draw detects nothing, and is
    left out of the bias, RMSE and coverage.
    """

    power: float
    power_se: float
    bias: float
    bias_se: float
    rmse: float
    rmse_se: float
    coverage: float
    coverage_se: float
    mde: float
    mde_se: float
    effect: float
    spillover: float
    level: float
    draws: int
    refused: int

    def __str__(self) -> str:
        return (
            f"Launch effect {self.effect:.3g}, spillover {self.spillover:.3g}, {self.draws:,} draws "
            f"({self.refused:,} refused): power {self.power:.1%} ± {self.power_se:.1%}, "
            f"bias {self.bias:.3g} ± {self.bias_se:.2g}, RMSE {self.rmse:.3g} ± {self.rmse_se:.2g}, "
            f"coverage {self.coverage:.1%} ± {self.coverage_se:.1%}, "
            f"detectable effect {self.mde:.3g} ± {self.mde_se:.2g}"
        )


def power(
    design: Design,
    effect: float = 0.1,
    draws: int = 1000,
    seed: int = 0,
    *,
    spillover: float | None = None,
    shape: str = "linear",
    baseline: Any = None,
    covariates: Any = None,
    arm: str | None = None,
    level: float = 0.95,
    id: str | None = None,
    progress: Callable[[float], object] | None = None,
) -> Power:
    """Simulate the design's planned analysis where the launch effect is `effect`. With 0 this is an A/A test.

    `spillover` is how far treating all of a unit's neighbours moves it, and the direct effect is the rest. By
    default it is half of `effect`, up to the size that the design declared. `shape` is one of `outcomes.SHAPES`.
    `baseline` holds outcomes without treatment, or names a covariate that does; otherwise every draw simulates its
    own. Sizes are in the units of `baseline` or of the design's `outcome_sd`, and in SDs with neither.
    `covariates` default to the design's.
    """
    parts = batches(draws)
    world = scenario(
        design, effect, spillover=spillover, shape=shape, baseline=baseline, covariates=covariates, arm=arm,
        level=level, seed=seed, id=id,
    )  # fmt: skip
    done: list[list[Draw]] = []
    with one_blas_thread(), ThreadPoolExecutor(2 if design.network.units in THREADED_UNITS else 1) as pool:
        try:
            for batch in pool.map(partial(simulate, world), parts):
                done.append(batch)
                if progress:
                    progress(len(done) / len(parts))
        finally:
            pool.shutdown(cancel_futures=True)  # or an interrupted call would first finish every draw
    return combine(world, done)


def batches(draws: int, size: int = BATCH) -> list[range]:
    """The draws' numbers, in batches for `simulate`."""
    if not isinstance(draws, (int, np.integer)) or not FEWEST_DRAWS <= draws <= MOST_DRAWS:
        raise InputError(f"`draws` is {draws!r}, but must be a whole number from {FEWEST_DRAWS} to {MOST_DRAWS:,}.")
    if size < 1:
        raise InputError(f"`size` is {size}, but a batch needs at least one draw.")
    return [range(first, min(first + size, draws)) for first in range(0, draws, size)]


def simulate(world: Scenario, numbers: Iterable[int]) -> list[Draw]:
    """Run these draws. Each depends on the scenario and its own number alone, so they can run anywhere."""
    with one_blas_thread():
        return [_draw(world, number) for number in numbers]


def combine(world: Scenario, done: Iterable[Iterable[Draw]]) -> Power:
    """Summarise batches of draws. Neither their order nor a batch that ran twice changes the result."""
    draws = sorted({draw.number: draw for batch in done for draw in batch}.values())
    answered = [draw for draw in draws if draw.refusal is None]
    if len(answered) < 2:
        cause = next((draw.refusal for draw in draws if draw.refusal), "Simulate more.")
        raise EstimationError(f"Only {len(answered)} of {len(draws):,} simulated draws could be analysed. {cause}")
    value, low, high = np.array([(draw.value, draw.low, draw.high) for draw in answered]).T
    effect, sign, refused = world.effect, _sign(world), len(draws) - len(answered)
    margin = np.r_[low if sign > 0 else -high, np.full(refused, -np.inf)]
    detected = np.count_nonzero(margin > 0) + (0 if effect else np.count_nonzero(high < 0))
    squared, squared_se = _mean((value - effect) ** 2)
    rmse = math.sqrt(squared)
    beyond, mde_se = _distance_to_target(margin, np.array([draw.probes for draw in answered if draw.probes]))
    return Power(
        *_share(detected, len(draws)),
        *_mean(value - effect),
        rmse,
        squared_se / (2 * rmse) if rmse else 0.0,
        *_share(np.count_nonzero((low <= effect) & (effect <= high)), len(answered)),
        effect + sign * beyond,
        mde_se,
        effect,
        world.spillover(effect),
        world.level,
        len(draws),
        refused,
    )


def _sign(world: Scenario) -> int:
    return -1 if world.effect < 0 else 1


def _draw(world: Scenario, number: int) -> Draw:
    assignment = world.design.assign((world.seed, number))
    untreated, sign = world.untreated(np.random.default_rng((world.seed, number, 1))), _sign(world)

    def analysed(effect: float) -> Estimate:
        outcome = untreated + world.response(assignment, effect)
        return estimate(assignment, outcome, covariates=world.covariates, arm=world.arm, level=world.level)

    try:
        found, probes = analysed(world.effect), []
        for widths in PROBED_EFFECTS if number % PROBE_EVERY[world.design.plan.estimator] == 0 else ():
            size = widths * (found.high - found.low) / 2
            again = analysed(sign * size)
            probes.append((size - abs(world.effect), again.low - found.low if sign > 0 else found.high - again.high))
    except EstimationError as refusal:
        return Draw(number, refusal=str(refusal))
    return Draw(number, found.value, found.low, found.high, tuple(probes))


def _distance_to_target(margin: Floats, probes: Floats) -> tuple[float, float]:
    """How much larger the effect must be for the target share of margins to lie above zero, with its error.

    A margin grows more slowly than the effect where some of that is missed, or widens the interval. The
    (draws, 2, 2) probes show how, and the answer is read off the line through their means.
    """
    share, spread = 1 - TARGET_POWER, math.sqrt(TARGET_POWER * (1 - TARGET_POWER) / len(margin))
    below, above = np.quantile(margin, [max(share - 2 * spread, 0), share + 2 * spread], method="lower")
    if math.isinf(below):
        return math.inf, math.inf
    needed, needed_se = -float(np.quantile(margin, share, method="median_unbiased")), float(above - below) / 4
    if not len(probes):
        return needed, needed_se
    lower, upper = probes[:, 0], probes[:, 1]
    if (lower.mean(axis=0) < 0).all() and (upper.mean(axis=0) > 0).all():  # the simulated effect is a nearer point
        lower, upper = (0 * lower, upper) if needed > 0 else (lower, 0 * upper)
    run, rise = (upper - lower).mean(axis=0)
    if rise <= 0:
        return math.inf, math.inf
    step, moved = (lower + (needed - lower[:, 1].mean()) / rise * (upper - lower)).T
    scatter = float(np.std(moved - step * rise / run)) / math.sqrt(max(len(probes) - 1, 1))
    return float(step.mean()), math.hypot(needed_se, scatter) * float(run / rise)


def _mean(values: Floats) -> tuple[float, float]:
    return float(values.mean()), float(values.std(ddof=1) / math.sqrt(len(values)))


def _share(count: int | np.integer, total: int) -> tuple[float, float]:
    """A share, and an error that an added success and failure keep above zero when every draw agrees."""
    smoothed = (count + 1) / (total + 2)
    return float(count / total), math.sqrt(smoothed * (1 - smoothed) / total)
