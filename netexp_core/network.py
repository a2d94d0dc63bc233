"""The units of an experiment and the ties between them."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import scipy.sparse as sp

from .arrays import Array, Floats, Ints
from .errors import InputError, listing, suggestion
from .labels import MISSING, Encoded, as_array, as_text, encode, positions, recode, union

if TYPE_CHECKING:
    from .neighbours import Neighbours


class RowCounts(NamedTuple):
    """What became of each row of an edge list. The fields add up to the number of rows."""

    used: int = 0
    merged: int = 0  # a repeat, the reverse of another row, or the same pair in another layer
    loops: int = 0
    outside: int = 0  # an end is blank or is not a unit
    zero_weight: int = 0


@dataclass(frozen=True, eq=False, repr=False)
class Network:
    """Units, and who influences whom.

    Row i of `adjacency` holds the neighbours that influence unit i. It is a CSR array with sorted indices and
    no diagonal, boolean unless the ties are weighted. `layers` holds one such array for each kind of tie.
    `labels` is the compact form of `ids`.
    """

    labels: Array
    adjacency: sp.csr_array
    directed: bool = False
    layers: Mapping[str, sp.csr_array] = field(default_factory=dict)
    row_counts: RowCounts = field(default_factory=RowCounts)

    @classmethod
    def from_edges(
        cls, source: Any, target: Any, *, ids: Any = None, weight: Any = None, layer: Any = None, directed: bool = False
    ) -> "Network":
        """Build from one row a tie. With `directed`, a row means that source is influenced by target.

        `ids` gives the population and its order; without it the units are the ids in the rows, sorted.
        """
        source, target = as_array(source), as_array(target)
        for name, column in {"target": target, "weight": weight, "layer": layer}.items():
            if column is not None and len(column) != len(source):
                raise InputError(f"`source` has {len(source):,} rows but `{name}` has {len(column):,}.")
        ends = encode(source), encode(target)
        if ids is None:
            labels = union(*ends)
            tail, head = (recode(end, labels) for end in ends)
        else:
            labels = distinct_ids(ids)
            tail, head = (np.append(positions(end.levels, labels), np.int32(MISSING))[end.codes] for end in ends)
        layers = None if layer is None else encode(layer)
        network = cls.from_positions(labels, tail, head, weight=weight, layer=layers, directed=directed)
        if len(source) and network.row_counts.outside == len(source):
            raise InputError(
                f"No tie joins two of the units. The ties have ids such as {listing(source[:3])}, "
                f"and the units {listing(labels[:3])}."
            )
        return network

    @classmethod
    def from_positions(
        cls,
        labels: Array,
        source: Ints,
        target: Ints,
        *,
        weight: Any = None,
        layer: Encoded | None = None,
        directed: bool = False,
    ) -> "Network":
        """Build from positions in `labels`, where a negative one stands for someone outside the population."""
        weights = None if weight is None else _checked_weights(weight)
        keep = (source >= 0) & (target >= 0)
        inside = int(keep.sum())
        keep &= source != target
        proper = int(keep.sum())
        if weights is not None:
            keep &= weights > 0

        def matrix(rows: Array) -> sp.csr_array:
            chosen = slice(None) if rows.all() else rows
            chosen_weights = None if weights is None else weights[chosen]
            return _adjacency(len(labels), source[chosen], target[chosen], chosen_weights, directed)

        layers = {}
        if layer is not None:
            if blank := int((keep & (layer.codes == MISSING)).sum()):
                raise InputError(f"{blank:,} ties have a blank layer. Name the kind of every tie.")
            layers = {str(name): matrix(keep & (layer.codes == i)) for i, name in enumerate(layer.levels)}
        network, kept = cls(labels, matrix(keep), directed, layers), int(keep.sum())
        counts = RowCounts(network.edges, kept - network.edges, inside - proper, len(source) - inside, proper - kept)
        return replace(network, row_counts=counts)

    @classmethod
    def from_scipy(cls, adjacency: Any) -> "Network":
        """Build from a square matrix whose row i holds unit i's neighbours. It is directed unless symmetric."""
        matrix = sp.csr_array(adjacency, copy=True)
        if matrix.ndim != 2 or matrix.shape[0] != matrix.shape[1]:
            raise InputError(f"An adjacency matrix must be square, but this one has shape {matrix.shape}.")
        matrix.sum_duplicates()
        matrix.data = _checked_weights(matrix.data)
        if matrix.diagonal().any():
            matrix.setdiag(0)
        matrix.eliminate_zeros()
        if (matrix.data == 1).all():
            matrix.data = np.ones(matrix.nnz, dtype=bool)
        if matrix.nnz < 2**31:
            matrix.indices, matrix.indptr = sp.safely_cast_index_arrays(matrix, np.int32)
        return cls(np.arange(matrix.shape[0]), matrix, directed=bool((matrix != matrix.T).nnz))

    @classmethod
    def from_networkx(cls, graph: Any, *, weight: str | None = "weight", layer: str | None = None) -> "Network":
        """Build from a networkx graph, using the named edge attributes where the edges have them."""
        edges = list(graph.edges(data=True))
        weighted = any(weight in data for *_, data in edges)
        return cls.from_edges(
            [str(edge[0]) for edge in edges],
            [str(edge[1]) for edge in edges],
            ids=encode([str(node) for node in graph]).levels,
            weight=[data.get(weight, 1.0) for *_, data in edges] if weighted else None,
            layer=None if layer is None else [data.get(layer) for *_, data in edges],
            directed=graph.is_directed(),
        )

    @classmethod
    def without_ties(cls, ids: Any) -> "Network":
        """A population in which no interference is modelled."""
        labels = distinct_ids(ids)
        return cls(labels, sp.csr_array((len(labels), len(labels)), dtype=bool))

    @cached_property
    def ids(self) -> Array:
        """Each unit's id, as text. Every array beside a network is in this order."""
        return as_text(self.labels)

    @cached_property
    def rank(self) -> Ints:
        """Each unit's place among the sorted ids. Seeded work goes by it, so that row order cannot matter."""
        return encode(self.labels).codes

    @cached_property
    def neighbours(self) -> "Neighbours":
        """Sums and averages over each unit's neighbours."""
        from .neighbours import Neighbours  # numba is slow to import, and reading or storing a network needs none

        return Neighbours(self.adjacency, self.directed)

    @property
    def units(self) -> int:
        return len(self.labels)

    @property
    def edges(self) -> int:
        return int(self.adjacency.nnz if self.directed else self.adjacency.nnz // 2)

    @property
    def weighted(self) -> bool:
        return bool(self.adjacency.dtype != bool)

    @property
    def degree(self) -> Ints:
        """How many neighbours influence each unit."""
        return np.diff(self.adjacency.indptr)

    def layer(self, name: str) -> "Network":
        """The same units, with one kind of tie."""
        if name not in self.layers:
            remedy = suggestion(name, self.layers) if self.layers else "This network has one kind of tie."
            raise InputError(f"There is no layer {name!r}. {remedy}")
        return self._layer_networks[name]

    @cached_property
    def _layer_networks(self) -> dict[str, "Network"]:
        return {name: Network(self.labels, ties, self.directed) for name, ties in self.layers.items()}

    def mixed(self, weights: Mapping[str, float]) -> "Network":
        """The same units, where each tie weighs the sum of its layers' weights. Layers not named are left out."""
        scales = dict(zip(weights, _checked_weights(list(weights.values())), strict=True))
        matrices = {name: self.layer(name).adjacency for name in sorted(scales)}
        layers = {name: matrix for name, matrix in matrices.items() if scales[name]}
        if not layers:
            raise InputError("A mix of layers needs at least one with a weight above 0.")
        first, *others = (scales[name] * matrix.astype(float) for name, matrix in layers.items())
        return replace(self, adjacency=sum(others, first), layers=layers)

    def __repr__(self) -> str:
        kind = f"{'weighted ' * self.weighted}{'directed ' * self.directed}ties"
        layers = f", {len(self.layers)} layers" if self.layers else ""
        return f"Network({self.units:,} units, {self.edges:,} {kind}{layers})"


def distinct_ids(ids: Any) -> Array:
    """The ids as labels, in the order given. Blanks and repeats are refused."""
    codes, levels = encode(ids)
    if blank := int((codes == MISSING).sum()):
        raise InputError(f"{blank:,} of the ids are blank. Give every unit an id.")
    if len(levels) < len(codes):
        repeated = levels[np.bincount(codes) > 1]
        raise InputError(f"These ids appear more than once: {listing(repeated)}. Keep one row a unit.")
    return levels[codes]


def _checked_weights(weight: Any) -> Floats:
    try:
        weights = np.asarray(weight, dtype=float)
    except (TypeError, ValueError) as error:
        raise InputError(f"The weights of ties must be numbers: {error}.") from None
    bad = ~(np.isfinite(weights) & (weights >= 0))
    if bad.any():
        raise InputError(
            f"{int(bad.sum()):,} ties have a weight that is blank, infinite or negative, such as {weights[bad][0]}. "
            "Give each tie a weight of 0 or more."
        )
    return weights


def _adjacency(n: int, source: Ints, target: Ints, weights: Floats | None, directed: bool) -> sp.csr_array:
    if not directed:
        source, target = np.minimum(source, target), np.maximum(source, target)
    data: Array = np.ones(len(source), dtype=bool)
    if weights is not None:
        # Repeats are added in a fixed order, or the last bits of a weight would depend on the order of rows.
        order = np.lexsort((weights, source.astype(np.int64) * n + target))
        source, target, data = source[order], target[order], weights[order]
    ends = source.astype(np.int32, copy=False), target.astype(np.int32, copy=False)
    matrix = sp.coo_array((data, ends), shape=(n, n)).tocsr()
    return matrix if directed else matrix + matrix.T
