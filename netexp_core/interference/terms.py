"""Terms of an exposure regression that are linear in the treatments."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np

from ..arrays import Floats
from ..neighbours import Neighbours


@dataclass(frozen=True, eq=False)
class Term:
    """The column modifier * (hops[0] * z + hops[1] * M z + hops[2] * M M z + ...), for treatments z.

    A term without a `doubt` is fitted freely. One with a doubt is a departure from the plain model: it is shrunk
    towards zero as if its coefficient had that standard deviation, in multiples of the effect named by `scale`,
    and the interval allows for what the shrinking leaves out. `at_most` marks a departure whose sign is known:
    its coefficient lies between zero and that multiple of the effect.
    """

    name: str
    peers: Neighbours
    hops: tuple[float, ...]
    modifier: Floats | None = None
    doubt: float | None = None
    scale: Literal["direct", "spillover"] = "spillover"
    at_most: float | None = None


def term_columns(terms: Sequence[Term], treated: Floats) -> list[Floats]:
    """Each term's column, with each product by M done once."""
    spread: dict[Neighbours, list[Floats]] = {}
    columns = []
    for term in terms:
        steps = spread.setdefault(term.peers, [treated])
        while len(steps) < len(term.hops):
            steps.append(term.peers.mean(steps[-1]))
        parts = [
            step if weight == 1 else weight * step for weight, step in zip(term.hops, steps, strict=False) if weight
        ]
        column = sum(parts[1:], parts[0])
        columns.append(column if term.modifier is None else column * term.modifier)
    return columns


def launched_columns(terms: Sequence[Term], units: int) -> list[Floats]:
    """Each term's column where everyone is treated."""
    if any(term.peers.directed for term in terms):
        return term_columns(terms, np.ones(units))
    # Every neighbour has a neighbour, so the share is 1 at any distance and no pass over the ties is needed.
    columns = (term.hops[0] + sum(term.hops[1:]) * term.peers.connected for term in terms)
    return [
        column if term.modifier is None else column * term.modifier for term, column in zip(terms, columns, strict=True)
    ]


def term_slopes(terms: Sequence[Term], weights: Floats, values: Floats) -> Floats:
    """How sum_j weights[j] * column_j @ values changes with each unit's treatment; `values` is (units, columns)."""
    by_hop: dict[Neighbours, dict[int, Floats | float]] = {}
    for term, weight in zip(terms, weights, strict=True):
        by_peers = by_hop.setdefault(term.peers, {})
        modifier = weight if term.modifier is None else weight * term.modifier[:, None]
        for hop in np.flatnonzero(term.hops).tolist():
            by_peers[hop] = by_peers.get(hop, 0.0) + term.hops[hop] * modifier
    slopes = np.zeros_like(values)
    for peers, by_peers in by_hop.items():
        factors = {hop: np.asarray(factor, values.dtype) for hop, factor in by_peers.items()}
        carried: Floats = factors[max(factors)] * values
        for hop in reversed(range(max(factors))):
            carried = peers.mean_transposed(carried)
            if hop in factors:
                carried += factors[hop] * values
        slopes += carried
    return slopes
