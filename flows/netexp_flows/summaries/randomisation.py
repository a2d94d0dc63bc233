"""The results report's randomisation tests."""

from functools import partial

import netexp_core as ne

from .readout import Readout, attempt
from .sections import Summary

# Unless the spec asks for a number, a large design is redrawn fewer times. The p-value stays exact, only coarser.
MOST_FLIPS = 200_000_000
FEWEST_REDRAWS = 199


def randomisation(readout: Readout) -> Summary:
    """Tests on the primary metric: of no effect and, where there are ties, of no spillover."""
    settings, design = readout.spec.analysis, readout.assignment.design
    if not (draws := settings.redraws) or design.saturations:
        return {}
    if "redraws" not in settings.model_fields_set:
        draws = min(draws, max(FEWEST_REDRAWS, MOST_FLIPS // design.coins.count - 1))
    tests = {"no_effect": ne.no_effect_test} | ({"no_spillover": ne.no_spillover_test} if design.network.edges else {})
    outcome, covariates = readout.outcomes[readout.primary], readout.population.covariates
    results = {
        name: attempt(partial(test, readout.assignment, outcome, covariates=covariates, draws=draws))
        for name, test in tests.items()
    }
    return {"randomisation": {"metric": readout.primary, **results}}
