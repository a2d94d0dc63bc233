"""The reports' sections on the holdout, the ramp and arrivals."""

import numpy as np

from netexp_core.arrays import Bools
from netexp_core.design.enrolment import Enrolment

from .readout import Readout
from .sections import Summary

MOST_BATCHES = 30


def head_count(enrolment: Enrolment, units: Bools | slice = slice(None)) -> Summary:
    """How many of these units are in each arm, waiting for their wave, and held out."""
    arms, enrolled = enrolment.design.arms, enrolment.enrolled[units]
    counts = np.bincount(enrolment.assignment.arm_codes[units][enrolled], minlength=len(arms))
    held_out = int(enrolment.held_out[units].sum())
    return {
        "units": dict(zip(arms, counts.tolist(), strict=True)),
        "waiting": int((~enrolled).sum()) - held_out,
        "held_out": held_out,
    }


def enrolment(readout: Readout) -> Summary:
    """Who was enrolled at the stage analysed, and the arrivals by arm, in all and in the latest batches."""
    if (stage := readout.stage) is None:
        return {}
    state, arrived, times = stage.enrolment, stage.arrived, stage.roster.times
    followed = state.design.clusters <= state.design.clusters[arrived == 0].max()
    batches = [number for number in stage.roster.folders if number]
    return {
        "enrolment": {
            "holdout": state.holdout,
            "ramp": state.ramp,
            "reached": state.reached,
            "locked": head_count(state, arrived == 0),
            "arrivals": head_count(state, arrived > 0) if batches else None,
            "followed": np.count_nonzero(followed & (arrived > 0)),
            "batches": [{"at": times[n], **head_count(state, arrived == n)} for n in batches[-MOST_BATCHES:]],
            "earlier_batches": len(batches[:-MOST_BATCHES]),
        }
    }
