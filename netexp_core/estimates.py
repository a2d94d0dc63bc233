"""The one result type that every estimator returns."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field, fields, replace
from typing import Any

import numpy as np
from scipy import special

from .arrays import Floats
from .display import Tabular
from .errors import EstimationError, InputError

# A ratio is near enough to normal only when its denominator lies this many standard errors above zero.
CLEAR_OF_ZERO = 4


@dataclass(frozen=True)
class Estimate(Tabular):
    """An estimate of a named quantity, with its two-sided interval and its test of zero.

    Beyond sampling error, the interval and the test allow for the estimate missing the truth by anything from
    `lean - bias` to `lean + bias`, and for a further error with standard deviation `model_se`. All three are 0 for
    an estimator that is taken to be unbiased.
    `influence`, where there is one, has an entry for each coin or cluster, and its squares add up to `se**2`.
    """

    value: float
    se: float
    df: float
    low: float
    high: float
    p_value: float
    estimand: str
    method: str
    level: float = 0.95
    bias: float = 0.0
    lean: float = 0.0
    model_se: float = 0.0
    influence: Floats | None = field(default=None, repr=False, compare=False)

    @classmethod
    def from_se(
        cls,
        value: float,
        se: float,
        df: float = math.inf,
        *,
        estimand: str,
        method: str,
        level: float = 0.95,
        bias: float = 0.0,
        lean: float = 0.0,
        model_se: float = 0.0,
        influence: Floats | None = None,
    ) -> "Estimate":
        """A t interval that holds its level for any systematic error within the allowance."""
        if not 0 < level < 1:
            raise InputError(f"`level` is {level}, but must lie between 0 and 1.")
        value, se, df, bias, lean, model_se = map(float, (value, se, df, bias, lean, model_se))
        centre, spread = value + lean, math.hypot(se, model_se)
        if spread > 0:
            half = spread * critical_value(df, level, bias / spread)
            p_value = _tails(abs(centre) / spread, df, bias / spread)
        else:
            half, p_value = bias, float(abs(centre) <= bias)
        low, high = centre - half, centre + half
        return cls(value, se, df, low, high, p_value, estimand, method, level, bias, lean, model_se, influence)

    def restated(self, **changes: Any) -> "Estimate":
        """This estimate with other arguments to `from_se`, and the interval and test that follow from them."""
        given = {item.name: getattr(self, item.name) for item in fields(self)}
        del given["low"], given["high"], given["p_value"]
        return self.from_se(**given | changes)

    def to_dict(self) -> dict[str, Any]:
        """Plain values for JSON, with None for an infinite one."""
        values = {item.name: getattr(self, item.name) for item in fields(self) if item.repr}
        return {name: None if isinstance(v, float) and not math.isfinite(v) else v for name, v in values.items()}

    def __str__(self) -> str:
        return (
            f"{self.estimand}: {self.value:.4g} ({self.level:.0%} interval {self.low:.4g} to {self.high:.4g}, "
            f"p = {self.p_value:.2g}; {self.method})"
        )


def combine(slopes: Sequence[tuple[float, Estimate]], value: float) -> Estimate:
    """A smooth function of estimates from the same coins, from its value and its slope on each: the delta method.

    It takes its names from the first. The allowances for bias add up, as nothing says that they cancel.
    """
    influences = [slope * part.influence for slope, part in slopes if part.influence is not None]
    assert len(influences) == len(slopes)
    influence = np.sum(influences, axis=0)
    return slopes[0][1].restated(
        value=value,
        se=np.linalg.norm(influence),
        df=min(part.df for _, part in slopes),
        bias=sum(abs(slope) * part.bias for slope, part in slopes),
        lean=sum(slope * part.lean for slope, part in slopes),
        model_se=sum(abs(slope) * part.model_se for slope, part in slopes),
        influence=influence,
    )


def ratio(top: Estimate, bottom: Estimate, estimand: str) -> Estimate:
    """One estimate over another from the same coins."""
    if bottom.value <= CLEAR_OF_ZERO * math.hypot(bottom.se, bottom.model_se) + bottom.bias - bottom.lean:
        raise EstimationError(
            f"There is no {estimand}: the {bottom.estimand}, {bottom.value:.3g}, is not clearly above zero."
        )
    value = top.value / bottom.value
    return replace(combine([(1 / bottom.value, top), (-value / bottom.value, bottom)], value), estimand=estimand)


def _tails(t: float, df: float, shift: float) -> float:
    """The chance that a t variable centred on `shift` lies beyond -t or t."""
    return float(special.stdtr(df, shift - t) + special.stdtr(df, -shift - t))


def critical_value(df: float, level: float, shift: float) -> float:
    """The half-width, in standard errors, of an interval that allows for a bias of `shift` of them."""
    unbiased = float(special.stdtrit(df, (1 + level) / 2))
    if not shift:
        return unbiased
    from scipy.optimize import brentq  # a slow import that most estimates never need

    return shift + float(brentq(lambda t: _tails(shift + t, df, shift) - (1 - level), -shift, unbiased + 1))
