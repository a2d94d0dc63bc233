"""A design and its population, as a folder. docs/operations.md describes the files."""

import json
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import scipy.sparse as sp
from pydantic import BaseModel, ConfigDict

from netexp_core.arrays import Array
from netexp_core.assignment import Assignment, Design
from netexp_core.design.choice import Choice
from netexp_core.design.coins import Balance, Coins
from netexp_core.design.plan import Plan
from netexp_core.errors import InputError
from netexp_core.network import Network, RowCounts

from ..duck import Connection, connect, literal
from ..population import Population
from ..reading.account import FileAccount
from .basis import Basis
from .columns import read_columns, write_columns

FORMAT = 1
MANIFEST, UNITS, ASSIGNMENT = "design.json", "units.parquet", "assignment.parquet"


class Manifest(BaseModel):
    """All but the arrays. A field added later, here or to the plan or the choice, needs a default."""

    model_config = ConfigDict(ser_json_inf_nan="strings")

    format: int = FORMAT
    basis: Basis
    arms: tuple[str, ...]
    plan: Plan
    choice: Choice | None
    scheme: str
    saturations: tuple[float, ...]
    balance_limit: float | None
    whole_ids: bool
    directed: bool
    layers: list[str]
    row_counts: dict[str, int]
    covariates: list[str]
    columns: list[str]
    accounts: tuple[FileAccount, ...]


@dataclass(frozen=True)
class StoredDesign:
    design: Design
    population: Population


def save_design(folder: Path, design: Design, population: Population, basis: Basis) -> None:
    network, coins = design.network, design.coins
    folder.mkdir()
    # Columns go by position, as users' names may clash with ours, or with each other in all but letter case.
    units = {"unit_id": _ids(network), "coin": coins.of_unit}
    units |= {} if coins.opposite is None else {"opposite": coins.opposite}
    features = {f"feature_{i}": column for i, column in enumerate(coins.balance.features.T if coins.balance else ())}
    units |= {f"covariate_{i}": values for i, values in enumerate(population.covariates.values())}
    units |= {f"column_{i}": values for i, values in enumerate(population.columns.values())}
    with connect() as duck:
        write_columns(duck, folder / UNITS, units, as_text=("unit_id",))
        write_columns(duck, folder / "coins.parquet", {"block": coins.block, **features})
        write_columns(duck, folder / "blocks.parquet", {f"share_{i}": share for i, share in enumerate(coins.shares.T)})
        _write_ties(duck, folder / "ties.parquet", network.adjacency)
        for i, layer in enumerate(network.layers.values()):
            _write_ties(duck, folder / f"layer_{i}.parquet", layer)
    manifest = Manifest(
        basis=basis,
        arms=design.arms,
        plan=design.plan,
        choice=design.choice,
        scheme=design.scheme,
        saturations=design.saturations,
        balance_limit=coins.balance.limit if coins.balance else None,
        whole_ids=network.labels.dtype.kind == "i",
        directed=network.directed,
        layers=list(network.layers),
        row_counts=network.row_counts._asdict(),
        covariates=list(population.covariates),
        columns=list(population.columns),
        accounts=population.accounts,
    )
    (folder / MANIFEST).write_text(manifest.model_dump_json(indent=2), encoding="utf-8")


def read_manifest(folder: Path) -> Manifest:
    content = json.loads((folder / MANIFEST).read_text(encoding="utf-8"))
    if content["format"] > FORMAT:
        raise InputError(f"{folder} was written by a later version of netexp. Upgrade netexp to open it.")
    return Manifest.model_validate(content)


def load_design(folder: Path) -> StoredDesign:
    manifest = read_manifest(folder)
    selection = "* REPLACE (unit_id::BIGINT AS unit_id)" if manifest.whole_ids else "*"
    with connect() as duck:
        units = read_columns(duck, folder / UNITS, selection)
        size = len(units["unit_id"])
        layers = {name: _read_ties(duck, folder / f"layer_{i}.parquet", size) for i, name in enumerate(manifest.layers)}
        ties = _read_ties(duck, folder / "ties.parquet", size)
        network = Network(units["unit_id"], ties, manifest.directed, layers, RowCounts(**manifest.row_counts))
        shares = np.column_stack(list(read_columns(duck, folder / "blocks.parquet").values()))
        block, *features = read_columns(duck, folder / "coins.parquet").values()
    limit = manifest.balance_limit
    balance = None if limit is None else Balance(np.array(features).reshape(-1, len(block)).T, limit)
    coins = Coins(units["coin"], block, shares, units.get("opposite"), balance)
    population = Population(
        network=network,
        covariates={name: units[f"covariate_{i}"] for i, name in enumerate(manifest.covariates)},
        columns={name: units[f"column_{i}"] for i, name in enumerate(manifest.columns)},
        accounts=manifest.accounts,
    )
    described = {name: getattr(manifest, name) for name in ("arms", "plan", "choice", "scheme", "saturations")}
    return StoredDesign(Design(network, coins, covariates=population.covariates, **described), population)


def save_draw(folder: Path, assignment: Assignment, population: Population) -> None:
    """Store the assignment as users see it, under their own names for the clusters where they gave any."""
    design = assignment.design
    named = design.method == "cluster" and "clusters" in population.columns
    columns = {
        "unit_id": _ids(design.network),
        "cluster": population.columns["clusters"] if named else design.clusters,
        "arm": assignment.arm,
        "probability": assignment.probability,
    }
    if design.saturations:
        columns["saturation"] = np.array(design.saturations)[assignment.landed[design.clusters]]
    with connect() as duck:
        write_columns(duck, folder / ASSIGNMENT, columns, as_text=("unit_id",))


def load_draw(folder: Path, design: Design) -> Assignment:
    arms = ", ".join(map(literal, design.arms))
    with connect() as duck:
        selection = f"list_position([{arms}], arm) - 1 AS code{', saturation' * bool(design.saturations)}"
        drawn = read_columns(duck, folder / ASSIGNMENT, selection)
    coins, codes = design.coins, drawn["code"].astype(np.int16)
    landed = np.empty(coins.count, dtype=np.int16)
    if design.saturations:
        landed[coins.of_unit] = np.searchsorted(design.saturations, drawn["saturation"])
        return Assignment(design, landed, codes)
    landed[coins.of_unit] = codes if coins.opposite is None else codes ^ coins.opposite
    return Assignment(design, landed)


def _ids(network: Network) -> Array:
    return network.labels if network.labels.dtype.kind == "i" else network.ids


def _write_ties(duck: Connection, path: Path, adjacency: sp.csr_array) -> None:
    rows = np.repeat(np.arange(adjacency.shape[0], dtype=np.int32), np.diff(adjacency.indptr))
    weights = {} if adjacency.dtype == bool else {"weight": adjacency.data}
    write_columns(duck, path, {"unit": rows, "neighbour": adjacency.indices, **weights})


def _read_ties(duck: Connection, path: Path, units: int) -> sp.csr_array:
    ties = read_columns(duck, path)
    rows, neighbours = ties["unit"], ties["neighbour"]
    starts = np.searchsorted(rows, np.arange(units + 1, dtype=rows.dtype)).astype(neighbours.dtype)
    return sp.csr_array((ties.get("weight", np.ones(len(rows), dtype=bool)), neighbours, starts), shape=(units, units))
