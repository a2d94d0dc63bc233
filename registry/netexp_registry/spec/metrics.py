"""[metrics.NAME]: what a metric measures, and its part in the verdict."""

from typing import Annotated, Literal, NamedTuple, Self

from pydantic import Field, StrictBool, StrictInt, model_validator

from .section import Section
from .values import Days, Positive, Text

Filter = dict[Text, StrictBool | StrictInt | Text]


class Total(NamedTuple):
    """The sum of a column, or a count, over the events that pass a filter."""

    how: Literal["sum", "count", "any"]
    column: str | None
    where: Filter


class MetricSpec(Section):
    kind: Literal["sum", "count", "mean", "any", "ratio"] = "sum"
    column: Text | None = None
    where: Filter = Field(default_factory=dict)
    denominator: Text | None = None
    denominator_where: Filter | None = None
    window_days: Annotated[Days, Field(gt=0)] | None = None
    skip_days: Days = 0.0
    cap: Annotated[float, Field(gt=0, strict=True, allow_inf_nan=False)] | None = None
    cap_percentile: Annotated[float, Field(ge=50, lt=100, strict=True)] | None = None
    guardrail: Annotated[bool, Field(strict=True)] = False
    better: Literal["higher", "lower"] = "higher"
    margin: Positive | None = None

    @property
    def totals(self) -> list[Total]:
        """What is added up for each unit: one total, or a numerator and a denominator."""
        if self.kind == "mean":
            return [Total("sum", self.column, self.where), Total("count", self.column, self.where)]
        if self.kind == "ratio":
            below = self.where if self.denominator_where is None else self.denominator_where
            parts = (self.column, self.where), (self.denominator, below)
            return [Total("sum" if column else "count", column, where) for column, where in parts]
        return [Total(self.kind, self.column, self.where)]

    @property
    def needs_events(self) -> bool:
        plain = self.kind == "sum" or (self.kind == "ratio" and self.column and self.denominator)
        shaped = self.window_days or self.skip_days or self.cap or self.cap_percentile
        return bool(not plain or shaped or self.where or self.denominator_where)

    @model_validator(mode="after")
    def _defined(self) -> Self:
        if self.kind in ("sum", "mean") and not self.column:
            raise ValueError('`column` is missing. Add it, or count events with `kind = "count"`.')
        if self.kind != "ratio" and (self.denominator or self.denominator_where is not None):
            raise ValueError('a denominator belongs to a ratio. Add `kind = "ratio"`.')
        if self.kind == "ratio" and self.totals[0] == self.totals[1]:
            raise ValueError("this ratio is always 1. Give it another `denominator`, or a `denominator_where`.")
        if self.cap and self.cap_percentile:
            raise ValueError("give `cap` or `cap_percentile`, not both.")
        if self.kind == "any" and (self.cap or self.cap_percentile):
            raise ValueError('a metric of the kind "any" is 0 or 1, and takes no cap. Remove it.')
        if self.window_days and self.skip_days >= self.window_days:
            raise ValueError("`skip_days` leaves nothing of the window. Make it less than `window_days`.")
        return self

    @model_validator(mode="after")
    def _margin_guards(self) -> Self:
        if self.margin and not self.guardrail:
            raise ValueError("`margin` is the harm that a guardrail must rule out. Add `guardrail = true`.")
        return self
