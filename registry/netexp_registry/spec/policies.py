"""[policies.NAME]: who would be treated, and how the ties would change. docs/policies.md is its reference."""

from collections.abc import Collection
from typing import Literal, Self

from pydantic import StrictBool, StrictInt, StrictStr, model_validator

from netexp_core.errors import listing, suggestion

from .section import Section
from .values import Count, Number, Share

WHO = ("share", "chance", "covariate", "best_connected")
CONDITIONS = ("at_least", "below", "equals")
TIE_CHANGES = ("isolate_central", "remove_ties", "move_ties", "add_ties", "fewest_ties", "most_ties")  # in this order


class PolicySpec(Section):
    share: Share | None = None
    by_cluster: StrictBool = False
    chance: str | None = None
    covariate: str | None = None
    at_least: Number | None = None
    below: Number | None = None
    equals: StrictStr | StrictInt | None = None
    best_connected: Share | None = None
    centrality: Literal["degree", "pagerank"] = "degree"
    isolate_central: Share | None = None
    remove_ties: Share | None = None
    move_ties: Share | None = None
    add_ties: Share | None = None
    fewest_ties: Count | None = None
    most_ties: Count | None = None

    def given(self, keys: Collection[str]) -> list[str]:
        return [key for key in keys if getattr(self, key) is not None]

    def check_against(self, name: str, covariates: Collection[str], has_ties: bool, has_clusters: bool) -> None:
        """Refuse what the rest of the spec cannot supply. The lock stores no other columns than the covariates."""
        for key in self.given(("chance", "covariate")):
            if (column := getattr(self, key)) not in covariates:
                remedy = suggestion(column, covariates) if covariates else "List it there."
                raise ValueError(f"`policies.{name}.{key}` is {column!r}, which is not in `units.covariates`. {remedy}")
        if (keys := self.given(("best_connected", *TIE_CHANGES))) and not has_ties:
            raise ValueError(f"`policies.{name}.{keys[0]}` needs ties. Add [network], or remove it.")
        if self.by_cluster and not has_clusters:
            raise ValueError(f"`policies.{name}.by_cluster` needs clusters. Add `design.clusters`, or remove it.")

    @model_validator(mode="after")
    def _one_rule(self) -> Self:
        who, changes = self.given(WHO), self.given(TIE_CHANGES)
        if len(who) > 1:
            raise ValueError(f"{listing(who)} each say who is treated. Keep one.")
        if not who and not changes:
            raise ValueError(f"the policy changes nothing. Give one of {listing(WHO)}, or a change to the ties.")
        if (self.covariate is None) == bool(self.given(CONDITIONS)):
            raise ValueError("a rule needs both `covariate` and a condition: `at_least`, `below` or `equals`.")
        if self.by_cluster and (self.share is None or changes):
            raise ValueError("`by_cluster` goes with `share`, and with no change to the ties. Remove it, or the rest.")
        return self
