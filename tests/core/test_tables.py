import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import netexp_core as ne
from netexp_core.covariates import MOST_LEVELS, numeric_columns
from netexp_core.tables import as_numbers, unit_columns

NETWORK = ne.Network.without_ties([1, 2, 10])


@pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame, pa.table, dict])
def test_a_table_is_joined_by_id_and_a_unit_without_a_row_is_missing(frame):
    columns = unit_columns(NETWORK, frame({"id": [10.0, 99.0, 1.0], "x": [5, 6, 7]}), "id")
    np.testing.assert_array_equal(as_numbers(columns["x"], "x"), [7, np.nan, 5])


@pytest.mark.parametrize(
    ("table", "id", "message"),
    [
        (pd.DataFrame({"x": [1, 2, 3]}), None, "never by row order"),
        (pd.DataFrame({"user": [1, 2, 10]}), "users", "Did you mean 'user'"),
        (pd.DataFrame({"id": [1, 1, 2]}), "id", "more than once"),
        (pd.DataFrame({"id": ["01", "02"]}), "id", "No id in column"),
        ({"x": [1, 2]}, None, "2 values, but there are 3 units"),
    ],
)
def test_a_table_that_cannot_be_lined_up_is_refused(table, id, message):
    with pytest.raises(ne.InputError, match=message):
        unit_columns(NETWORK, table, id)


@pytest.mark.parametrize("values", [np.array([1, "two"], object), np.array([1, np.inf]), np.array([1j])])
def test_what_is_not_a_finite_number_is_refused(values):
    with pytest.raises(ne.InputError, match="`y`"):
        as_numbers(values, "y")


def test_missing_covariates_get_indicators_and_constant_ones_vanish():
    columns = numeric_columns(
        {
            "age": np.array([1, 3, np.nan] * 6),
            "same": np.ones(18),
            "kind": np.array(["a"] * 7 + ["None"] * 6 + [None] * 5),
        }
    )
    assert list(columns) == ["age", "age: missing", "kind = None", "kind = (missing)"]
    assert columns["age"][:3].tolist() == [-1, 1, 0]


def test_a_category_with_very_many_levels_keeps_only_the_commonest():
    assert len(numeric_columns({"town": (np.arange(6000) % 1000).astype(str)})) == MOST_LEVELS - 1
