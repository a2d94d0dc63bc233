"""[analysis]: the primary estimator, and the further analyses to run."""

from typing import Annotated, Self, cast

import pydantic
from pydantic import Field, model_validator

from netexp_core.design.plan import AnalysisOptions, Estimator, Exposure, Noise

from .section import Section
from .values import Text


class AnalysisSpec(Section):
    estimator: Estimator | None = None
    exposure: Exposure = "auto"
    threshold: Annotated[float, Field(gt=0, le=1, strict=True)] = 0.5
    layers: tuple[Text, ...] = ()
    noise: Noise = "auto"
    peer_sets: pydantic.StrictBool = True
    conditions: Annotated[float, Field(ge=0, le=1, strict=True)] | None = None
    waves: tuple[Text, ...] = ()
    segments: tuple[Text, ...] = ()
    unit_effects: pydantic.StrictBool = False
    hubs: Annotated[int, Field(ge=1, strict=True)] | None = None
    redraws: Annotated[int, Field(ge=0, le=1_000_000, strict=True)] = 999

    @property
    def options(self) -> AnalysisOptions:
        """The settings that shape the primary estimator."""
        return cast(AnalysisOptions, self.model_dump(include=set(AnalysisOptions.__annotations__)))

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if self.threshold != type(self).model_fields["threshold"].default and self.exposure != "threshold":
            raise ValueError('`threshold` has no effect without `exposure = "threshold"`. Add that, or remove it.')
        return self
