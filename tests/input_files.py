"""Small files and specs for the tests of the readers."""

import duckdb

from netexp_registry.outcomes import stage_outcomes
from netexp_registry.population import read_population
from netexp_registry.spec import Spec


def write(folder, content, name="data.csv"):
    path = folder / name
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    return path


def write_parquet(folder, query, name="data.parquet"):
    duckdb.sql(query).write_parquet(str(folder / name))
    return folder / name


def read_edges(path, units=None, **network):
    return read_population(Spec(name="x", network={"edges": path, **network}, units=units, design={"spillover": 1}))


def read_units(path, design=None, **units):
    return read_population(Spec(name="x", units={"table": path, "id": "id", **units}, design=design or {}))


def ties(network):
    """Each tie's weight, by its ends' ids; an undirected tie is listed once."""
    matrix = network.adjacency.tocoo()
    cells = zip(matrix.row, matrix.col, matrix.data, strict=True)
    return {(network.ids[i], network.ids[j]): float(w) for i, j, w in cells if network.directed or i < j}


def outcome_spec(table, columns=("spend",), **outcomes):
    return Spec(
        name="x",
        units={"table": "units.csv", "id": "id"},
        outcomes={"table": table, "id": "id", **outcomes},
        metrics={f"metric {i}": {"column": column} for i, column in enumerate(columns)},
    )


def stage(path, columns=("spend",), **outcomes):
    """The staged rows, and the file's account."""
    destination = path.with_name("staged.parquet")
    account = stage_outcomes(outcome_spec(path, columns, **outcomes), path, destination)
    return duckdb.read_parquet(str(destination)).fetchall(), account


def adds_up(account):
    return account.rows == account.used + account.merged + sum(account.left_out.values())
