"""The report's section on effects by segment."""

from netexp_core.arrays import Bools
from netexp_core.interference.segments import segment_effect, split

from .readout import Readout, attempt
from .sections import Summary


def segments(readout: Readout) -> Summary:
    """The launch effect on the primary metric, within the segments of each covariate in `analysis.segments`."""
    groupings = []
    for name in readout.spec.analysis.segments:
        parts = split(readout.population.covariates[name])
        for arm in readout.treatments:
            rows = [_segment(readout, segment, inside, arm) for segment, inside in parts.items()]
            groupings.append({"covariate": name, "arm": arm, "segments": rows})
    return {"segments": {"metric": readout.primary, "groupings": groupings}} if groupings else {}


def _segment(readout: Readout, name: str, inside: Bools, arm: str) -> Summary:
    outcome = readout.outcomes[readout.primary]
    settings = {"covariates": readout.population.covariates, "arm": arm, **readout.spec.analysis.options}
    effect = attempt(lambda: segment_effect(readout.assignment, outcome, inside, **settings))
    enrolled = readout.stage.enrolment.enrolled if readout.stage else True
    return {"segment": name, "units": (inside & enrolled).sum(), **effect}
