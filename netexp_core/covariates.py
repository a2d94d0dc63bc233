"""Covariates of any kind, as numeric columns to adjust for."""

from collections.abc import Mapping

import numpy as np

from .arrays import Array, Floats
from .labels import MISSING, encode
from .tables import as_numbers

# Adjustment only sharpens a randomised comparison, so pooling the rarer categories costs precision, not validity.
MOST_LEVELS = 50
FEWEST_UNITS = 5


def is_categorical(values: Array) -> bool:
    kind = values.dtype.kind
    return kind in "UST" or (kind == "O" and any(isinstance(value, str) and value.strip() for value in values))


def numeric_columns(covariates: Mapping[str, Array]) -> dict[str, Floats]:
    """Standardised numbers and indicators of categories, with none constant.

    A missing number becomes the mean and gets an indicator of its own, and a missing category is a category,
    so no unit is lost. The commonest category is the reference.
    """
    columns: dict[str, Floats] = {}
    for name, values in covariates.items():
        columns |= _indicators(name, values) if is_categorical(values) else _standardised(name, values)
    return columns


def _standardised(name: str, values: Array) -> dict[str, Floats]:
    numbers = as_numbers(values, name)
    missing = np.isnan(numbers)
    absent = int(missing.sum())
    known = numbers[~missing] if absent else numbers
    columns = {}
    if len(known) and known.min() < known.max():
        columns[name] = (numbers - known.mean()) / known.std()
        columns[name][missing] = 0
    if FEWEST_UNITS <= absent < len(numbers):
        columns[f"{name}: missing"] = missing.astype(float)
    return columns


def _indicators(name: str, values: Array) -> dict[str, Floats]:
    codes, levels = encode(values)
    codes = np.where(codes == MISSING, len(levels), codes)
    names = [*levels.tolist(), "(missing)"]
    counts = np.bincount(codes)
    common = np.argsort(-counts, kind="stable")[1:MOST_LEVELS]
    return {f"{name} = {names[code]}": (codes == code).astype(float) for code in common if counts[code] >= FEWEST_UNITS}
