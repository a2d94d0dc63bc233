"""Sections on how the primary metric's effect spreads."""

from functools import partial

import numpy as np

from netexp_core.interference.launch import Analysis
from netexp_core.interference.peer_sets import rank_peer_sets

from .readout import Readout, attempt
from .sections import Summary

SHARES = (0.0, 0.25, 0.5, 0.75, 1.0)
MOST_PEER_MODELS = 5
FEW_UNITS = 30  # near a share, below which the response there rests on the model


def spillover(readout: Readout) -> Summary:
    """Direct against spillover, the response by share of treated neighbours, and what may still be missed."""
    design = readout.assignment.design
    if not (design.network.edges or design.saturations):
        return {}
    analysis = readout.analysis(readout.primary)
    return {
        "spillover": [
            {
                "arm": arm,
                "parts": attempt(partial(_parts, analysis, arm)),
                "sensitivity": analysis.sensitivity(arm, readout.level(readout.primary))._asdict(),
                "interference": attempt(analysis.interference) if design.saturations else None,
            }
            for arm in readout.treatments
        ]
    }


def peer_sets(readout: Readout) -> Summary:
    """The best models of which layers carry the first treatment's spillover."""
    settings, arm = readout.spec.analysis, readout.treatments[0]
    layers = settings.layers if len(settings.layers) > 1 else list(readout.assignment.design.network.layers)
    if not settings.peer_sets or len(layers) < 2:
        return {}

    def ranking() -> Summary:
        ranked = rank_peer_sets(readout.analysis(readout.primary).sample, layers, arm)
        models = [
            {"name": model.name, "bic": model.bic, "behind": model.bic - ranked[0].bic}
            | {"effect": attempt(partial(getattr, model, "effect"))}
            for model in ranked[:MOST_PEER_MODELS]
        ]
        return {"arm": arm, "compared": len(ranked), "models": models}

    return {"peer_sets": attempt(ranking)}


def _parts(analysis: Analysis, arm: str) -> Summary:
    assignment = analysis.sample.assignment
    peers, index = assignment.design.network.neighbours, assignment.design.arm_index(arm)
    if saturations := assignment.design.saturations:
        exposure, seen = np.array(saturations)[assignment.landed[assignment.design.clusters]], analysis.sample.observed
    else:
        exposure, seen = peers.mean(assignment.arm_codes == index), analysis.sample.observed & (peers.degree > 0)
    nearest = np.rint(exposure * (len(SHARES) - 1)).astype(int)
    response = [
        {"treated": treated, "share": share, "units": units, "sparse": units < FEW_UNITS}
        | analysis.response(share, treated=treated, arm=arm).to_dict()
        for treated in (False, True)
        for share, units in zip(
            SHARES,
            np.bincount(nearest[seen & (assignment.arm_codes == index * treated)], minlength=len(SHARES)),
            strict=True,
        )
    ]
    return {
        "direct": analysis.direct(arm).to_dict(),
        "spillover": analysis.spillover(arm).to_dict(),
        "response": response,
    }
