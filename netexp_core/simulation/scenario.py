"""The world in which a design is tried out: its untreated outcomes, and what treatment does to them."""

import math
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import numpy as np

from ..arrays import Array, Floats
from ..assignment import Assignment, Design
from ..covariates import numeric_columns
from ..errors import EstimationError, InputError, check_choice
from ..interference.difference import fit_difference
from ..interference.sample import Sample, prepare_sample
from ..tables import as_numbers, unit_columns, unit_values
from .baselines import TypicalBaseline, typical_baseline
from .outcomes import SHAPES

SPILLOVER_SHARE = 0.5  # of the launch effect, unless the user says otherwise
EXACT_FIT = 1e-6
TRIAL_DRAWS = 10


@dataclass(frozen=True, eq=False)
class Scenario:
    """All that the draws of a simulation share. It can be pickled, and read from several threads.

    Sizes are in the outcome's units. Only `arm` has an effect: any other treatment arm is like the control.
    """

    design: Design
    effect: float  # the launch effect, over the units that have an outcome
    given_spillover: float | None
    shape: str
    baseline: Floats | TypicalBaseline
    covariates: dict[str, Floats]
    outcome_sd: float  # after adjustment
    reached: float  # the share of the spillover that the average unit gets when everyone is treated
    arm: str
    level: float
    seed: int

    def spillover(self, effect: float) -> float:
        """How far treating all of its neighbours moves a unit, where the launch effect is this large."""
        if self.given_spillover is not None:
            return self.given_spillover
        declared = self.design.plan.spillover_for(self.outcome_sd)
        size = min(SPILLOVER_SHARE * abs(effect), math.inf if declared is None else declared)
        return math.copysign(size, effect) if self.reached else 0.0

    def untreated(self, rng: np.random.Generator) -> Floats:
        return (
            self.outcome_sd * self.baseline.draw(rng) if isinstance(self.baseline, TypicalBaseline) else self.baseline
        )

    def response(self, assignment: Assignment, effect: float) -> Floats:
        """What the assignment adds to each unit's outcome."""
        treated = (assignment.arm_codes == self.design.arm_index(self.arm)).astype(float)
        spillover = self.spillover(effect)
        change = (effect - spillover * self.reached) * treated
        if spillover:
            change += spillover * SHAPES[self.shape](self.design.network.neighbours, treated)
        return change


def scenario(
    design: Design,
    effect: float = 0.1,
    *,
    spillover: float | None = None,
    shape: str = "linear",
    baseline: Any = None,
    covariates: Any = None,
    arm: str | None = None,
    level: float = 0.95,
    seed: int = 0,
    id: str | None = None,
) -> Scenario:
    """Check and prepare a simulation. `power` describes the arguments."""
    network, arm = design.network, design.arms[design.arm_index(arm)]
    check_choice("shape", shape, SHAPES)
    for name, size in {"effect": effect, "spillover": spillover or 0.0}.items():
        if not isinstance(size, (int, float, np.number)) or not abs(size) < 1e100:
            raise InputError(f"`{name}` is {size!r}, but must be a finite number.")
    if not 0 < level < 1:
        raise InputError(f"`level` is {level}, but must lie between 0 and 1.")
    if not isinstance(seed, (int, np.integer)) or seed < 0:
        raise InputError(f"`seed` is {seed!r}, but must be a whole number, 0 or more.")
    if spillover and not network.edges:
        raise InputError("`spillover` travels along ties, and this design has none. Leave it out.")

    columns = dict(design.covariates) if covariates is None else unit_columns(network, covariates, id)
    untreated: Floats | TypicalBaseline
    if baseline is None:
        untreated, outcome_sd = typical_baseline(design, columns), design.plan.outcome_sd or 1.0
        adjusted, observed = numeric_columns(columns), np.ones(network.units, dtype=bool)
    else:
        untreated, others = _own_baseline(design, baseline, columns, id)
        adjusted = numeric_columns(others)
        sample = _first_sample(design, untreated, adjusted)
        outcome_sd, observed = float(fit_difference(sample).residuals.std()), sample.observed
        if outcome_sd < EXACT_FIT * untreated[observed].std():
            raise InputError(
                "The covariates or blocks predict `baseline` exactly, so any effect would be detected. Give as "
                "covariates only what was measured before it."
            )
    everyone = np.ones(network.units)
    reached = float(SHAPES[shape](network.neighbours, everyone)[observed].mean()) if network.edges else 0.0
    return Scenario(design, float(effect), spillover, shape, untreated, adjusted, outcome_sd, reached, arm, level, seed)


def _first_sample(design: Design, baseline: Floats, covariates: dict[str, Floats]) -> Sample:
    """The baseline under the first trial draw that leaves enough of it in every arm."""
    for seed in range(1, TRIAL_DRAWS):
        with suppress(EstimationError):
            return prepare_sample(design.assign(seed), baseline, covariates)
    return prepare_sample(design.assign(0), baseline, covariates)


def _own_baseline(
    design: Design, baseline: Any, columns: dict[str, Array], id: str | None
) -> tuple[Floats, dict[str, Array]]:
    """The user's outcomes, and the covariates without them: an outcome cannot be adjusted for itself."""
    if isinstance(baseline, str):
        check_choice("baseline", baseline, columns)
        baseline = columns[baseline]
    values = as_numbers(unit_values(design.network, baseline, "baseline", id), "baseline")

    def is_baseline(column: Array) -> bool:
        return column is baseline or (column.dtype.kind in "biuf" and np.array_equal(column, values, equal_nan=True))

    return values, {name: column for name, column in columns.items() if not is_baseline(column)}
