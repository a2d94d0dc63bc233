"""Labels of units, clusters, arms and categories: what counts as the same one, and their order.

A label is text. `7`, `7.0` and `" 7 "` are one label, `007` is another, `NA` is an ordinary one, and a blank is
missing. Whole numbers sort by value, before all other text. A set of labels that are all whole numbers is held
as 64-bit integers, which is only a saving: `as_text` gives what users see.
"""

import re
from typing import Any, NamedTuple

import numpy as np

from .arrays import Array, Ints
from .errors import InputError

MISSING = -1
_WHOLE = re.compile(r"(0|-?[1-9][0-9]*)(?:\.0+)?")
_INT64 = np.iinfo(np.int64)


class Encoded(NamedTuple):
    codes: Ints  # position of each value in `levels`, or MISSING
    levels: Array  # the distinct labels, sorted


def as_array(values: Any) -> Array:
    """A one-dimensional array, without NumPy's habit of turning a mixed list into floats or text."""
    if isinstance(values, (list, tuple)) and len(set(map(type, values))) > 1:
        return np.fromiter(values, dtype=object, count=len(values))
    array = np.asarray(values)
    if array.ndim != 1:
        raise InputError(f"Expected one value a row, but got an array of shape {array.shape}.")
    return array


def as_text(labels: Array) -> Array:
    """The labels as an array of Python strings."""
    return np.fromiter(map(str, labels.tolist()), dtype=object, count=len(labels))


def is_missing(value: Any) -> bool:
    """True for None, NaN, pandas' NA and NaT, and blank text."""
    if isinstance(value, str):
        return not value.strip()
    same = value == value  # NaN gives False, and pandas' NA gives NA
    return value is None or not (same is True or same is np.True_)


def encode(values: Any) -> Encoded:
    """Number the distinct labels in sorted order."""
    array = as_array(values)
    if array.dtype.kind == "i" or (array.dtype.kind == "u" and array.max(initial=0) <= _INT64.max):
        return _encode_integers(array)
    if array.dtype.kind == "f":
        present = ~np.isnan(array)
        numbers = array[present]
        _refuse_rounded(np.abs(numbers).max(initial=0))
        if (numbers == np.rint(numbers)).all():
            whole = _encode_integers(numbers.astype(np.int64))
            codes = np.full(len(array), MISSING, dtype=np.int32)
            codes[present] = whole.codes
            return Encoded(codes, whole.levels)
    return _encode_objects(array.astype(str).tolist() if array.dtype.kind == "S" else array.tolist())


def positions(values: Any, labels: Array) -> Ints:
    """Where each value stands among the distinct `labels`; MISSING if it is blank or not among them."""
    known, sought = encode(labels), encode(values)
    if known.levels.dtype.kind == sought.levels.dtype.kind == "i" and len(known.levels):
        at = np.minimum(np.searchsorted(known.levels, sought.levels), len(known.levels) - 1)
        level = np.where(known.levels[at] == sought.levels, at, MISSING)
    else:
        index = {label: i for i, label in enumerate(known.levels.tolist())}
        level = np.array([index.get(label, MISSING) for label in sought.levels.tolist()], dtype=np.int32)
    row = np.full(len(known.levels) + 1, MISSING, dtype=np.int32)
    row[known.codes] = np.arange(len(known.codes))
    return np.append(row[level], np.int32(MISSING))[sought.codes]


def _encode_integers(array: Array) -> Encoded:
    low, high = (int(array.min()), int(array.max())) if len(array) else (0, 0)
    if high - low > 4 * len(array):
        levels, codes = np.unique(array, return_inverse=True)
        return Encoded(codes.astype(np.int32), levels.astype(np.int64))
    offsets = array.astype(np.int64, copy=False) - low if low else array
    seen = np.zeros(high - low + 1, dtype=bool)
    seen[offsets] = True
    return Encoded((np.cumsum(seen, dtype=np.int32) - 1)[offsets], np.flatnonzero(seen) + low)


def _encode_objects(values: list[Any]) -> Encoded:
    label_of = {value: _canonical(value) for value in set(values)}
    labels = set(label_of.values())
    numbers = sorted(label for label in labels if isinstance(label, int))
    texts = sorted(label for label in labels if isinstance(label, str))
    code: dict[int | str | None, int] = {label: i for i, label in enumerate([*numbers, *texts])}
    code_of = {value: code.get(label, MISSING) for value, label in label_of.items()}
    codes = np.fromiter(map(code_of.__getitem__, values), dtype=np.int32, count=len(values))
    return Encoded(codes, np.array([*numbers, *texts], dtype=object if texts else np.int64))


def _canonical(value: Any) -> int | str | None:
    if is_missing(value):
        return None
    if isinstance(value, (float, np.floating)):
        _refuse_rounded(value)
        value = int(value) if value == int(value) else value
    text = str(value).strip()
    whole = _WHOLE.fullmatch(text)
    if not whole:
        return text
    digits = whole[1]
    return int(digits) if len(digits) <= 20 and _INT64.min <= int(digits) <= _INT64.max else digits


def _refuse_rounded(value: Any) -> None:
    exact_below = 2.0 ** (np.finfo(type(value)).nmant + 1)
    if not abs(value) < exact_below:
        raise InputError(
            f"The label {value} is a floating-point number too large to be exact, so distinct labels may have "
            "been rounded together. Pass labels as integers or text."
        )
