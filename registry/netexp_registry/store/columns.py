"""Arrays to Parquet and back, in order. A missing value is NaN among numbers and None among text."""

from collections.abc import Mapping
from pathlib import Path

import numpy as np

from netexp_core.arrays import Array

from ..duck import Connection, file_literal, identifier, literal


def write_columns(duck: Connection, path: Path, columns: Mapping[str, Array], *, as_text: tuple[str, ...] = ()) -> None:
    """Write equally long arrays. Those named in `as_text` are stored as text even if they hold numbers."""
    selected = [
        f"CAST({identifier(name)} AS VARCHAR) AS {identifier(name)}"
        if name in as_text or values.dtype == object
        else identifier(name)
        for name, values in columns.items()
    ]
    duck.register("arrays", {name: np.ascontiguousarray(values) for name, values in columns.items()})
    duck.execute(f"COPY (SELECT {', '.join(selected)} FROM arrays) TO {literal(path)} (FORMAT parquet)")


def read_columns(duck: Connection, path: Path, selection: str = "*") -> dict[str, Array]:
    return unmasked(duck.execute(f"SELECT {selection} FROM {parquet(path)}").fetchnumpy())


def parquet(path: Path, options: str = "") -> str:
    """SQL that reads one stored file, whatever the folders above it are called."""
    return f"read_parquet({file_literal(path)}, hive_partitioning = false{options})"


def unmasked(columns: Mapping[str, Array]) -> dict[str, Array]:
    plain = {name: np.ma.getdata(values) for name, values in columns.items()}
    for name, values in columns.items():
        if np.ma.is_masked(values):
            plain[name][np.ma.getmask(values)] = None if values.dtype == object else np.nan
    return plain
