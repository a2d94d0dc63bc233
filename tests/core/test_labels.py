import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from netexp_core import InputError
from netexp_core.labels import MISSING, as_text, encode, positions, recode, union

LABELS = st.lists(st.one_of(st.integers(-3, 12), st.sampled_from(["7", "007", "7.0", " a", "a", "NA", "", None])))


def decoded(codes, levels):
    return [None if code == MISSING else str(levels[code]) for code in codes]


def test_what_counts_as_one_label():
    codes, levels = encode([7, 7.0, " 7 ", "7.00", "007", "NA", "é", "e\u0301", 10, "7.5"])
    assert list(as_text(levels)) == ["7", "10", "007", "7.5", "NA", "é"]
    assert list(codes) == [0, 0, 0, 0, 2, 4, 5, 5, 1, 3]


def test_blanks_are_missing():
    assert list(encode([None, float("nan"), pd.NA, pd.NaT, " ", "null"]).codes) == [MISSING] * 5 + [0]
    assert list(encode(np.array([np.nan, 3.0])).codes) == [MISSING, 0]


@pytest.mark.parametrize(
    "values",
    [
        np.array([127, -128, 0], dtype=np.int8),
        np.array([2**63 - 1, -(2**63), 2**63 - 2]),
        np.array([2**64 - 1, 2**64 - 2, 1], dtype=np.uint64),
        [10**30, 10**30 + 1, "x"],
        [2**63 + 1, -1, 2**63],
    ],
)
def test_whole_numbers_of_any_size_stay_exact(values):
    assert decoded(*encode(values)) == [str(value) for value in values]


@pytest.mark.parametrize("values", [np.array([2.0**53]), np.array([2**24], dtype=np.float32), [1e17, "a"], [np.inf]])
def test_floats_that_may_have_been_rounded_are_refused(values):
    with pytest.raises(InputError, match="too large to be exact"):
        encode(values)


def test_positions_follow_the_order_of_the_labels():
    assert list(positions(["b", 7.0, "007", None, "c"], np.array(["b", "007", "7"]))) == [0, 2, 1, MISSING, MISSING]
    assert list(positions([5, 9, 100, -1], np.array([9, 5]))) == [1, 0, MISSING, MISSING]
    assert list(positions([1], np.array([], dtype=int))) == [MISSING]


@settings(derandomize=True, database=None, deadline=None)
@given(LABELS, LABELS)
def test_encoding_in_parts_equals_encoding_at_once(first, second):
    parts, whole = (encode(first), encode(second)), encode(first + second)
    levels = union(*parts)
    assert levels.tolist() == whole.levels.tolist() == encode((first + second)[::-1]).levels.tolist()
    assert [code for part in parts for code in recode(part, levels)] == list(whole.codes)
