"""What counts as a ramp and a holdout."""

import itertools
from collections.abc import Sequence

from ..errors import InputError

MOST_WAVES = 100


def check_ramp(ramp: Sequence[float], holdout: float, reached: float | None = None) -> None:
    if not 0 <= holdout < 1:
        raise InputError(f"`holdout` is {holdout}, but must be a share of 0 or more and below 1.")
    if not (0 < len(ramp) <= MOST_WAVES and all(a < b <= 1 for a, b in itertools.pairwise([0, *ramp]))):
        raise InputError(
            f"`ramp` must list 1 to {MOST_WAVES} rising shares, above 0 and at most 1, such as [0.05, 0.25, 1.0]."
        )
    if reached is not None and reached not in ramp:
        raise InputError(f"The ramp has no step at {reached}. Choose from {', '.join(f'{s:g}' for s in ramp)}.")
