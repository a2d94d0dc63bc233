"""JSON Lines: one object a row, with a column for each key that any of them has."""

from pathlib import Path

from ..duck import Connection, file_literal
from .table import Request, Table
from .text import text_blocks

MOST_KEYS = 10_000


def open_json_lines(connection: Connection, request: Request, copy: Path) -> Table:
    """Every value is read as text, so that no type is guessed from the first rows."""
    with copy.open("w", encoding="utf-8", newline="") as file:
        file.writelines(text_blocks(request))
    objects = f"read_json_objects({file_literal(copy)}, format = 'auto', hive_partitioning = false)"
    connection.execute(f"CREATE TABLE records AS SELECT json FROM {objects}")
    if stray := connection.execute("SELECT rowid FROM records WHERE json_type(json) <> 'OBJECT' LIMIT 1").fetchall():
        raise request.refusal(f"{_record(stray[0][0])} is not an object. Write each row as one, in braces.")
    keys = connection.execute(f"""
        SELECT key FROM (
            SELECT first, unnest(keys) AS key, generate_subscripts(keys, 1) AS position
            FROM (SELECT json_keys(json) AS keys, min(rowid) AS first FROM records GROUP BY keys)
        ) GROUP BY key ORDER BY min((first, position)) LIMIT {MOST_KEYS + 1}
    """).fetchall()
    if len(keys) > MOST_KEYS:
        raise request.refusal(f"the records have more than {MOST_KEYS:,} keys. Write one record a row.")
    names = [key for (key,) in keys]
    if "nodes" in names and {"links", "edges"}.intersection(names):
        raise request.refusal("this is a whole graph in JSON. Write one record a tie, or save it as GraphML.")
    # DuckDB spells out a large float, which would then pass for an exact id.
    columns = ", ".join(
        rf"if(regexp_full_match(v[{i + 1}], '-?\d{{17,}}\.0'), v[{i + 1}]::DOUBLE::VARCHAR, v[{i + 1}]) AS c{i}"
        for i in range(len(names))
    )
    connection.execute(
        f"CREATE TABLE cells AS SELECT row, {columns} "
        "FROM (SELECT rowid AS row, json_extract_string(json, ?::VARCHAR[]) AS v FROM records)",
        [["/" + name.replace("~", "~0").replace("/", "~1") for name in names]],
    )
    connection.execute("DROP TABLE records")
    return Table(connection, request, names, _record)


def _record(row: int) -> str:
    return f"record {row + 1:,}"
