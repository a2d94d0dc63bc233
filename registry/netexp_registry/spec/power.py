"""[power]: what to simulate. docs/power.md describes the simulation."""

from collections.abc import Collection
from typing import Annotated

from pydantic import Field, StrictStr

from .section import Section
from .values import Number


class PowerSpec(Section):
    effect: Number | None = None
    baseline: StrictStr | None = None
    spillovers: Annotated[tuple[Number, ...], Field(min_length=1, max_length=20)] | None = None
    shape: StrictStr = "linear"
    arm: StrictStr | None = None

    def check_against(self, numeric_covariates: Collection[str], has_ties: bool) -> None:
        """Refuse what the rest of the spec cannot supply. The lock stores no other columns than the covariates."""
        if self.baseline is not None and self.baseline not in numeric_covariates:
            raise ValueError(
                f"`power.baseline` is {self.baseline!r}. List that column in `units.covariates`, and not in "
                "`units.categorical`."
            )
        if any(self.spillovers or ()) and not has_ties:
            raise ValueError("`power.spillovers` needs ties. Add [network], or remove it.")
