"""The arms of an experiment, and which of them is the control."""

import math
from collections.abc import Iterable, Mapping

from ..errors import InputError, listing, suggestion

EVEN_SPLIT = {"control": 0.5, "treatment": 0.5}
MOST_ARMS = 50


def control_first(names: Iterable[str], control: object = None) -> tuple[str, ...]:
    """The arms with the control first. The control is never guessed from their order, which could flip the sign."""
    arms = list(names)
    if not 2 <= len(arms) <= MOST_ARMS:
        raise InputError(f"An experiment needs 2 to {MOST_ARMS} arms, but this one has {listing(arms) or 'none'}.")
    folded = {arm.casefold(): arm for arm in arms}
    if len(folded) < len(arms):
        raise InputError(f"Some of the arms {listing(arms)} differ only in letter case. Spell each arm one way.")
    if control is not None:
        chosen = folded.get(str(control).casefold())
        if chosen is None:
            raise InputError(f"`control` is {str(control)!r}, but no arm has that name. {suggestion(control, arms)}")
    elif "control" in folded:
        chosen = folded["control"]
    elif set(folded) in ({"0", "1"}, {"false", "true"}, {"no", "yes"}):
        chosen = folded[min(folded)]
    else:
        raise InputError(f"Which of the arms {listing(arms)} is the control? Name it with `control`.")
    return (chosen, *sorted(arm for arm in arms if arm != chosen))


def arm_shares(arms: Mapping[str, float] | None, control: object = None) -> dict[str, float]:
    """Each arm's share of the coins, with the control first."""
    shares = {str(name): float(share) for name, share in (EVEN_SPLIT if arms is None else arms).items()}
    for name, share in shares.items():
        if not 0 < share < 1:
            raise InputError(f"Arm {name!r} has a share of {share:g}, but a share must lie between 0 and 1.")
    total = math.fsum(shares.values())
    if abs(total - 1) > 1e-6:
        raise InputError(f"The arms' shares add up to {total:.7g}. Make them add up to 1.")
    return {name: shares[name] / total for name in control_first(shares, control)}
