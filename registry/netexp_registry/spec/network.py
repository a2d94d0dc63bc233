"""[network]: who can influence whom."""

from typing import Self

import pydantic
from pydantic import model_validator

from .columns import refuse_repeats
from .section import FileSection
from .values import File, Size, Text


class NetworkSpec(FileSection):
    edges: File
    source: Text | None = None
    target: Text | None = None
    weight: Text | None = None
    layer: Text | None = None
    layer_weights: dict[Text, Size] | None = None
    directed: pydantic.StrictBool | None = None
    matrix: pydantic.StrictBool | None = None
    first_id: pydantic.StrictInt | None = None
    header: pydantic.StrictBool | None = None

    @property
    def columns(self) -> list[str]:
        """The columns that this section names."""
        return [name for name in (self.source, self.target, self.weight, self.layer) if name]

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if (self.source is None) != (self.target is None):
            raise ValueError("give both `source` and `target`, or neither to use the first two columns.")
        if (self.matrix or self.first_id is not None) and (self.columns or self.matrix is False):
            raise ValueError("a matrix has no columns to name. Remove those keys, or `matrix` and `first_id`.")
        if self.layer_weights is not None and not self.layer:
            raise ValueError("`layer_weights` needs `layer`, the column that says what kind each tie is.")
        refuse_repeats(self.columns, "`source`, `target`, `weight` and `layer`")
        return self
