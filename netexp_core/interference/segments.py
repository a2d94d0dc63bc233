"""The launch effect within each segment of the units."""

from dataclasses import replace
from typing import Any, Unpack

import numpy as np

from ..arrays import Array, Bools, Floats
from ..assignment import Assignment
from ..covariates import is_categorical
from ..design.plan import AnalysisOptions
from ..display import ResultDict
from ..errors import EstimationError, InputError, suggestion
from ..estimates import Estimate
from ..labels import MISSING, encode
from ..tables import as_numbers, unit_columns, unit_values
from .launch import estimate

MOST_SEGMENTS = 50
MOST_VALUES = 12  # numbers with more distinct values than this are cut at their quantiles


def segment_effects(
    assignment: Assignment,
    outcome: Any,
    segments: Any,
    *,
    covariates: Any = None,
    quantiles: int = 4,
    arm: str | None = None,
    level: float = 0.95,
    id: str | None = None,
    **options: Unpack[AnalysisOptions],
) -> ResultDict[Estimate]:
    """For each segment, the effect on its units of treating everyone, whether in the segment or not.

    `segments` has a value for each unit, or names a covariate. It must be fixed before the treatment. The estimates'
    influences line up, so the standard error of a difference is the norm of the difference of their influences.
    """
    design = assignment.design
    if isinstance(segments, str):
        columns = unit_columns(design.network, covariates, id) or design.covariates
        if segments not in columns:
            raise InputError(
                f"`segments` is {segments!r}, but no covariate has that name. {suggestion(segments, columns)}"
            )
        segments = columns[segments]
    values = as_numbers(unit_values(design.network, outcome, "outcome", id), "outcome")
    effects = {}
    for name, inside in split(unit_values(design.network, segments, "segments", id), quantiles).items():
        try:
            effects[name] = segment_effect(
                assignment, values, inside, covariates=covariates, arm=arm, level=level, id=id, **options
            )
        except EstimationError as error:
            raise EstimationError(f"In segment {name!r}: {error} Or merge the segment with another.") from error
    # A fit's influence stops at the last coin that it saw.
    influences = {name: effect.influence for name, effect in effects.items() if effect.influence is not None}
    length = max(design.coins.count, *map(len, influences.values()))
    return ResultDict(
        (name, replace(effects[name], influence=np.pad(influence, (0, length - len(influence)))))
        for name, influence in influences.items()
    )


def segment_effect(assignment: Assignment, outcome: Floats, inside: Bools, **settings: Any) -> Estimate:
    """`estimate`, with the outcomes outside the segment set aside. Those units still expose their neighbours.

    Where the segment has ties to other coins the exposure regression is the default, because the difference's
    allowance for bias is the whole population's. Blocks get no effects if the segment cuts them, since units
    parted from the rest of their block would drop out.
    """
    design, coins = assignment.design, assignment.design.coins
    block = coins.block[coins.of_unit]
    if not design.network.edges or design.cut_shares[inside].max() < 1e-9:
        plan = replace(design.plan, estimator="difference", spillover=None)
    else:
        plan = replace(design.plan, estimator="exposure")
    if plan.block_effects and np.isin(block[~inside], block[inside]).any():
        plan = replace(plan, block_effects=False)
        assignment = replace(assignment, design=replace(design, plan=plan))
    return estimate(assignment, np.where(inside, outcome, np.nan), plan=plan, **settings)


def split(values: Array, quantiles: int = 4) -> dict[str, Bools]:
    """Each segment's units. Past the commonest `MOST_SEGMENTS` categories, the rest are pooled."""
    if quantiles not in range(2, MOST_SEGMENTS + 1):
        raise InputError(f"`quantiles` is {quantiles!r}, but must be a whole number from 2 to {MOST_SEGMENTS}.")
    if not is_categorical(values):
        numbers = as_numbers(values, "segments")
        missing = np.isnan(numbers)
        if len(np.unique(numbers[~missing])) > MOST_VALUES:
            return _quantile_groups(values, numbers, quantiles) | _if_any("(missing)", missing)
    codes, levels = encode(values)
    counts = np.bincount(codes[codes != MISSING], minlength=len(levels))
    common = np.sort(np.argsort(-counts, kind="stable")[:MOST_SEGMENTS])
    segments = {str(levels[code]): codes == code for code in common}
    for name, inside in (("(other)", ~np.isin(codes, [MISSING, *common])), ("(missing)", codes == MISSING)):
        segments |= _if_any(name, inside | segments.get(name, False))
    return segments


def _quantile_groups(values: Array, numbers: Floats, quantiles: int) -> dict[str, Bools]:
    """Equal values stay together, so a value that many units share makes the groups fewer."""
    known = ~np.isnan(numbers)
    cuts = np.quantile(numbers[known], np.arange(1, quantiles) / quantiles, method="inverted_cdf")
    group = np.searchsorted(np.where(cuts < numbers[known].max(), cuts, np.unique(numbers[known])[-2]), numbers)
    groups = {}
    for place, code in enumerate(np.unique(group[known]), start=1):
        inside = known & (group == code)
        ends = [numbers[inside].argmin(), numbers[inside].argmax()]
        shown = (
            map(str, values[inside][ends]) if values.dtype.kind in "mM" else map("{:g}".format, numbers[inside][ends])
        )
        groups[f"Q{place}: {' to '.join(dict.fromkeys(shown))}"] = inside
    return groups


def _if_any(name: str, inside: Bools) -> dict[str, Bools]:
    return {name: inside} if inside.any() else {}
