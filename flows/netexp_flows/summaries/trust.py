"""The trust checks of a run."""

from collections.abc import Mapping
from datetime import timedelta

import netexp_core as ne
from netexp_core.arrays import Array, Bools
from netexp_core.monitoring.checks import Check
from netexp_registry.spec import DecisionSpec

from .circumstances import Circumstances


def design_checks(
    assignment: ne.Assignment, observed: Bools, covariates: Mapping[str, Array], settings: DecisionSpec
) -> list[Check]:
    """Whether the data look like a draw from the design."""
    return [
        ne.sample_ratio(assignment, observed, settings.intended_shares),
        ne.covariate_balance(assignment, covariates),
        ne.differential_attrition(assignment, observed),
    ]


def data_checks(now: Circumstances, settings: DecisionSpec) -> list[Check]:
    """Whether the outcome files are about these units, and up to date."""
    known = now.unknown_share <= settings.most_unknown
    finding = f"{now.unknown_share:.1%} of the outcome rows have an id that is not a unit's."
    remedy = " Check how ids are written, or raise `decision.most_unknown` if the files cover other people too."
    checks = [Check("unknown ids", known, finding + remedy * (not known))]
    if now.events:
        due = min(now.as_of, now.end or now.as_of) - timedelta(hours=settings.stale_after_hours)
        fresh, newest = bool(now.newest_event and now.newest_event >= due), now.newest_event
        finding = f"The newest event is from {newest:%Y-%m-%d %H:%M} UTC." if newest else "There are no events."
        remedy = " Load the missing days, or set `decision.end` if the experiment is over."
        checks.append(Check("stale data", fresh, finding + remedy * (not fresh)))
    return checks
