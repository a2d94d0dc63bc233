"""[design]: how the arms are drawn, or were drawn elsewhere."""

from typing import Annotated, Any, Literal, Self

import pydantic
from pydantic import BeforeValidator, Field, field_validator, model_validator

from netexp_core.design.arms import arm_shares
from netexp_core.design.plan import Balancing

from .section import Section
from .values import Positive, Size, Text


def _label(value: Any) -> Any:
    return str(value).lower() if isinstance(value, int) else value


class DesignSpec(Section):
    method: Literal["auto", "bernoulli", "cluster", "saturation", "mixed"] = "auto"
    spillover: Size | tuple[Size, Size] | None = None
    outcome_sd: Positive | None = None
    seed: Annotated[int, Field(ge=0, lt=2**63, strict=True)] | None = None
    rule: Literal["sqrt(K)*phi", "sqrt(K*phi)"] = "sqrt(K)*phi"
    clusters: Text | None = None
    largest_cluster: Annotated[int, Field(ge=1, strict=True)] | None = None
    fewest_clusters: Annotated[int, Field(ge=1, strict=True)] | None = None
    together: Text | None = None
    assigned: Text | None = None
    observational: pydantic.StrictBool = False
    blocks: Text | None = None
    balance: Balancing = "auto"
    saturations: tuple[Size, ...] | None = None
    probability: Text | None = None
    control: Annotated[Text, BeforeValidator(_label, json_schema_input_type=str | int | bool)] | None = None
    arms: dict[Text, Positive] | None = None  # None is an even split into "control" and "treatment"

    @property
    def columns(self) -> dict[str, str]:
        """The columns of the units table that this section names, by key."""
        keys = "clusters", "together", "assigned", "blocks", "probability"
        return {key: name for key in keys if (name := getattr(self, key))}

    @field_validator("spillover", mode="wrap")
    @classmethod
    def _size_or_range(cls, value: Any, validate: pydantic.ValidatorFunctionWrapHandler) -> Any:
        try:
            spillover = validate(value)
        except pydantic.ValidationError:
            raise ValueError(f"give a number, 0 or more, or a range [low, high], not {value!r}.") from None
        if isinstance(spillover, tuple) and spillover[0] > spillover[1]:
            raise ValueError(f"the range {value} runs backwards. Write it as [low, high].")
        return spillover

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if self.observational and (not self.assigned or self.probability or self.blocks):
            raise ValueError(
                "`observational` needs `assigned`, the column that says who was treated, and excludes `probability` "
                "and `blocks`, which describe a random draw. List what decided treatment in `units.covariates`."
            )
        if self.assigned:
            for key in ("arms", "largest_cluster", "fewest_clusters", "together", "balance", "saturations"):
                if getattr(self, key) not in (None, "auto"):
                    raise ValueError(
                        f"`{key}` is for a draw made here, but `assigned` says that it is done. Remove one."
                    )
            if self.method in ("saturation", "mixed"):
                raise ValueError(f"a {self.method} design has to be drawn here. Remove `assigned`, or `method`.")
            if self.method == "cluster" and not self.clusters:
                raise ValueError("name the column of the clusters that were randomised in `clusters`.")
            if self.method == "bernoulli" and self.clusters:
                raise ValueError("`method` says that units were randomised, but `clusters` says clusters. Remove one.")
            return self
        if self.probability:
            raise ValueError("`probability` describes a draw made elsewhere. Add `assigned`, or use `arms` instead.")
        arm_shares(self.arms, self.control)
        return self
