"""The design report's section on covariate balance."""

from typing import TYPE_CHECKING

from .readout import attempt
from .sections import Summary

if TYPE_CHECKING:
    from .design import Study

MOST_DRAWS, FEWEST_DRAWS = 100, 5
UNITS_DRAWN = 2_000_000  # over all trial draws, where those limits allow
MOST_SHOWN = 12


def balance(study: "Study") -> Summary:
    """Balance over trial draws, beside complete randomisation's. The least balanced columns come first."""
    design, covariates = study.design, study.population.covariates
    if not covariates or study.spec.design.assigned:
        return {}
    from netexp_core.design.balance import typical_balance  # numba is slow to import

    draws = max(FEWEST_DRAWS, min(MOST_DRAWS, UNITS_DRAWN // design.network.units))
    found = attempt(lambda: vars(typical_balance(design, covariates, draws=draws)))
    if "refused" in found:
        return {}
    ranked = sorted(found["differences"].items(), key=lambda item: -item[1])
    shown = [{"column": name, "difference": value} for name, value in ranked[:MOST_SHOWN]]
    return {"balance": found | {"draws": draws, "columns": len(ranked), "differences": shown}}
