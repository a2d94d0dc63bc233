"""The design report's section on the effect that the design can detect."""

from typing import TYPE_CHECKING

import netexp_core as ne
from netexp_core.design.strata import is_analysable

from .sections import Summary

if TYPE_CHECKING:
    from .design import Study


def detectable(study: "Study") -> Summary:
    """The quick figure for the smallest treatment arm, which is the hardest to measure."""
    design = study.design
    if study.spec.design.observational or not is_analysable(design.coins):
        return {}
    arm = design.arms[1 + int(design.chances()[:, 1:].mean(axis=0).argmin())]
    try:
        return {"detectable": {"arm": arm, "effect": ne.detectable_effect(design, arm)}}
    except ne.EstimationError:
        return {}
