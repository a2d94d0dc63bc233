"""[units]: the population and its covariates."""

from typing import Self

from pydantic import model_validator

from netexp_core.errors import listing

from .columns import refuse_repeats
from .section import FileSection
from .values import File, Text


class UnitsSpec(FileSection):
    table: File
    id: Text
    covariates: tuple[Text, ...] = ()
    categorical: tuple[Text, ...] = ()

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        refuse_repeats([self.id, *self.covariates], "`id` and `covariates`")
        if strays := [name for name in self.categorical if name not in self.covariates]:
            raise ValueError(f"`categorical` lists {listing(strays)}, which `covariates` does not. List it in both.")
        return self
