"""Opening a file as a table. Its first bytes tell its format; its name is never trusted."""

import re
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import duckdb

from ..duck import Connection, connect
from .columnar import open_database, open_parquet
from .delimited import open_delimited
from .graphs import open_gml, open_graphml
from .json_lines import open_json_lines
from .matrix import matrix_in_table, matrix_in_text
from .stata import open_stata
from .table import Request, Table
from .text import beginning
from .workbook import sheet_as_text


@contextmanager
def open_table(request: Request, **settings: str) -> Iterator[Table]:
    """The file's rows, in a connection of their own that lasts for the `with` block. `settings` are DuckDB's.

    A graph file or a matrix gives its ties if the request's options are a `NetworkSpec`.
    """
    try:
        with request.path.open("rb") as file:
            start = file.read(16)
    except OSError as error:
        raise request.refusal(f"the file cannot be read ({error.strerror}). Check its path in the spec.") from None
    with (
        tempfile.TemporaryDirectory(prefix="netexp-") as scratch,
        connect(":memory:", read_only=False, **settings) as connection,
    ):
        try:
            yield _open(connection, request, start, Path(scratch, "copy"))
        except duckdb.Error as error:
            # A broken Parquet page raises the bare base class. Other kinds, such as a full disk, are not the file's.
            if type(error) not in (duckdb.Error, duckdb.InvalidInputException):
                raise
            raise request.damaged(error) from None


def _open(connection: Connection, request: Request, start: bytes, copy: Path) -> Table:
    if start.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0")):
        request = sheet_as_text(request, copy)
        return matrix_in_text(connection, request) or open_delimited(connection, request)
    if start.startswith(b"PAR1"):
        table = open_parquet(connection, request, request.path)
    elif start[8:12] == b"DUCK" and b"\0" in start[12:]:
        table = open_database(connection, request, copy)
    elif re.match(rb"<stata_dta>|[\x66-\x73][\x00-\x02]\x01", start):
        table = open_stata(connection, request)
    elif re.match(rb'\s*(\[\s*)?\{\s*"', text := beginning(request)):
        table = open_json_lines(connection, request, copy)
    elif re.match(rb"\s*<(\?xml|!--|!DOCTYPE|graphml)", text):
        return open_graphml(connection, request)
    elif re.search(rb"(?m)^[ \t]*graph\s*\[\s*[A-Za-z#]", text):
        return open_gml(connection, request)
    else:
        return matrix_in_text(connection, request) or open_delimited(connection, request)
    return matrix_in_table(table) or table
