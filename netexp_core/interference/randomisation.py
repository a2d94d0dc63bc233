"""Exact tests that compare the draw that happened with others that the design could have made.

Each null hypothesis fixes some outcomes whatever is redrawn. Their residuals become a few scores for each coin, in one
pass over the ties, and a draw's statistic is the largest studentised association between a score and an arm.
"""

from collections.abc import Iterable
from dataclasses import asdict, dataclass
from itertools import islice, repeat
from numbers import Integral
from typing import Any

import numba
import numpy as np

from ..arrays import Bools, Floats, Ints
from ..assignment import Assignment, Design
from ..covariates import numeric_columns
from ..errors import EstimationError, InputError
from ..tables import unit_columns
from .focal import focal_coins
from .redraws import Redraws, conditional_law
from .sample import COINS_A_COVARIATE, prepare_sample

MOST_DRAWS = 1_000_000
MOST_EXTRA_FLIPS = 200_000_000  # spent on replacing redraws that a rerandomised design would have refused
NEGLIGIBLE = 1e-9  # relative differences below this are rounding error
FEWEST_FOR_A_MEAN = 4  # outcomes that a block needs to be given a mean of its own
STREAM = 0x7E57  # keeps the redraws apart from an assignment that was drawn with the same seed


@dataclass(frozen=True)
class RandomisationTest:
    """The chance, under the hypothesis, of a statistic at least as large as the one observed.

    `draws` counts the random redraws or, if `enumerated`, all the possible draws. `units` counts the outcomes
    used, and `coins` the coins that were redrawn.
    """

    hypothesis: str
    p_value: float
    statistic: float
    draws: int
    enumerated: bool
    units: int
    coins: int

    def to_dict(self) -> dict[str, Any]:
        """Plain values for JSON."""
        return asdict(self)

    def __str__(self) -> str:
        draws = f"all {self.draws:,} possible draws" if self.enumerated else f"{self.draws:,} redraws"
        return f"{self.hypothesis}: p = {self.p_value:.3g} ({draws} of {self.coins:,} coins; {self.units:,} outcomes)"


def no_effect_test(
    assignment: Assignment,
    outcome: Any,
    *,
    covariates: Any = None,
    draws: int = 999,
    seed: int = 0,
    id: str | None = None,
) -> RandomisationTest:
    """Test that no unit's arm changes any unit's outcome, or whether that outcome is missing."""
    check_draws(draws, seed)
    design = assignment.design
    sample = prepare_sample(assignment, outcome, covariates, id)
    law = conditional_law(assignment, np.zeros(design.coins.count, dtype=bool))
    residuals = _residuals(design, sample.outcome, sample.observed, sample.covariates.values())
    scores = _scores(design, law, [residuals])
    if design.network.edges:
        spillover = _scores(design, law, [design.network.neighbours.mean_transposed(residuals)])
        scores = np.hstack([scores, spillover, scores + spillover])
    return _compare("no effect", assignment, law, scores, sample.observed, draws, seed)


def no_spillover_test(
    assignment: Assignment,
    outcome: Any,
    *,
    covariates: Any = None,
    draws: int = 999,
    seed: int = 0,
    id: str | None = None,
) -> RandomisationTest:
    """Test that a unit's outcome, and whether it is missing, depends on no coin but its own.

    Any direct effect is allowed, however it varies. Under a cluster design so is any spillover within clusters,
    which the design cannot tell from a direct effect. The test is conditional on the focal units' arms.
    """
    check_draws(draws, seed)
    design, network = assignment.design, assignment.design.network
    if not network.edges:
        raise EstimationError("The network has no ties, so there is no spillover to test. Supply the ties.")
    if not design.cut_share:
        raise EstimationError(
            "No tie crosses from one cluster to another, so spillover cannot be told from a direct effect. "
            "Testing it needs a design that sometimes puts neighbours in different arms."
        )
    # The sample's own choice of covariates looks at which outcomes are missing, and other units' arms may decide that.
    columns = unit_columns(network, covariates, id)
    named = isinstance(outcome, str) and outcome in columns
    sample = prepare_sample(assignment, columns.pop(outcome) if named else outcome, id=id)
    fixed = focal_coins(design)
    law, focal = conditional_law(assignment, fixed), fixed[design.coins.of_unit] & sample.observed
    if not _by_coin(design, law, [network.neighbours.mean_transposed(focal.astype(float))]).any():
        raise EstimationError(
            "Once the focal units' arms are held fixed, none with an outcome has a neighbour whose arm could differ. "
            "Testing spillover needs more clusters, or more ties between them."
        )
    own_arm = [assignment.arm_codes == arm for arm in range(1, len(design.arms))]
    affordable = list(numeric_columns(columns).values())[: focal.sum() // COINS_A_COVARIATE]
    residuals = _residuals(design, sample.outcome, focal, [*own_arm, *affordable])
    peers = network.neighbours
    by_share, by_count = peers.mean_transposed(residuals), peers.mean_transposed(residuals * peers.strength)
    hypothesis = "no spillover" if design.method == "bernoulli" else "no spillover between clusters"
    return _compare(hypothesis, assignment, law, _scores(design, law, [by_share, by_count]), focal, draws, seed)


def check_draws(draws: int, seed: int) -> None:
    if not isinstance(draws, Integral) or not 1 <= draws <= MOST_DRAWS:
        raise InputError(f"`draws` is {draws!r}, but must be a whole number from 1 to {MOST_DRAWS:,}.")
    if not isinstance(seed, Integral) or seed < 0:
        raise InputError(f"`seed` is {seed!r}, but must be a whole number of 0 or more.")


def _residuals(design: Design, outcome: Floats, used: Bools, columns: Iterable[Floats | Bools]) -> Floats:
    """What the columns and any declared blocks leave of the used outcomes, in SDs; 0 for the other units."""
    data = np.array([column[used] for column in (outcome, *columns)], dtype=float)
    data -= data.mean(axis=1, keepdims=True)
    data /= np.maximum(np.abs(data).max(axis=1, keepdims=True), 1e-300)
    if design.plan.block_effects:
        block = design.coins.block[design.coins.of_unit[used]]
        block = np.where(np.bincount(block)[block] >= FEWEST_FOR_A_MEAN, block + 1, 0)
        sizes = np.bincount(block)[block]
        for row in data:
            row -= np.bincount(block, row)[block] / sizes
    y, x = data[0], data[1:]
    left = y - np.linalg.lstsq(x @ x.T, x @ y, rcond=NEGLIGIBLE)[0] @ x
    residuals = np.zeros(len(outcome))
    if np.abs(left).max() > NEGLIGIBLE:
        residuals[used] = left / left.std()
    return residuals


def _by_coin(design: Design, law: Redraws, slopes: list[Floats]) -> Floats:
    """(free coins, columns): slopes on units' arms, as slopes on their coins. Only here do units follow coins."""
    return design.coins.total(np.column_stack(slopes))[law.free]


def _scores(design: Design, law: Redraws, slopes: list[Floats]) -> Floats:
    """(free coins, columns) scores of length 1, without what a block's coins share, which no redraw can use."""
    scores = _by_coin(design, law, slopes)
    for score, slope in zip(scores.T, slopes, strict=True):
        score -= (np.bincount(law.block, score) / law.sizes * (law.sizes > 1))[law.block]
        length = np.linalg.norm(score)
        score *= 1 / length if length > NEGLIGIBLE * np.linalg.norm(slope) else 0
    return scores


def _compare(
    hypothesis: str, assignment: Assignment, law: Redraws, scores: Floats, used: Bools, draws: int, seed: int
) -> RandomisationTest:
    scores = np.asfortranarray(scores)
    observed = _largest_t(assignment.landed[law.free].astype(np.int16), law.chances, scores)

    def as_large(landed: Ints) -> bool:
        return _largest_t(landed, law.chances, scores) >= observed - NEGLIGIBLE * (1 + observed)

    def stands(landed: Ints) -> bool:
        if balance is None:
            return True
        whole[law.free] = landed
        return balance.accepts(whole)

    balance, whole = assignment.design.coins.balance, assignment.landed.copy()
    if enumerated := law.at_most(draws + 1):
        large, chances = np.array([(as_large(landed), chance) for landed, chance in law.every() if stands(landed)]).T
        p_value, draws = (chances * large).sum() / chances.sum(), len(chances)
    else:
        rng = np.random.default_rng(np.random.SeedSequence(seed, spawn_key=(STREAM,)))
        tries = draws + (0 if balance is None else min(50 * draws, MOST_EXTRA_FLIPS // len(whole)))
        large = np.array(
            [as_large(landed) for landed in islice(filter(stands, map(law.draw, repeat(rng, tries))), draws)]
        )
        p_value, draws = (1 + large.sum()) / (1 + len(large)), len(large)
    return RandomisationTest(
        hypothesis, float(p_value), observed, int(draws), enumerated, int(used.sum()), len(law.free)
    )


@numba.njit(cache=True, nogil=True)
def _largest_t(landed: Ints, chances: Floats, scores: Floats) -> float:
    """The largest |sum of terms| / sqrt(sum of squared terms), where a term is score * (landed on the arm - chance)."""
    largest, arms = 0.0, len(chances)
    for arm in range(1 if arms == 2 else 0, arms):  # each of two arms mirrors the other
        for column in range(scores.shape[1]):
            total = squares = 0.0
            for coin in range(len(landed)):
                term = ((landed[coin] == arm) - chances[arm, coin]) * scores[coin, column]
                total += term
                squares += term * term
            if squares > NEGLIGIBLE**2:
                largest = max(largest, abs(total) / np.sqrt(squares))
    return largest
