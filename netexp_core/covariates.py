"""Covariates of any kind, as numeric columns to adjust for."""

from collections.abc import Mapping

import numpy as np
from scipy import special

from .arrays import Array, Floats
from .labels import MISSING, encode
from .tables import as_numbers

# Adjustment only sharpens a randomised comparison, so pooling the rarer categories costs precision, not validity.
MOST_LEVELS = 50
FEWEST_UNITS = 5
SKEWED = 1.0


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


def rank_scores(covariates: Mapping[str, Array]) -> dict[str, Floats]:
    """The normal scores of each skewed number, such as spend, whose bulk its raw values squeeze into a point."""
    scores: dict[str, Floats] = {}
    for name, values in covariates.items():
        numbers = np.empty(0) if is_categorical(values) else as_numbers(values, name)
        known = ~np.isnan(numbers)
        centred = numbers[known] - numbers[known].mean() if known.any() else numbers[known]
        if abs((centred**2) @ centred) * len(centred) ** 0.5 > SKEWED * (centred @ centred) ** 1.5:
            _, level, counts = np.unique(centred, return_inverse=True, return_counts=True)
            if len(counts) > 2:
                scores[f"{name} (rank)"] = score = np.zeros(len(numbers))
                score[known] = special.ndtri((np.cumsum(counts) - counts / 2) / len(centred))[level]
    return scores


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
