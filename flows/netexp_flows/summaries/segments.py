"""The report's section on effects by segment."""

from .readout import Readout
from .sections import Summary


def segments(readout: Readout) -> Summary:
    """The launch effect on the primary metric, within the segments of each covariate in `analysis.segments`."""
    enrolled = readout.stage.enrolment.enrolled if readout.stage else True
    groupings = [
        {
            "covariate": name,
            "arm": arm,
            "segments": [
                {"segment": segment, "units": (inside & enrolled).sum(), **readout.adjusted(effect)}
                for segment, (inside, effect) in found.items()
            ],
        }
        for (name, arm), found in readout.segments.items()
    ]
    return {"segments": {"metric": readout.primary, "groupings": groupings}} if groupings else {}
