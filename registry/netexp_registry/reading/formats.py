"""Opening a file as a table. Its first bytes tell its format; its name is never trusted."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

import duckdb

from ..duck import Connection, connect, file_literal
from .delimited import open_delimited
from .table import Request, Table


def open_parquet(connection: Connection, request: Request) -> Table:
    """A view, so that only the columns in use are ever read."""
    scan = f"read_parquet({file_literal(request.path)}, hive_partitioning = false)"
    names = connection.sql(f"FROM {scan}").columns
    aliases = ", ".join(f"c{i}" for i in range(len(names)))
    connection.execute(f"CREATE VIEW cells AS SELECT row_number() OVER () - 1 AS row, * FROM {scan} AS file({aliases})")
    return Table(connection, request, names, lambda row: f"row {row + 1:,}")


OPENERS: dict[bytes, Callable[[Connection, Request], Table]] = {b"PAR1": open_parquet, b"": open_delimited}


@contextmanager
def open_table(request: Request, **settings: str) -> Iterator[Table]:
    """The file's rows, in a connection of their own that lasts for the `with` block. `settings` are DuckDB's."""
    try:
        with request.path.open("rb") as file:
            start = file.read(16)
    except OSError as error:
        raise request.refusal(f"the file cannot be read ({error.strerror}). Check its path in the spec.") from None
    opener = next(opener for signature, opener in OPENERS.items() if start.startswith(signature))
    with connect(":memory:", read_only=False, **settings) as connection:
        try:
            yield opener(connection, request)
        except duckdb.Error as error:
            # A broken Parquet page raises the bare base class. Other kinds, such as a full disk, are not the file's.
            if type(error) not in (duckdb.Error, duckdb.InvalidInputException):
                raise
            cause = str(error).splitlines()[0]
            raise request.refusal(f"the file is damaged or incomplete ({cause}). Export it again.") from None
