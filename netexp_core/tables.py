"""Users' arrays and data frames, lined up with a network's units."""

from collections.abc import Mapping
from typing import Any

import narwhals as nw
import numpy as np

from .arrays import Array, Floats
from .errors import InputError, listing, suggestion
from .labels import MISSING, as_array, is_missing, positions
from .network import Network, distinct_ids


def unit_columns(network: Network, table: Any, id: str | None = None) -> dict[str, Array]:
    """Each column of a mapping or a data frame, in `network.ids` order.

    A data frame is joined on its column `id`, and a unit without a row gets missing values. A mapping is taken
    to be in order already, unless it has that column too.
    """
    if table is None:
        return {}
    if isinstance(table, Mapping):
        columns = {str(name): as_array(values) for name, values in table.items()}
        if id not in columns:
            return {name: _of_length(values, network.units, name) for name, values in columns.items()}
    elif not nw.dependencies.is_into_dataframe(table):
        raise InputError(f"Expected a data frame or a mapping of names to arrays, but got {type(table).__name__}.")
    else:
        columns = frame_columns(table)
    if id is None:
        raise InputError("A data frame is joined to the network by id, never by row order. Name its column with `id=`.")
    if id not in columns:
        raise InputError(f"The table has no column {id!r}. {suggestion(id, columns)}")
    ids = distinct_ids(columns.pop(id))
    rows = positions(network.labels, ids)
    if (rows == MISSING).all():
        raise InputError(
            f"No id in column {id!r} is a unit. It has ids such as {listing(ids[:3])}, "
            f"and the network {listing(network.labels[:3])}."
        )
    return {name: _take(_of_length(values, len(ids), name), rows) for name, values in columns.items()}


def frame_columns(table: Any) -> dict[str, Array]:
    """The columns of a pandas, Polars or Arrow frame. Declared categories stay categories, even numbered ones."""
    frame = nw.from_native(table, eager_only=True)
    return {
        str(column.name): np.array([None if is_missing(value) else str(value) for value in column.to_list()], object)
        if column.dtype in (nw.Categorical, nw.Enum)
        else column.to_numpy()
        for column in frame.iter_columns()
    }


def unit_values(network: Network, values: Any, name: str, id: str | None = None) -> Array:
    """One value a unit, from an array in order, or from a table of an id column and one other."""
    if not (isinstance(values, Mapping) or nw.dependencies.is_into_dataframe(values)):
        return _of_length(as_array(values), network.units, name)
    columns = unit_columns(network, values, id)
    if len(columns) != 1:
        raise InputError(f"`{name}` must have one column beside the id, but has {listing(columns) or 'none'}.")
    return next(iter(columns.values()))


def as_numbers(values: Array, name: str) -> Floats:
    """Floats, with NaN for a missing value. Text and infinities are refused."""
    if values.dtype.kind in "mM":
        return np.where(np.isnat(values), np.nan, values.astype(np.int64))
    if values.dtype.kind not in "biuf":
        items = [np.nan if is_missing(value) else value for value in values.tolist()]
        if text := [value for value in items if isinstance(value, (str, bytes))]:
            raise InputError(f"`{name}` must hold numbers, but has text such as {text[0]!r}.")
        values = np.array(items)
    try:
        numbers = values.astype(float, casting="unsafe" if values.dtype == object else "same_kind", copy=False)
    except TypeError as error:
        raise InputError(f"`{name}` must hold numbers: {error}.") from None
    if np.isinf(numbers).any():
        raise InputError(f"`{name}` has infinite values. Replace them with numbers, or with NaN if they are unknown.")
    return numbers


def _of_length(values: Array, units: int, name: str) -> Array:
    if len(values) != units:
        raise InputError(f"`{name}` has {len(values):,} values, but there are {units:,} units.")
    return values


def _take(values: Array, rows: Array) -> Array:
    taken, absent = values[rows], rows == MISSING
    if absent.any():
        # Integers become objects, not floats, because they may be long labels.
        taken = taken if taken.dtype.kind in "fmM" else taken.astype(object)
        taken[absent] = None
    return taken
