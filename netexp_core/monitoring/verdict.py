"""From adjusted intervals and trust checks to a recommendation."""

from collections.abc import Mapping, Sequence
from typing import Literal, NamedTuple

from ..errors import listing
from ..estimates import Estimate
from .checks import Check

Decision = Literal["launch", "do not launch", "wait", "invalid"]


class Goal(NamedTuple):
    """A metric's effect under one arm, and what counts as better. An effect that was refused is None."""

    metric: str
    effect: Estimate | None
    higher_is_better: bool = True
    margin: float | None = None  # for a guardrail: the harm that must be ruled out

    @property
    def gain(self) -> tuple[float, float]:
        """The interval, with improvement positive."""
        if self.effect is None:
            return -float("inf"), float("inf")
        return (self.effect.low, self.effect.high) if self.higher_is_better else (-self.effect.high, -self.effect.low)

    @property
    def status(self) -> Literal["harmed", "unsettled", "held"]:
        """As a guardrail. Without a margin, it holds unless it is shown to be harmed."""
        low, high = self.gain
        if high < -(self.margin or 0):
            return "harmed"
        return "unsettled" if self.effect is None or (self.margin is not None and low <= -self.margin) else "held"


class Verdict(NamedTuple):
    decision: Decision
    reason: str
    arm: str | None = None  # to launch


def decide(goals: Mapping[str, Sequence[Goal]], checks: Sequence[Check], *, final: bool) -> Verdict:
    """`goals` gives each treatment arm its primary metric and then its guardrails. `final` says that time is up."""
    if failed := [check.name for check in checks if not check.passed]:
        return Verdict("invalid", f"The check of {' and '.join(failed)} failed, so the estimates cannot be trusted.")
    verdicts = {arm: _for_arm(arm, *arm_goals, final=final) for arm, arm_goals in goals.items()}
    if launched := [arm for arm, verdict in verdicts.items() if verdict.decision == "launch"]:
        return verdicts[max(launched, key=lambda arm: goals[arm][0].gain[0])]
    if len(verdicts) == 1:
        return next(iter(verdicts.values()))
    if any(verdict.decision == "wait" for verdict in verdicts.values()):
        return Verdict("wait", "No arm has yet been shown to be both better and safe.")
    return Verdict("do not launch", "No arm was shown to be both better and safe.")


def _for_arm(arm: str, primary: Goal, *guardrails: Goal, final: bool) -> Verdict:
    low, high = primary.gain
    undecided: Decision = "do not launch" if final else "wait"
    harmed, unsettled = (
        [goal.metric for goal in guardrails if goal.status == kind] for kind in ("harmed", "unsettled")
    )
    if high < 0:
        return Verdict("do not launch", f"Arm {arm!r} makes {primary.metric!r} worse.")
    if harmed:
        return Verdict("do not launch", f"Arm {arm!r} harms the guardrail {listing(harmed)}.")
    if low <= 0:
        return Verdict(undecided, f"There is no clear gain in {primary.metric!r}{'' if final else ' yet'}.")
    if unsettled:
        return Verdict(
            undecided, f"Arm {arm!r} improves {primary.metric!r}, but harm to {listing(unsettled)} is not ruled out."
        )
    return Verdict(
        "launch", f"Arm {arm!r} improves {primary.metric!r}{', and the guardrails hold' * bool(guardrails)}.", arm
    )
