"""The kinds of value that the spec's keys take."""

import zoneinfo
from pathlib import Path
from typing import Annotated

import pydantic
from pydantic import AfterValidator, Field, ValidationInfo

from netexp_core.errors import suggestion


def _beside_spec(path: Path, info: ValidationInfo) -> Path:
    if not path.name:
        raise ValueError("the path is empty. Name a file.")
    return (info.context or {}).get("folder", Path()) / path.expanduser()


def _known_timezone(name: str) -> str:
    try:
        zoneinfo.ZoneInfo(name)
    except (KeyError, ValueError, OSError):
        known = sorted(zoneinfo.available_timezones())
        raise ValueError(f"{name!r} is not a time zone. {suggestion(name, known)}") from None
    return name


Text = Annotated[str, pydantic.StringConstraints(strip_whitespace=True, min_length=1)]
Zone = Annotated[Text, AfterValidator(_known_timezone)]
File = Annotated[Path, AfterValidator(_beside_spec)]
Size = Annotated[float, Field(ge=0, strict=True, allow_inf_nan=False)]
Positive = Annotated[float, Field(gt=0, strict=True, allow_inf_nan=False)]
Number = Annotated[float, Field(strict=True, allow_inf_nan=False)]
Share = Annotated[float, Field(ge=0, le=1, strict=True)]
Count = Annotated[int, Field(ge=0, strict=True)]
Days = Annotated[float, Field(ge=0, le=3650, strict=True)]
