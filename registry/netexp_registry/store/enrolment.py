"""The arrays of enrolment: the coins' waves, and each batch of arrivals. docs/enrolment.md describes the files."""

from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import scipy.sparse as sp

from netexp_core.arrays import Array, Ints
from netexp_core.design.arrivals import appended, extended, newcomers_ties, with_units
from netexp_core.design.enrolment import Enrolment
from netexp_core.labels import encode

from ..duck import Connection, connect
from ..population import Population
from .columns import read_columns, write_columns
from .designs import ASSIGNMENT, UNITS, StoredDesign, load_draw
from .roster import WAVES, Roster


@dataclass(frozen=True)
class Stage:
    """An experiment after some of its rounds. The population lists the locked units, and then each batch."""

    enrolment: Enrolment
    population: Population
    roster: Roster

    @property
    def arrived(self) -> Ints:
        """The round in which each unit arrived."""
        later = [each.arrivals for each in self.roster.rounds]
        return np.repeat(np.arange(len(later) + 1), [self.population.network.units - sum(later), *later])


def save_waves(folder: Path, enrolment: Enrolment, first_coin: int = 0) -> None:
    coins = enrolment.design.coins
    columns = {"coin": np.arange(coins.count), "block": coins.block, "wave": enrolment.wave, "landed": enrolment.landed}
    with connect() as duck:
        write_columns(duck, folder / WAVES, {name: values[first_coin:] for name, values in columns.items()})


def save_arrivals(folder: Path, before: Enrolment, after: Enrolment, population: Population) -> None:
    """Store what `after` adds to `before`. `population` lines up with `after`."""
    design, network, first = after.design, after.design.network, before.design.network.units
    ids, coin, arm = network.ids[first:], design.clusters[first:], after.landed[design.clusters[first:]]
    units = {"unit_id": ids, "coin": coin}
    units |= {f"covariate_{i}": values[first:] for i, values in enumerate(population.covariates.values())}
    units |= {f"column_{i}": values[first:] for i, values in enumerate(population.columns.values())}
    named = design.method == "cluster" and "clusters" in population.columns
    drawn = {
        "unit_id": ids,
        "cluster": population.columns["clusters"][first:] if named else coin,
        "arm": np.array(design.arms, dtype=object)[arm],
        "probability": design.coins.shares[design.coins.block[coin], arm],
    }
    save_waves(folder, after, before.design.coins.count)
    with connect() as duck:
        write_columns(duck, folder / UNITS, units)
        write_columns(duck, folder / ASSIGNMENT, drawn)
        for name, matrix in zip(
            _tie_files(len(network.layers)), [network.adjacency, *network.layers.values()], strict=True
        ):
            ties = newcomers_ties(matrix, np.arange(network.units), first, network.units)
            weights = {} if ties.dtype == bool else {"weight": ties.data}
            write_columns(duck, folder / name, {"unit": ties.row, "neighbour": ties.col, **weights})


def load_stage(roster: Roster, stored: StoredDesign) -> Stage:
    """The experiment after the roster's rounds, from what was stored. Nothing is drawn or placed again."""
    settings, population = roster.settings, stored.population
    enrolment = Enrolment.of(load_draw(roster.experiment.lock, stored.design))
    enrolment = replace(enrolment, ramp=settings.ramp, holdout=settings.holdout, reached=roster.steps[-1])
    batches = {number: folder for number, folder in roster.folders.items() if number}
    with connect() as duck:
        if settings.has_waves:
            enrolment = replace(enrolment, wave=read_columns(duck, roster.experiment.lock / WAVES)["wave"])
        if not batches:
            return Stage(enrolment, population, roster)
        units, waves = (_joined(duck, [folder / name for folder in batches.values()]) for name in (UNITS, WAVES))
        files: dict[str | None, list[Path]] = {}
        for number, folder in batches.items():
            layers = roster.rounds[number - 1].layers
            for layer, name in zip([None, *layers], _tie_files(len(layers)), strict=True):
                files.setdefault(layer, []).append(folder / name)
        size = population.network.units + len(units["coin"])
        ties = {layer: _ties(_joined(duck, paths), size) for layer, paths in files.items()}
    ids = encode(units["unit_id"])
    kinds = {layer: matrix for layer, matrix in ties.items() if layer is not None}
    network = with_units(population.network, ids.levels[ids.codes], ties[None], kinds)
    covariates = {name: units[f"covariate_{i}"] for i, name in enumerate(population.covariates)}
    columns = {name: units[f"column_{i}"] for i, name in enumerate(population.columns)}
    drawn = {name: waves[name] for name in ("block", "wave", "landed")}
    enrolment = extended(enrolment, network, units["coin"], covariates, **drawn)
    population = Population(
        network, dict(enrolment.design.covariates), appended(population.columns, columns), population.accounts
    )
    return Stage(enrolment, population, roster)


def _tie_files(layers: int) -> list[str]:
    return ["ties.parquet", *(f"layer_{i}.parquet" for i in range(layers))]


def _joined(duck: Connection, paths: list[Path]) -> dict[str, Array]:
    parts = [read_columns(duck, path) for path in paths]
    return {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}


def _ties(columns: dict[str, Array], units: int) -> sp.coo_array:
    weights = columns.get("weight", np.ones(len(columns["unit"]), dtype=bool))
    return sp.coo_array((weights, (columns["unit"], columns["neighbour"])), shape=(units, units))
