"""What a design rests on: the spec's settings and the contents of its files."""

import json
from pathlib import Path
from typing import Any

from pydantic import BaseModel
from pydantic_core import to_jsonable_python

from ..home import sha256
from ..spec import Spec

DESIGN_SECTIONS = {"network", "units", "design"}
ANALYSIS_SECTIONS = {"analysis", "metrics", "decision"}
# Where a file is kept is no part of a design, and `Basis.seed` holds the seed whether or not the spec gives it.
_NOT_SETTINGS = {"network.edges", "units.table", "design.seed"}


class Input(BaseModel):
    role: str
    path: str
    sha256: str | None  # None for a file that is not there


class Basis(BaseModel):
    settings: dict[str, Any]  # by dotted key, such as "design.spillover"
    analysis: dict[str, Any]  # the settings that the plan was made with; these may change after the lock
    seed: int
    inputs: list[Input]
    versions: dict[str, str]


def input_files(spec: Spec) -> dict[str, Path]:
    """The files that the design is made from, by role."""
    files = {"network": spec.network and spec.network.edges, "units": spec.units and spec.units.table}
    return {role: path for role, path in files.items() if path}


def analysis_settings(spec: Spec) -> dict[str, Any]:
    return to_jsonable_python(spec.analysis.options)


def deviations(locked: dict[str, Any], spec: Spec) -> list[str]:
    """A phrase for each setting of the analysis that is not what it was in the spec at the lock."""
    before, now = (
        _flat(each.model_dump(mode="json", include=ANALYSIS_SECTIONS)) for each in (Spec.model_validate(locked), spec)
    )
    was, names = list(locked["metrics"]), list(spec.metrics)
    phrases = [_changed(key, before[key], now[key]) for key in now if key in before and before[key] != now[key]]
    return phrases + ([f"the metrics were {_shown(was or None)} and are now {_shown(names)}"] if was != names else [])


def _flat(settings: dict[str, Any], prefix: str = "") -> dict[str, Any]:
    flat: dict[str, Any] = {}
    for key, value in settings.items():
        flat |= (
            _flat(value, f"{prefix}{key}.")
            if isinstance(value, dict) and key != "intended_shares"
            else {prefix + key: value}
        )
    return flat


def hash_inputs(spec: Spec) -> list[Input]:
    return [Input(role=role, path=str(path), sha256=_digest(path)) for role, path in input_files(spec).items()]


def design_settings(spec: Spec, *, with_defaults: bool = True) -> dict[str, Any]:
    sections = spec.model_dump(mode="json", include=DESIGN_SECTIONS, exclude_defaults=not with_defaults)
    flat = {f"{name}.{key}": value for name, section in sections.items() for key, value in (section or {}).items()}
    present = {f"[{name}]": getattr(spec, name) is not None for name in sorted(DESIGN_SECTIONS)}
    return present | {key: value for key, value in flat.items() if key not in _NOT_SETTINGS}


def differences(basis: Basis, spec: Spec) -> list[str]:
    """A phrase for each setting of the spec that is not what the design was made with.

    A key that did not exist when the design was stored counts as unchanged for as long as it keeps its default.
    """
    before, given = basis.settings, design_settings(spec, with_defaults=False)
    phrases = []
    for key, value in design_settings(spec).items():
        if key.startswith("[") and value != before.get(key, value):
            phrases.append(f"{key} was {'added' if value else 'removed'}")
        elif value != before[key] if key in before else key in given:
            phrases.append(_changed(key, before.get(key), value))
    if spec.design.seed not in (None, basis.seed):
        phrases.append(_changed("design.seed", basis.seed, spec.design.seed))
    return phrases


def _digest(path: Path) -> str | None:
    try:
        return sha256(path)
    except OSError:
        return None  # before the lock, the reader says what is wrong; after it, the file is not needed


def _changed(key: str, was: Any, now: Any) -> str:
    return f"`{key}` was {_shown(was)} and is now {_shown(now)}"


def _shown(value: Any) -> str:
    return "not set" if value is None else json.dumps(value, ensure_ascii=False)
