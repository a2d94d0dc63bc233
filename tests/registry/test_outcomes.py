import subprocess
import sys

import duckdb
import pytest

from input_files import outcome_spec, stage, write
from netexp_core import InputError
from netexp_registry.outcomes import outcome_files, stage_outcomes


def test_the_staged_file_has_text_ids_and_the_specs_spelling_of_each_column(tmp_path):
    path = write(tmp_path, "Id,Total Spend,visits\n2,,3\n1.0,5,NA\n")
    stage_outcomes(outcome_spec(path, ["total_spend", "Visits", "total_spend"]), path, tmp_path / "out")
    staged = duckdb.read_parquet(str(tmp_path / "out"))
    assert staged.columns == ["unit_id", "total_spend", "Visits"]
    assert list(map(str, staged.types)) == ["VARCHAR", "DOUBLE", "DOUBLE"]
    assert staged.fetchall() == [("1", 5, None), ("2", None, 3)]


def test_identical_rows_merge_and_rows_without_an_id_are_counted(tmp_path):
    rows, account = stage(write(tmp_path, "id,spend\n7,5\n8,\n7.0,5.0\n8,NA\n,3\n"))
    assert rows == [("7", 5), ("8", None)]
    assert (account.role, account.rows, account.used, account.merged) == ("outcomes", 5, 2, 2)
    assert account.left_out == {"blank id": 1}


@pytest.mark.parametrize(("again", "column"), [("7,6,Mon", "spend"), ("7,,Mon", "spend"), ("7,5,Tue", "day")])
def test_a_unit_with_two_different_rows_is_refused(tmp_path, again, column):
    with pytest.raises(InputError, match=f"line 4.*'7', a duplicate of line 2 with another value of '{column}'"):
        stage(write(tmp_path, f"id,spend,day\n7,5,Mon\n8,1,Mon\n{again}\n"))


def test_a_header_alone_has_no_outcomes(tmp_path):
    rows, account = stage(write(tmp_path, "id,spend\n"))
    assert (rows, account.rows) == ([], 0)


def test_a_copy_goes_by_the_name_of_its_original(tmp_path):
    spec, shown = outcome_spec("week1.csv"), tmp_path / "week1.csv"
    assert stage_outcomes(spec, write(tmp_path, "id,spend\n1,2\n"), tmp_path / "out", shown=shown).path == str(shown)
    with pytest.raises(InputError, match=r"week1\.csv, line 2"):
        stage_outcomes(spec, write(tmp_path, "id,spend\n1,x\n"), tmp_path / "out", shown=shown)


def test_outcome_files(tmp_path):
    folder = tmp_path / "trial [2]"
    (folder / "old.csv").mkdir(parents=True)
    b, a, bracketed, *_ = (write(folder, "", name) for name in ("b.csv", "a.csv", "[ab].txt", "._a.csv", "~$a.csv"))
    assert outcome_files(outcome_spec(folder / "*.csv")) == [a, b]
    assert outcome_files(outcome_spec(tmp_path / "**" / "a.csv")) == [a]
    assert outcome_files(outcome_spec(bracketed)) == [bracketed]
    assert outcome_files(outcome_spec(folder / "later" / "*.csv")) == []
    with pytest.raises(InputError, match="this is a folder"):
        outcome_files(outcome_spec(folder))


def test_staging_needs_no_data_frame_library(tmp_path):
    script = """
import sys
sys.modules["pandas"] = sys.modules["pyarrow"] = None
from pathlib import Path
from netexp_registry.outcomes import stage_outcomes
from netexp_registry.spec import Spec
files = {"table": "data.csv", "id": "id"}
spec = Spec(name="x", units=files, outcomes=files, metrics={"spend": {"column": "spend"}})
stage_outcomes(spec, Path("data.csv"), Path("out"))
"""
    write(tmp_path, "id,spend\nann,1\n7,\n")
    subprocess.run([sys.executable, "-c", script], cwd=tmp_path, check=True)
    assert duckdb.read_parquet(str(tmp_path / "out")).fetchall() == [("7", None), ("ann", 1)]
