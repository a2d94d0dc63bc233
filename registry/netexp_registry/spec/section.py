"""What the sections share: they are frozen, and refuse a key that they do not know."""

from typing import Any, Literal

import pydantic
from pydantic import field_validator, model_validator

from netexp_core.errors import suggestion

from .values import Text


class Section(pydantic.BaseModel):
    model_config = pydantic.ConfigDict(frozen=True, extra="forbid")

    @model_validator(mode="before")
    @classmethod
    def _known_keys(cls, given: Any) -> Any:
        for key in given if isinstance(given, dict) else ():
            if key not in cls.model_fields:
                from .experiment import SECTIONS  # which imports every section, and so this module

                homes = [f"[{name}]" for name, section in SECTIONS.items() if key in section.model_fields]
                remedy = f"It belongs under {' or '.join(homes)}." if homes else suggestion(key, cls.model_fields)
                raise ValueError(f"unknown key {key!r}. {remedy}")
        return given


class FileSection(Section):
    """How a file is written, for the cases that the file itself does not settle."""

    encoding: Text | None = None
    separator: Literal[",", ";", "\t", "|", " "] | None = None
    decimal: Literal[".", ","] | None = None
    date_order: Literal["dmy", "mdy", "ymd"] | None = None
    sheet: Text | None = None
    table_name: Text | None = None
    value_labels: pydantic.StrictBool = True

    @field_validator("encoding")
    @classmethod
    def _known_encoding(cls, name: str | None) -> str | None:
        try:
            "a".encode(name or "utf-8")
        except (LookupError, ValueError):
            raise ValueError(f"{name!r} is not an encoding. Use a name such as 'utf-8' or 'cp1250'.") from None
        return name
