"""Effects in a two-stage design, from the mean outcome of each own arm at each saturation of the cluster."""

from dataclasses import dataclass

import numpy as np

from ..arrays import Floats, Ints
from ..errors import EstimationError
from ..estimates import Estimate
from ..regression.fit import Fit, fit_arrays
from .sample import Sample

METHOD = "means by saturation, CR2 errors"


@dataclass(frozen=True, eq=False)
class SaturationFit:
    """One coefficient for each cell that the design can fill: an own treatment and a saturation."""

    fit: Fit
    own: Ints
    saturation: Floats
    shares: Floats  # of the observed units

    def at(self, own: float, saturation: float) -> Floats:
        """Weights on the cells for a mean outcome: that cell's own, or else the line through those of the same arm."""
        cells, weights = self.own == own, np.zeros(len(self.own))
        exact = cells & (self.saturation == saturation)
        if exact.any():
            return exact.astype(float)
        if cells.sum() < 2:
            raise EstimationError("That needs units of each arm at two saturations. Add a saturation between 0 and 1.")
        offsets = self.saturation[cells] - self.saturation[cells].mean()
        weights[cells] = 1 / cells.sum() + offsets * (saturation - self.saturation[cells].mean()) / (offsets @ offsets)
        return weights

    def within_clusters(self) -> Floats:
        """Weights for the treated less the untreated of the same clusters, averaged over the partial saturations."""
        partial = (self.saturation > 0) & (self.saturation < 1)
        if not partial.any():
            raise EstimationError("No cluster has units in both arms. Add a saturation between 0 and 1.")
        return 2 * partial * (2 * self.own - 1) / partial.sum()

    def contrast(self, weights: Floats, estimand: str, level: float) -> Estimate:
        if not weights.any():
            return Estimate.from_se(0, 0, estimand=estimand, method="by definition", level=level)
        named = {_cell_name(cell): weight for cell, weight in enumerate(weights.tolist()) if weight}
        return self.fit.contrast(named, estimand=estimand, method=METHOD, level=level)


def fit_saturation(sample: Sample) -> SaturationFit:
    assignment, rows = sample.assignment, sample.observed
    design = assignment.design
    cells = [(own, level) for level, share in enumerate(design.saturations) for own in (0, 1) if share != 1 - own]
    cluster = design.coins.of_unit[rows]
    dummies = [(assignment.arm_codes[rows] == own) & (assignment.landed[cluster] == level) for own, level in cells]
    for (own, level), dummy in zip(cells, dummies, strict=True):
        if len(np.unique(cluster[dummy])) < 2:
            raise EstimationError(
                f"Fewer than two clusters at saturation {design.saturations[level]:.0%} have outcomes in arm "
                f"{design.arms[own]!r}. Add the missing outcomes."
            )
    fit = fit_arrays(
        np.array([*dummies, *(column[rows] for column in sample.covariates.values())], dtype=float).T,
        sample.outcome[rows],
        [*map(_cell_name, range(len(cells))), *sample.covariates],
        clusters=cluster,
        drop_collinear=True,
    )
    own_arm, level_of = np.array(cells).T
    return SaturationFit(fit, own_arm, np.array(design.saturations)[level_of], np.mean(dummies, axis=1))


def _cell_name(cell: int) -> str:
    return f"(cell {cell})"
