"""The columns of the outcome model: those fixed for a unit, those that treatment moves, and their products."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from ..arrays import Bools, Floats
from ..errors import InputError, suggestion
from .summaries import OWN, Columns

MOST_MODIFIERS = 10
UNITS_A_COLUMN = 10


@dataclass(frozen=True)
class Layout:
    """Names of standardised columns. Each of `modifiers` multiplies each of `exposures`."""

    scales: dict[str, tuple[float, float]]
    fixed: tuple[str, ...]
    exposures: tuple[str, ...]
    squared: tuple[str, ...] = ()  # among `fixed`
    curved: tuple[str, ...] = ()  # among `exposures`: a cubic, whose first two terms differ by own treatment
    modifiers: tuple[str, ...] = ()

    def standard(self, columns: Columns, name: str) -> Floats:
        centre, spread = self.scales[name]
        return (columns[name] - centre) * (1 / spread)

    def unit_part(self, columns: Columns, units: int) -> Floats:
        """(columns, units): the intercept, then `fixed`, then their squares."""
        plain = {name: self.standard(columns, name) for name in self.fixed}
        return np.array([np.ones(units), *plain.values(), *(plain[name] ** 2 for name in self.squared)])

    def modifier_part(self, unit_part: Floats) -> Floats:
        return unit_part[[1 + self.fixed.index(name) for name in self.modifiers]]

    def exposure_part(self, exposures: Columns) -> Floats:
        """(columns, rows): `exposures`, then the curves."""
        plain = {name: self.standard(exposures, name) for name in self.exposures}
        rows = list(plain.values())
        for name in self.curved:
            square = plain[name] * plain[name]
            rows += [square, square * plain[name], plain[OWN] * plain[name], plain[OWN] * square]
        return np.array(rows).reshape(len(rows), len(exposures[OWN]))

    def matrix(self, columns: Columns, exposures: Columns) -> Floats:
        """(units, columns): the unit part, the exposure part, then each exposure times each modifier."""
        fixed, moving = self.unit_part(columns, len(exposures[OWN])), self.exposure_part(exposures)
        modifiers = self.modifier_part(fixed)
        return np.vstack([fixed, moving, *(row * modifiers for row in moving[: len(self.exposures)])]).T

    @property
    def width(self) -> int:
        products = len(self.exposures) * (1 + len(self.modifiers))
        return 1 + len(self.fixed) + len(self.squared) + 4 * len(self.curved) + products


def choose_layout(
    columns: Columns, exposures: Columns, included: Bools, information: int, terms: Sequence[str] | None = None
) -> Layout:
    """Exactly `terms`, or else the most flexible model that this many units, or rarer outcomes, can pay for."""
    seen = {name: values[included] for name, values in (columns | exposures).items()}
    scales = {name: (values.mean(), values.std()) for name, values in seen.items() if np.ptp(values) > 1e-12}
    for term in terms or ():
        if term not in seen:
            raise InputError(f"`terms` names {term!r}, which is no covariate or summary. {suggestion(term, seen)}")
    used = [name for name in scales if terms is None or name in terms]
    plain = Layout(scales, tuple(n for n in used if n in columns), tuple(n for n in used if n in exposures))
    if terms is not None:
        return plain
    graded = [name for name in used if ((seen[name] > seen[name].min()) & (seen[name] < seen[name].max())).any()]
    shares = tuple(name for name in graded if name in exposures and seen[name].min() >= 0 and seen[name].max() <= 1)
    layout = replace(plain, curved=shares)
    for count in range(1, min(MOST_MODIFIERS, len(plain.fixed)) + 1):
        modifiers = plain.fixed[:count]
        wider = replace(layout, modifiers=modifiers, squared=tuple(name for name in modifiers if name in graded))
        if wider.width * UNITS_A_COLUMN <= information:
            layout = wider
    return layout if layout.width * UNITS_A_COLUMN <= information else plain
