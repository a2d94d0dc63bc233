"""Opening DuckDB, and keeping users' text as text in SQL."""

import glob
import tempfile
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

import duckdb

Connection = duckdb.DuckDBPyConnection


@contextmanager
def connect(database: Path | str = ":memory:", *, read_only: bool = False, **settings: str) -> Iterator[Connection]:
    """A connection that downloads nothing, prints nothing and spills into a private temporary folder.

    Use it in a `with` statement. `settings` are further DuckDB options, such as `storage_compatibility_version`.
    """
    with tempfile.TemporaryDirectory(prefix="netexp-") as scratch:
        config = {"autoinstall_known_extensions": "false", "temp_directory": scratch, **settings}
        # A file is attached, not opened: DuckDB refuses to open one twice in a process with different settings.
        with closing(duckdb.connect(config={**config})) as connection:
            connection.execute("SET enable_progress_bar = false")
            if database != ":memory:":
                mode = " (READ_ONLY)" if read_only else ""
                connection.execute(f"ATTACH {literal(Path(database).absolute())} AS experiment{mode}; USE experiment")
            yield connection


def identifier(name: str) -> str:
    """A table's or column's name, quoted."""
    return '"' + name.replace('"', '""') + '"'


def literal(text: str | Path) -> str:
    """A string constant. For the path of a file to be read, use `file_literal`."""
    return "'" + str(text).replace("'", "''") + "'"


def file_literal(path: Path) -> str:
    """The path of one file for `read_parquet` or `read_csv`, which would take `*`, `?` and `[` as a pattern."""
    return literal(glob.escape(str(path.absolute())))
