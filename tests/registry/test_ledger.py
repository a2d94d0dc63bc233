from pathlib import Path

import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
from alembic.script import ScriptDirectory

from netexp_core.errors import InputError
from netexp_registry.ledger.database import MIGRATIONS, transaction
from netexp_registry.ledger.runs import list_runs, recording
from netexp_registry.ledger.tables import REVISION, metadata, runs


def record(home):
    return recording(home, "trial", command="run", trigger="schedule", spec_path=Path("spec.toml"), spec={})


def test_the_migrations_build_the_declared_tables(tmp_path):
    assert ScriptDirectory(MIGRATIONS).get_current_head() == REVISION
    with transaction(tmp_path) as ledger:
        assert compare_metadata(MigrationContext.configure(ledger), metadata) == []
        assert ledger.exec_driver_sql("PRAGMA journal_mode").scalar() == "wal"


def test_a_ledger_from_a_later_version_is_refused(tmp_path):
    with transaction(tmp_path) as ledger:
        ledger.exec_driver_sql("UPDATE alembic_version SET version_num = '9999'")
    with pytest.raises(InputError, match="later version"):
        list_runs(tmp_path)


def test_a_failed_transaction_keeps_nothing(tmp_path):
    def delete_then_fail():
        with transaction(tmp_path) as ledger:
            ledger.execute(runs.delete())
            raise KeyError

    with record(tmp_path), pytest.raises(KeyError):
        delete_then_fail()
    assert len(list_runs(tmp_path)) == 1


def test_a_run_is_running_until_it_completes(tmp_path):
    with record(tmp_path) as first, record(tmp_path) as second:
        assert [(run["run_id"], run["status"]) for run in list_runs(tmp_path)] == [
            (second, "running"),
            (first, "running"),
        ]
    assert {(run["status"], run["trigger"]) for run in list_runs(tmp_path)} == {("completed", "schedule")}


@pytest.mark.parametrize(
    ("error", "status", "message"),
    [
        (InputError("Bad file."), "failed", "Bad file."),
        (MemoryError("too big"), "failed", "MemoryError('too big')"),
        (KeyboardInterrupt(), "crashed", "KeyboardInterrupt()"),
    ],
)
def test_how_a_run_ended_is_on_record(tmp_path, error, status, message):
    with pytest.raises(type(error)), record(tmp_path):
        raise error
    (run,) = list_runs(tmp_path)
    assert (run["status"], run["error"]) == (status, message)
