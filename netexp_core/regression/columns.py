"""The complete rows of the columns that a model uses, from a data frame or a mapping of arrays."""

from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

import narwhals as nw
import numpy as np

from ..arrays import Array, Floats
from ..errors import EstimationError, InputError, listing, suggestion
from ..labels import MISSING, Encoded, as_array, encode, positions
from ..tables import as_numbers


class Sample(NamedTuple):
    values: dict[str, Floats | Encoded]  # categories are encoded, with the reference level first
    groups: dict[str, Encoded]
    weights: Floats | None
    left_out: dict[str, int]


def table_columns(table: Any) -> Mapping[str, Any]:
    if isinstance(table, Mapping):
        return table
    if not nw.dependencies.is_into_dataframe(table):
        raise InputError(
            f"Expected a pandas, Polars or Arrow table, or a mapping of names to arrays, but got "
            f"{type(table).__name__}."
        )
    try:
        return nw.from_native(table, eager_only=True).to_dict()
    except nw.exceptions.DuplicateError:
        raise InputError("The table has several columns of the same name. Rename them.") from None


def read_sample(
    columns: Mapping[str, Any], values: Iterable[str], groups: Iterable[str | None], weights: str | None = None
) -> Sample:
    """Read `values` as numbers or categories and `groups` as labels. One mask drops every incomplete row."""
    read = {name: _variable(_column(columns, name), name) for name in values}
    labels = {name: encode(_array(_column(columns, name))) for name in groups if name is not None}
    weight = None if weights is None else as_numbers(_array(_column(columns, weights)), weights)
    named = [*read.items(), *labels.items(), *([] if weight is None else [(weights, weight)])]
    gaps = [(name, item.codes == MISSING if isinstance(item, Encoded) else np.isnan(item)) for name, item in named]
    missing = np.zeros(len(gaps[0][1]), dtype=bool)
    for name, gap in gaps:
        if len(gap) != len(missing):
            raise InputError(f"Column {name!r} has {len(gap):,} values, but {gaps[0][0]!r} has {len(missing):,}.")
        missing |= gap
    used = ~missing if weight is None else ~missing & (weight != 0)
    if not used.any():
        blank = listing(name for name, gap in gaps if gap.any())
        cause = f"values are missing in {blank}" if blank else "the table is empty or every weight is zero"
        raise EstimationError(f"No row can be used: {cause}. Check the data, or use fewer columns.")
    left_out = {"a missing value": int(missing.sum()), "a weight of zero": int((~missing & ~used).sum())}
    if not used.all():
        read = {name: _subset(item, used) if isinstance(item, Encoded) else item[used] for name, item in read.items()}
        labels = {name: _subset(item, used) for name, item in labels.items()}
        weight = None if weight is None else weight[used]
    return Sample(read, labels, weight, left_out)


def numbers(sample: Sample, name: str) -> Floats:
    values = sample.values[name]
    if isinstance(values, Encoded):
        raise InputError(f"`{name}` must hold numbers, but has categories such as {listing(values.levels[-3:])}.")
    return values


def _column(columns: Mapping[str, Any], name: str) -> Any:
    if not isinstance(name, str):
        raise InputError(f"Expected the name of one column, but got {type(name).__name__}. Add it to the table.")
    if name not in columns:
        raise InputError(f"The table has no column {name!r}. {suggestion(name, columns)}")
    return nw.from_native(columns[name], series_only=True, pass_through=True)


def _array(column: Any) -> Array:
    if isinstance(column, np.ma.MaskedArray):
        column = column.tolist()
    return column.to_numpy() if isinstance(column, nw.Series) else as_array(column)


def _variable(column: Any, name: str) -> Floats | Encoded:
    array = _array(column)
    if isinstance(column, nw.Series) and column.dtype in (nw.Categorical, nw.Enum):
        found = _categories(array)
        if isinstance(column.dtype, nw.Enum):
            declared = column.dtype.categories
        elif column.implementation.is_pandas():
            declared = column.to_native().cat.categories
        else:
            return found  # the order of these categories is an accident of how they were read
        order = positions(declared, found.levels)
        order = order[order != MISSING]
        return Encoded(np.append(np.argsort(order), MISSING)[found.codes], found.levels[order])
    if array.dtype.kind in "SUT" or (array.dtype.kind == "O" and any(map(_is_text, array))):
        return _categories(array)
    return as_numbers(array, name)


def _categories(array: Array) -> Encoded:
    """Each level keeps one of its original values, so that a formula can compare the column with 7 or with "7"."""
    codes, levels = encode(array)
    example = np.empty(len(levels) + 1, dtype=np.int64)
    example[codes] = np.arange(len(codes))
    return Encoded(codes, array[example[:-1]].astype(object))


def _is_text(value: object) -> bool:
    return isinstance(value, str) and bool(value.strip())


def _subset(labels: Encoded, used: Array) -> Encoded:
    codes, present = encode(labels.codes[used])
    return Encoded(codes, labels.levels[present])
