"""The results report's verdict, trust checks, guardrails and trend."""

from dataclasses import asdict

import numpy as np

import netexp_core as ne
from netexp_core.monitoring.verdict import Goal, decide

from .readout import Readout
from .sections import Summary

MOST_LOOKS_SHOWN = 60


def verdict(readout: Readout) -> Summary:
    """The recommendation, which a failed trust check withholds."""
    now, reading = readout.circumstances, readout.reading
    goals = {arm: [_goal(readout, metric, arm) for metric in readout.deciding] for arm in readout.treatments}
    return {
        "verdict": decide(goals, readout.checks, final=now.final)._asdict()
        | {
            "final": now.final,
            "end": readout.spec.decision.end and readout.spec.decision.end.isoformat(),
            "as_of": now.as_of.isoformat(),
            "look": len(reading.earlier) + 1,
            "unadjusted_looks": reading.ignored,
            "alpha": readout.spec.decision.alpha,
        },
    }


def checks(readout: Readout) -> Summary:
    return {"checks": list(map(asdict, readout.checks))}


def guardrails(readout: Readout) -> Summary:
    rows = [
        {"metric": metric, "arm": item["arm"], "status": _goal(readout, metric, item["arm"]).status}
        | readout.spec.metrics[metric].model_dump(include={"better", "margin"})
        | {"effect": item["launch"]}
        for metric in readout.deciding[1:]
        for item in readout.comparisons[metric]
    ]
    return {"guardrails": rows} if rows else {}


def trend(readout: Readout) -> Summary:
    """The primary metric's interval as it stood at each look, thinned evenly if there were very many."""
    looks = [*readout.reading.earlier, readout.look]
    shown = np.unique(np.linspace(0, len(looks) - 1, MOST_LOOKS_SHOWN).round().astype(int))
    points = [{"as_of": looks[at].as_of.isoformat(), **point} for at in shown for point in looks[at].trend]
    return {"trend": points} if len(looks) > 1 else {}


def _goal(readout: Readout, metric: str, arm: str) -> Goal:
    role, effect = readout.spec.metrics[metric], readout.launches[metric, arm]
    adjusted = effect.restated(level=readout.level(metric)) if isinstance(effect, ne.Estimate) else None
    return Goal(metric, adjusted, role.better == "higher", role.margin)
