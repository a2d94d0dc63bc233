"""The report's section on exposure conditions."""

from dataclasses import asdict

import netexp_core as ne
from netexp_core.interference.weighting import ConditionAnalysis, Effect

from .readout import Readout, attempt
from .sections import Summary


def conditions(readout: Readout) -> Summary:
    """Who met each condition, and the weighted contrasts between conditions, on the primary metric."""
    share = readout.spec.analysis.conditions
    if share is None:
        return {}
    return {"conditions": {"metric": readout.primary, "share": share, **attempt(lambda: _summary(readout, share))}}


def _summary(readout: Readout, share: float) -> Summary:
    analysis = ne.exposure_conditions(readout.assignment, readout.outcomes[readout.primary], share=share)
    return {
        "counts": [asdict(count) for count in analysis.counts()],
        "contrasts": [_contrast(analysis, effect, arm) for arm in readout.treatments for effect in analysis.effects],
    }


def _contrast(analysis: ConditionAnalysis, effect: Effect, arm: str) -> Summary:
    contrast = analysis.contrast(effect, arm)
    return {
        "arm": arm,
        "effect": contrast.estimand,
        "units": contrast.included.sum(),
        "hajek": attempt(contrast.hajek),
        "horvitz_thompson": attempt(contrast.horvitz_thompson),
    }
