"""The units of an experiment, their ties and their columns, read from the files that a spec names."""

from dataclasses import dataclass

import numpy as np

from netexp_core.arrays import Array, Ints
from netexp_core.errors import listing
from netexp_core.labels import MISSING, Encoded, as_text, encode, recode, union
from netexp_core.network import Network

from .reading.account import FileAccount
from .reading.formats import open_table
from .reading.labels import read_groups, read_id_columns, read_ids
from .reading.numbers import read_numbers
from .reading.table import BLANK, Graph, Request, Table, trimmed
from .reading.times import holds_times, time_expression
from .spec import NetworkSpec, Spec, UnitsSpec, column_key

_USUAL_ENDS = (("source", "target"), ("src", "dst"), ("from", "to"))


@dataclass(frozen=True, eq=False)
class Population:
    """Every array is in the order of `network.ids`, which is sorted.

    A covariate is floats with NaN for missing, or strings with None. `columns` holds those of "clusters",
    "assigned", "blocks" (strings), "together" (strings with None) and "probability" (floats) that the spec names.
    """

    network: Network
    covariates: dict[str, Array]
    columns: dict[str, Array]
    accounts: tuple[FileAccount, ...]


def read_population(spec: Spec) -> Population:
    """Read the units table and the edge list. The order of their rows makes no difference."""
    units = _read_units(spec.units, spec.design.columns) if spec.units else None
    if not spec.network:
        assert units  # a spec has one or the other
        return units
    network, account = _read_network(spec.network, units.network.labels if units else None)
    if not units:
        return Population(network, {}, {}, (account,))
    return Population(network, units.covariates, units.columns, (*units.accounts, account))


def _read_units(section: UnitsSpec, design: dict[str, str]) -> Population:
    request = Request(section.table, section.table, section, [section.id, *section.covariates, *design.values()])
    with open_table(request) as table:
        at = {name: table.column(name) for name in request.wanted}
        labels, rows, blank = _unit_rows(table, at[section.id])
        undecided = {at[name] for name in section.covariates if name not in section.categorical}
        chances = {at[design["probability"]]} if "probability" in design else set()
        dates = {column for column in undecided - chances if holds_times(table, column)}
        numbers = read_numbers(table, sorted((undecided | chances) - dates), or_categories=undecided - chances)
        for dated in dates:  # as days since 1970
            numbers[dated] = np.ma.filled(table.fetch(f"epoch({time_expression(table, dated)}) / 86400"), np.nan)

        covariates = {
            name: numbers[at[name]][rows]
            if at[name] in numbers and name not in section.categorical
            else _strings(read_groups(table, at[name]), rows)
            for name in section.covariates
        }
        columns = {
            key: numbers[at[name]][rows] if key == "probability" else _strings(read_groups(table, at[name]), rows)
            for key, name in design.items()
        }
        for key, column in columns.items():
            if key == "together":
                continue  # a blank is a unit in no group
            if key == "probability":
                bad, remedy = ~((column > 0) & (column < 1)), "a number above 0 and below 1"
            else:
                bad, remedy = ~column.astype(bool), "a value"
            if bad.any():
                raise table.refusal(rows[bad].min(), at[design[key]], f". `design.{key}` needs {remedy} for each unit.")
        account = table.account("units", len(rows), 0, {BLANK: blank})
    return Population(Network.without_ties(labels), covariates, columns, (account,))


def _strings(labels: Encoded, rows: Ints) -> Array:
    return np.append(as_text(labels.levels), np.array([None]))[labels.codes[rows]]


def _unit_rows(table: Table, column: int) -> tuple[Array, Ints, int]:
    """The sorted ids, the row of each, and how many rows are blank."""
    codes, labels = read_ids(table, column)
    rows = np.flatnonzero(codes != MISSING)
    if len(rows) < len(codes):
        filled = table.fetch(" OR ".join(f"{trimmed(i)} <> ''" for i in table.named))
        if (nameless := filled & (codes == MISSING)).any():
            raise table.refusal(int(nameless.argmax()), column, ". Give every unit an id, or remove the row.")
    if not len(rows):
        raise table.request.refusal("the table has no rows. Give it one row a unit.")
    rows = rows[np.argsort(codes[rows], kind="stable")]
    if len(repeats := np.flatnonzero(np.diff(codes[rows]) == 0)):
        first, again = rows[repeats[0]], rows[repeats[0] + 1]
        count = f", and {len(repeats) - 1:,} more rows repeat an id" if len(repeats) > 1 else ""
        raise table.refusal(again, column, f", a duplicate of {table.place(first)}{count}. Keep one row a unit.")
    return labels, rows, len(codes) - len(rows)


def _read_network(section: NetworkSpec, units: Array | None) -> tuple[Network, FileAccount]:
    request = Request(section.edges, section.edges, section, section.columns, section.header)
    with open_table(request) as table:
        ends = read_id_columns(table, _end_columns(table, section))
        graph = table.graph or Graph((), False, None)
        directed = graph.directed if section.directed is None else section.directed
        labels = units if units is not None else union(*ends, *([encode(graph.nodes)] if graph.nodes else []))
        complete = (ends[0].codes != MISSING) & (ends[1].codes != MISSING)
        incomplete, examples = int((~complete).sum()), listing(ends[0].levels[:3])
        source, target = _positions(ends, labels)
        if incomplete == len(source) and units is None:
            raise request.refusal("there are no ties. Give it one row a tie, with the ids of both ends.")
        weighted_by = section.weight or graph.weight
        weight = _weights(table, table.column(weighted_by), complete) if weighted_by else None
        layer = _layers(table, table.column(section.layer), complete) if section.layer else None
        network = Network.from_positions(labels, source, target, weight=weight, layer=layer, directed=directed)
        if section.layer_weights is not None:
            network = network.mixed(section.layer_weights)
        counts = network.row_counts
        if counts.outside == len(source) > incomplete:
            raise request.refusal(
                f"no tie joins two of the units. The ties have ids such as {examples}, and the units "
                f"{listing(labels[:3])}. Check `units.id`, `network.source` and `network.target`."
            )
        left_out = {
            "blank id": incomplete,
            "not in the units table": counts.outside - incomplete,
            "tie to self": counts.loops,
            "zero weight": counts.zero_weight,
        }
        return network, table.account("network", counts.used, counts.merged, left_out)


def _positions(ends: list[Encoded], labels: Array) -> list[Ints]:
    """Empties `ends`: each one's codes are let go as soon as they are positions, which matters at 100 million ties."""
    if (levels := ends[0].levels) is ends[1].levels and levels is not labels:  # one look-up then serves both
        moved = recode(Encoded(np.append(np.arange(len(levels)), MISSING), levels), labels)
        return [moved[ends.pop(0).codes] for _ in range(2)]
    return [recode(ends.pop(0), labels) for _ in range(2)]


def _end_columns(table: Table, section: NetworkSpec) -> list[int]:
    if section.source and section.target:
        return [table.column(section.source), table.column(section.target)]
    ends = table.named[:2]
    if len(ends) < 2:
        raise table.request.refusal("an edge list needs two columns, but this has one. Check its `separator`.")
    keys = [column_key(name) for name in table.names]
    first = tuple(keys[end] for end in ends)
    usual = [pair for pair in _USUAL_ENDS if set(pair) <= set(keys)]
    misplaced = usual and first not in usual and (section.directed or first[::-1] not in usual)
    if misplaced or any(table.column(name) in ends for name in section.columns):
        raise table.request.refusal(
            f"the first two columns, {listing(table.names[end] for end in ends)}, do not look like a tie's source "
            "and target. Name those columns in `source` and `target` under [network]."
        )
    return ends


def _weights(table: Table, column: int, complete: Array) -> Array:
    weights = np.where(complete, read_numbers(table, [column])[column], 0)
    if (bad := ~(weights >= 0)).any():
        raise table.refusal(int(bad.argmax()), column, ". Give each tie a weight of 0 or more.")
    return weights


def _layers(table: Table, column: int, complete: Array) -> Encoded:
    layers = read_groups(table, column)
    if (bad := complete & (layers.codes == MISSING)).any():
        raise table.refusal(int(bad.argmax()), column, ". Name the kind of every tie.")
    return layers
