"""Labels of units, clusters, arms and categories: what counts as the same one, and their order.

A label is text. `7`, `7.0` and `" 7 "` are one label, `007` is another, `NA` is an ordinary one, and a blank is
missing. Whole numbers sort by value, before all other text. A set of labels that are all whole numbers is held
as 64-bit integers, which is only a saving: `as_text` gives what users see.
"""

import re
import unicodedata
from collections.abc import Sequence
from itertools import repeat
from operator import lt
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
    if array.dtype.kind == "f" and isinstance(values, (list, tuple)) and values and isinstance(values[0], int):
        array = np.array(values, dtype=object)  # whole numbers that no one integer type holds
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
    known = encode(labels)
    row = np.full(len(known.levels) + 1, MISSING, dtype=np.int32)
    row[known.codes] = np.arange(len(known.codes))
    row[MISSING] = MISSING
    return row[recode(encode(values), known.levels)]


def recode(encoded: Encoded, levels: Array) -> Ints:
    """The codes of the same values among other `levels`, as `encode` or `union` gave them; MISSING if not there."""
    if encoded.levels is levels:
        return encoded.codes
    if encoded.levels.dtype.kind == levels.dtype.kind == "i" and len(levels):
        at = np.minimum(np.searchsorted(levels, encoded.levels), len(levels) - 1)
        moved = np.where(levels[at] == encoded.levels, at, MISSING)
    else:
        moved = _look_up(encoded.levels.tolist(), levels)
    return np.append(moved, MISSING).astype(np.int32)[encoded.codes]


def union(*encoded: Encoded) -> Array:
    """The levels that occur in any of these, sorted."""
    if all(each.levels is encoded[0].levels for each in encoded):
        return encoded[0].levels
    levels = np.concatenate([each.levels for each in encoded])
    return _sorted(levels.tolist()) if levels.dtype == object else _encode_integers(levels).levels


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
    if _sorted_words(values):
        return Encoded(np.arange(len(values), dtype=np.int32), np.array(values, dtype=object))
    distinct = dict.fromkeys(values)
    labels = list(map(_canonical, distinct))
    levels = _sorted(labels)
    codes = _look_up(labels, levels)
    if len(distinct) < len(values):
        code_of = dict(zip(distinct, codes.tolist(), strict=True))
        codes = np.fromiter(map(code_of.__getitem__, values), dtype=np.int32, count=len(values))
    return Encoded(codes, levels)


def _sorted_words(values: list[Any]) -> bool:
    """Whether the values are their own levels already, as the distinct ids that a database gives usually are."""
    if set(map(type, values)) != {str} or not all(map(lt, values, values[1:])):
        return False
    return list(map(_canonical, values)) == values


def _sorted(labels: Sequence[int | str | None]) -> Array:
    distinct = dict.fromkeys(labels)  # unlike a set it keeps their order, and sorting what is in order is quick
    numbers = sorted(label for label in distinct if isinstance(label, int))
    texts = sorted(label for label in distinct if isinstance(label, str))
    return np.array([*numbers, *texts], dtype=object if texts else np.int64)


def _look_up(labels: Sequence[int | str | None], levels: Array) -> Ints:
    code = dict(zip(levels.tolist(), range(len(levels)), strict=True))
    return np.fromiter(map(code.get, labels, repeat(MISSING)), dtype=np.int32, count=len(labels))


def _canonical(value: Any) -> int | str | None:
    if type(value) is str and value.isascii() and value.isidentifier():  # the usual case, which nothing below changes
        return value
    if is_missing(value):
        return None
    if isinstance(value, (float, np.floating)):
        _refuse_rounded(value)
        value = int(value) if value == int(value) else value
    text = unicodedata.normalize("NFC", str(value).strip())  # an accent may be stored apart from its letter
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
