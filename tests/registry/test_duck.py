from pathlib import Path

import duckdb
import pytest

from netexp_registry.duck import connect, identifier, literal


def test_a_connection_installs_nothing_and_spills_outside_the_users_folder(tmp_path):
    with connect(tmp_path / "x.duckdb") as connection:
        settings = dict(connection.sql("SELECT name, value FROM duckdb_settings()").fetchall())
    assert settings["autoinstall_known_extensions"] == settings["enable_progress_bar"] == "false"
    assert not Path(settings["temp_directory"]).is_relative_to(tmp_path)
    assert not Path(settings["temp_directory"]).exists()


def test_names_and_values_stay_text(tmp_path):
    text, path = """a'); "b" --\\""", tmp_path / "it's.duckdb"
    with connect(path) as connection:
        connection.execute(f"CREATE TABLE t AS SELECT {literal(text)} AS {identifier(text)}")
    with connect(path, read_only=True) as connection:
        assert (connection.table("t").columns, connection.table("t").fetchall()) == ([text], [(text,)])
        with pytest.raises(duckdb.Error, match="read-only"):
            connection.execute("DROP TABLE t")
