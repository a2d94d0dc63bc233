"""Unit-level effects as a CSV file that is safe to open in a spreadsheet."""

from collections.abc import Mapping
from pathlib import Path

import numpy as np

from netexp_core.arrays import Array, Floats

from .duck import connect, literal
from .export import spreadsheet_text
from .home import Experiment, commit


def export_unit_effects(experiment: Experiment, destination: Path, ids: Array, effects: Mapping[str, Floats]) -> None:
    """Write `unit_id` and `effect`, which is blank where it is NaN. With several treatments, `arm` says which."""
    columns = {"unit_id": np.tile(ids, len(effects))}
    if len(effects) > 1:
        columns["arm"] = np.repeat(np.array(list(effects), dtype=object), len(ids))
    guarded = ", ".join(f"{spreadsheet_text(name, 'effects')} AS {name}" for name in columns)
    written = experiment.temporary(".csv")
    with connect() as duck:
        duck.register("effects", columns | {"effect": np.concatenate(list(effects.values()))})
        duck.execute(f"COPY (SELECT {guarded}, effect FROM effects) TO {literal(written)} (FORMAT csv, HEADER)")
    commit(written, destination)
