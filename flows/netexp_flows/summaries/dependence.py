"""The results report's section on how alike neighbours are, and on peer effects."""

from functools import partial

import netexp_core as ne
from netexp_core.arrays import Array

from .readout import Readout, attempt
from .sections import Summary


def dependence(readout: Readout) -> Summary:
    """Dependence in what the arms and covariates leave of the primary metric and, with waves, the peer effect."""
    network, waves = readout.assignment.design.network, readout.spec.analysis.waves
    if not network.edges:
        return {}
    outcome, covariates = readout.outcomes[readout.primary], readout.population.covariates
    arms: dict[str, Array] = {}
    for code in range(1, len(readout.assignment.design.arms)):
        treated = readout.assignment.arm_codes == code
        arms |= {f"arm {code}": treated, f"neighbours in arm {code}": network.neighbours.mean(treated)}
    others = arms | {f"covariate {name}": column for name, column in covariates.items() if name not in waves}
    earlier = {f"wave {name}": covariates[name] for name in waves}
    found: Summary = {
        "moran": attempt(partial(ne.moran_test, network, outcome, covariates=others | earlier)),
        "effective": attempt(partial(ne.effective_sample_size, network, outcome, covariates=others | earlier)),
    }
    if waves:
        barrier = partial(ne.barrier_estimate, network, [*earlier.values(), outcome], covariates=others)
        found |= {"waves": waves, "barrier": attempt(barrier)}
    return {"dependence": {"metric": readout.primary, **found}}
