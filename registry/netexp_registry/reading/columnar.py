"""Parquet files, and tables in DuckDB files."""

from pathlib import Path

import duckdb

from ..duck import Connection, connect, file_literal, identifier, literal
from .table import Request, Table, numbered_row


def open_parquet(connection: Connection, request: Request, path: Path) -> Table:
    """A view, so that only the columns in use are ever read."""
    scan = f"read_parquet({file_literal(path)}, hive_partitioning = false)"
    names = connection.sql(f"FROM {scan}").columns
    aliases = ", ".join(f"c{i}" for i in range(len(names)))
    connection.execute(f"CREATE VIEW cells AS SELECT row_number() OVER () - 1 AS row, * FROM {scan} AS file({aliases})")
    return Table(connection, request, names, numbered_row)


def open_database(connection: Connection, request: Request, copy: Path) -> Table:
    """A database can hold queries, so its table is copied out by a connection that can reach no other file."""
    path = request.path.resolve()
    if Path(f"{path}.wal").exists():  # the file's hash would not show such changes
        raise request.refusal("some changes are still in its .wal file. Run CHECKPOINT in it, and close it.")
    allowed = ", ".join(literal(f"{path}{suffix}") for suffix in ("", ".wal"))
    with connect(autoload_known_extensions="false") as sealed:
        sealed.execute(f"""
            SET allowed_paths = [{allowed}]; SET allowed_directories = [{literal(copy.parent)}];
            SET enable_external_access = false; SET lock_configuration = true
        """)
        try:
            sealed.execute(f"ATTACH {literal(path)} AS given (TYPE duckdb, READ_ONLY)")
        except duckdb.Error as error:
            cause = str(error).partition("\n")[0]
            raise request.refusal(f"it cannot be opened ({cause}). Close it elsewhere, or export it again.") from None
        source = _chosen_table(sealed, request)
        rows = sealed.sql(f"FROM {source}")
        # Parquet would round the widest integers.
        columns = (
            f"{name}::VARCHAR AS {name}" if kind.id.endswith("hugeint") else name
            for name, kind in zip(map(identifier, rows.columns), rows.types, strict=True)
        )
        sealed.execute(f"COPY (SELECT {', '.join(columns)} FROM {source}) TO {literal(copy)} (FORMAT parquet)")
    return open_parquet(connection, request, copy)


def _chosen_table(sealed: Connection, request: Request) -> str:
    def listed(kind: str) -> dict[str, str]:
        query = f"SELECT schema_name, {kind}_name FROM duckdb_{kind}s() WHERE database_name = 'given' ORDER BY ALL"
        return {
            f"{schema}.{name}".removeprefix("main."): f"given.{identifier(schema)}.{identifier(name)}"
            for schema, name in sealed.execute(query).fetchall()
        }

    tables, views, wanted = listed("table"), listed("view"), request.options.table_name or ""
    if wanted in views or (views and not tables):
        raise request.refusal("netexp runs no views. Store the rows with CREATE TABLE, and name that in `table_name`.")
    return tables.get(wanted.removeprefix("main.")) or tables[request.part("table_name", list(tables))]
