"""Fitting an exposure model, and inference on its contrasts over the coins."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from ..arrays import Floats
from ..design.coins import Coins
from ..design.plan import Plan
from ..errors import EstimationError
from ..estimates import Estimate, critical_value
from .difference import FEWEST_TREES
from .exposures import ExposureModel
from .regressors import Regressors
from .sample import Sample
from .system import MOST_TIES_WEIGHTED, System, build_system, free_fit, penalties

# With this many degrees of freedom for each column, leverage is too small to be worth a pass over the ties.
AMPLE_DF = 30
SURE_ERRORS = 3


@dataclass(frozen=True, eq=False)
class ResponseFit:
    """A fitted exposure model. Columns are the controls, then the regressors; the outcome is in its own SDs."""

    regressors: Regressors
    unit: float  # the outcome's SD
    instruments: Floats  # (columns, units): the columns times the inverse working covariance
    gram: Floats  # instruments times columns
    penalised: Floats  # the Gram matrix plus the penalties
    coefficients: Floats
    residuals: Floats  # times the inverse working covariance
    spreads: Floats  # of the regressors' coefficients; infinite where free
    weighted: bool  # for correlated noise

    @property
    def controls(self) -> int:
        return len(self.coefficients) - len(self.spreads)

    @cached_property
    def slopes(self) -> Floats:
        """The regressors' coefficients, in the outcome's units."""
        return self.unit * self.coefficients[self.controls :]

    def contrast(self, contrast: Floats, estimand: str, level: float = 0.95) -> Estimate:
        """A weighted sum of the regressors' coefficients, with its variance over the coins."""
        key = contrast.tobytes(), level
        if key not in self._contrasts:  # a report asks for several more than once, and each is a pass over the ties
            self._contrasts[key] = self._estimate(contrast, estimand, level)
        return replace(self._contrasts[key], estimand=estimand)

    @cached_property
    def _contrasts(self) -> dict[tuple[bytes, float], Estimate]:
        return {}

    def _estimate(self, contrast: Floats, estimand: str, level: float) -> Estimate:
        first = self.controls
        if not contrast.any():
            nothing = np.zeros(self.regressors.assignment.design.coins.count)
            return Estimate.from_se(0, 0, estimand=estimand, method="by definition", level=level, influence=nothing)
        weights, missed = self._weigh(contrast)
        free = np.isinf(self.spreads)
        if np.abs(missed[free]).max() > 1e-5 * np.abs(contrast).max():
            raise EstimationError(
                f"This assignment cannot identify the {estimand} from the {self.regressors.model.description}: "
                "the exposure hardly varies apart from a unit's own treatment. Name another exposure model."
            )
        on_units = weights @ self.instruments
        both = self.regressors.influence(weights[first:], np.column_stack([self.residuals, on_units]))
        influence, expected = both[0][:, 0], both[1][:, 1]
        df = degrees_of_freedom(self.regressors.assignment.design.coins, expected)
        kept = 1.0 if df > AMPLE_DF * len(weights) else self._kept_share(weights, expected.sum())
        # Flipping one coin at a time counts a curve's joint dependence on several coins once for each of them.
        counted = max(expected.sum() / (weights @ self.gram @ weights), 1.0)
        influence = influence * self.unit / np.sqrt(kept * counted)
        se = float(np.linalg.norm(influence))
        df = max(df * kept, 1.0)
        lean, sure, unsure = self._allowance(missed, se / float(weights @ self.gram @ weights) ** 0.5)
        # A one-sided allowance lets the other end come in, but only as far as the allowance is sure.
        spread = np.hypot(se, unsure) + 1e-300
        ends = [critical_value(df, level, size / spread) * spread - size for size in (abs(sure), abs(lean))]
        return Estimate.from_se(
            float(contrast @ self.slopes),
            se,
            df,
            estimand=estimand,
            method=f"exposure regression on the {self.regressors.model.description}",
            level=level,
            bias=abs(lean) + max(ends[0] - ends[1], 0),
            lean=lean,
            model_se=unsure,
            influence=influence,
        )

    def _weigh(self, contrast: Floats) -> tuple[Floats, Floats]:
        """The contrast's weight on each instrument, and how much of each regressor's coefficient it misses."""
        weights = np.linalg.solve(self.penalised.T, np.r_[np.zeros(self.controls), contrast])
        return weights, contrast - (weights @ self.gram)[self.controls :]

    def _kept_share(self, weights: Floats, expected: float) -> float:
        """The share of the coins' variance that survives in the residuals, under the working model."""
        design = self.regressors.assignment.design
        loadings: Floats
        if design.network.edges > MOST_TIES_WEIGHTED and not self.weighted:
            # Counting only a coin's own units saves several passes over the ties for every column.
            on_units = weights @ self.instruments
            loadings = np.column_stack(
                [np.bincount(design.coins.of_unit, on_units * column) for column in self.instruments]
            )
        else:
            columns = self.instruments.T.astype(np.float32, order="C")
            loadings = self.regressors.influence(weights[self.controls :], columns)[0]
        solved = np.linalg.solve(self.penalised.T, loadings.T)
        absorbed = (solved * (2 * loadings.T - self.gram @ solved)).sum()
        return float(np.clip(1 - absorbed / expected, 0.1, 1))

    def _allowance(self, missed: Floats, noise: float) -> tuple[float, float, float]:
        """What shrinking the departures may cost, given the residuals' scale under the working model.

        That is half the range of those with a known sign, the part of it that is beyond doubt, and the others' SD.
        """
        regressors = self.regressors
        lean, sure, variance = 0.0, 0.0, 0.0
        for arm, rows in zip(regressors.arms, np.arange(len(missed)).reshape(len(regressors.arms), -1), strict=True):
            spillover = regressors.contrast(arm, 0.5, 1) - regressors.contrast(arm, 0.5, 0)
            for part, row in zip(regressors.model.parts, rows, strict=True):
                if part.at_most is not None:
                    # The spillover is itself underestimated where the departure is as large as it may be.
                    weights, unseen = self._weigh(spillover)
                    share = missed[row] * part.at_most / (1 - np.clip(unseen[row] * part.at_most, 0, 0.5)) / 2
                    size, error = spillover @ self.slopes, noise * np.sqrt(abs(weights @ self.gram @ weights))
                    lean += share * size
                    sure += share * np.sign(size) * max(abs(size) - SURE_ERRORS * error, 0)
                elif part.doubt is not None:
                    variance += (missed[row] * self.spreads[row] * self.unit) ** 2
        return lean, sure, float(np.sqrt(variance))


def fit_response(sample: Sample, model: ExposureModel, plan: Plan) -> ResponseFit:
    """Generalised least squares, with the model's departures shrunk in proportion to the effects that it finds."""
    sample = _by_unit_if_few_trees(sample)
    system = build_system(sample, model, plan)
    network, variance = sample.assignment.design.network, system.variance
    weighted, products = system.rows, system.products
    if system.noise:
        weighted = system.noise.solve(network.neighbours, system.rows.T, sample.observed).T.astype(float)
        products = weighted @ system.rows.T
    declared = plan.spillover_for(system.unit * np.sqrt(variance))
    spreads = _spreads(system, products, vague=2 * (declared / system.unit if declared else np.sqrt(variance)))
    gram = products[:-1, :-1]
    penalised = gram + np.diag(penalties(spreads, system.controls, variance))
    coefficients = np.linalg.solve(penalised, products[:-1, -1])
    residuals = np.append(-coefficients, 1) @ weighted
    return ResponseFit(
        system.regressors,
        system.unit,
        weighted[:-1],
        gram,
        penalised,
        coefficients,
        residuals,
        spreads,
        bool(system.noise),
    )


def _by_unit_if_few_trees(sample: Sample) -> Sample:
    """A single tree allows two draws, so each unit stands in for a coin and the errors come from the noise."""
    assignment, design = sample.assignment, sample.assignment.design
    if design.coins.opposite is None or design.coins.count >= FEWEST_TREES:
        return sample
    units = np.arange(design.network.units)
    by_unit = replace(design, coins=Coins(units, np.zeros_like(units), design.coins.shares[:1]))
    return replace(sample, assignment=replace(assignment, design=by_unit, landed=assignment.arm_codes))


def _spreads(system: System, products: Floats, vague: float) -> Floats:
    """Each departure's prior SD: its doubt times the size of the effect that it departs from."""
    regressors, free, controls, variance = system.regressors, system.free, system.controls, system.variance
    coefficients, inverse = free_fit(products, free, controls)
    chosen = free[controls:] - controls

    def size(contrast: Floats, prior: float) -> float:
        value = contrast[chosen] @ coefficients[controls:]
        error = variance * abs(contrast[chosen] @ inverse[controls:, controls:] @ contrast[chosen])
        trust = prior**2 / (prior**2 + error)
        return float(np.sqrt((trust * value) ** 2 + trust * error))

    spreads = []
    for arm in regressors.arms:
        direct = regressors.contrast(arm, 1, 0)
        sizes = {"direct": size(direct, 2), "spillover": size(regressors.contrast(arm, 1, 1) - direct, vague)}
        spreads += [np.inf if part.doubt is None else part.doubt * sizes[part.scale] for part in regressors.model.parts]
    return np.array(spreads)


def degrees_of_freedom(coins: Coins, expected: Floats) -> float:
    """Satterthwaite's, from each coin's expected share of the variance. Coins of one block are compared in pairs."""
    expected = np.maximum(expected, 0)
    squares = np.bincount(coins.block, expected**2)
    crossed = (np.bincount(coins.block, expected) ** 2 - squares) / np.maximum(coins.block_sizes - 1, 1) ** 2
    return float(expected.sum() ** 2 / max((squares + crossed).sum(), 1e-300))
