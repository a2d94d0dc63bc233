from datetime import datetime

import numpy as np
import pytest

from input_files import read_units, stage, write, write_parquet
from netexp_core import InputError
from netexp_registry.reading import text
from netexp_registry.reading.formats import open_table
from netexp_registry.reading.table import Request
from netexp_registry.reading.times import time_expression
from netexp_registry.spec import FileSection


def read(path, timezone="Europe/Paris", **options):
    with open_table(Request(path, path, FileSection(**options), ["t"])) as table:
        return table.fetch(time_expression(table, table.column("t"), timezone)).tolist()


def column(folder, *values):
    return write(folder, "n\tt\n" + "".join(f"1\t{value}\n" for value in values))


SPELLINGS = [
    "2025-03-31 14:05:00",
    "2025-03-31T12:05:00.000Z",
    "2025-03-31T07:35:00-04:30",
    "1743422700",
    "1743422700000",
    "1743422700000000000",
    "20250331140500",
    "45747,586805556",
    "2025-03-31 12:05:00 UTC",
    "2025/3/31 14:05",
    "31.03.2025 14:05",
    "31 March 2025, 2:05 p.m.",
    "Monday, March 31st, 2025 at 2:05 PM",
    "Mon, 31 Mar 2025 15:05:00 +0300",
    "31-Mar-25 14:05",
]


@pytest.mark.parametrize("values", [SPELLINGS, *([value] for value in SPELLINGS[:4]), ["3/31/25 2:05 PM"]])
def test_every_spelling_of_one_moment(tmp_path, values):
    assert read(column(tmp_path, *values, "")) == [datetime(2025, 3, 31, 12, 5)] * len(values) + [None]


@pytest.mark.parametrize(
    "value",
    ["DATE '2025-01-31'", "TIMESTAMP_NS '2025-01-31'", "TIMESTAMPTZ '2025-01-30 23:00Z'", "1738278000000", "20250131"],
)
def test_parquet_types(tmp_path, value):
    assert read(write_parquet(tmp_path, f"SELECT {value} AS t")) == [datetime(2025, 1, 30, 23)]


def test_the_order_of_day_and_month_is_shown_or_stated_but_never_guessed(tmp_path):
    assert read(column(tmp_path, "01/02/2025", "13/02/2025"), "UTC")[0] == datetime(2025, 2, 1)
    path = column(tmp_path, "01/01/2025", "01/02/2025 12:30 AM")
    with pytest.raises(InputError, match=r"line 3.*more than one date.*date_order"):
        read(path)
    assert read(path, "UTC", date_order="mdy")[1] == datetime(2025, 1, 2, 0, 30)
    with pytest.raises(InputError, match="more than one date"):
        read(column(tmp_path, "13/02/2025", "02/13/2025", "01/02/2025"))


@pytest.mark.parametrize("value", ["2025-02-30", "soon", "17", "1.74E+12", "2025-03-01 25:00", "2025-03-01 10:00 EST"])
def test_what_is_not_a_time_is_refused(tmp_path, value):
    with pytest.raises(InputError, match=r"line 3.*not a date or a time"):
        read(column(tmp_path, "2025-01-01", value))


def test_a_covariate_of_dates_is_a_number_of_days(tmp_path):
    path = write(tmp_path, "id,joined,version\n1,2 Jan 1970,1.2.10\n2,,beta\n3,1970-01-11,alpha\n")
    covariates = read_units(path, covariates=["joined", "version"]).covariates
    np.testing.assert_array_equal(covariates["joined"], [1, np.nan, 10])
    assert covariates["version"].tolist() == ["1.2.10", "beta", "alpha"]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16", "cp1252"])
def test_text_reads_the_same_in_blocks(tmp_path, monkeypatch, encoding):
    rows = [f'{"é" * (i > 20)}u{i},{i},"a\r\n# b"\r\n' + "# note\r\n\r\n" * (i % 7 == 6) for i in range(40)]
    path = write(tmp_path, ("id,spend,text\r\n" + "".join(rows)).encode(encoding))
    whole = stage(path)
    monkeypatch.setattr(text, "BLOCK", 100)
    assert stage(path) == whole
    assert ("éu39", 39) in whole[0]
