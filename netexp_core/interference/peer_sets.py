"""Which kinds of tie carry the spillover: models of the peer sets, ranked by BIC."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import combinations
from typing import Any

import numpy as np
import scipy.sparse as sp

from ..assignment import Assignment
from ..design.plan import Plan
from ..display import ResultList, Row, Tabular, estimate_row
from ..errors import InputError, listing
from ..estimates import Estimate
from ..neighbours import Neighbours
from ..network import Network
from ..regression.least_squares import factor_gram
from .exposures import ExposureModel, own_term, share_term
from .response import fit_response
from .sample import Sample, prepare_sample
from .system import build_system

MOST_LAYERS = 40
PeerSets = dict[str, Neighbours]


@dataclass(frozen=True, eq=False)
class PeerModel(Tabular):
    """A spillover term for each of `peer_sets`. Having been picked on the outcomes, its effect is exploratory."""

    name: str
    bic: float
    peer_sets: tuple[str, ...]
    _model: ExposureModel = field(repr=False)
    _sample: Sample = field(repr=False)
    _arm: int = field(repr=False)

    @cached_property
    def effect(self) -> Estimate:
        """The launch effect under this model. Its interval takes the model as given."""
        fit = fit_response(self._sample, self._model, self._sample.assignment.design.plan)
        effect = fit.contrast(fit.regressors.contrast(self._arm, own=1, share=1), "launch effect")
        return replace(effect, method=f"{effect.method} (exploratory)")

    def _rows(self) -> list[Row]:
        return [estimate_row(lambda: self.effect, name=self.name, bic=float(self.bic))]


def select_peer_sets(
    assignment: Assignment,
    outcome: Any,
    *,
    covariates: Any = None,
    layers: Sequence[str] | None = None,
    arm: str | None = None,
    id: str | None = None,
) -> ResultList[PeerModel]:
    """Rank models of which ties carry spillover, best first.

    For two layers: each alone, their "union", both "separate", and the "disjoint" sets (only the first, only the
    second, both). More layers add subsets found by forward selection, and the five models of the best pair.
    """
    return ResultList(rank_peer_sets(prepare_sample(assignment, outcome, covariates, id), layers, arm))


def rank_peer_sets(sample: Sample, layers: Sequence[str] | None = None, arm: str | None = None) -> list[PeerModel]:
    design = sample.assignment.design
    network, names = design.network, list(dict.fromkeys(layers or design.network.layers))
    if not 2 <= len(names) <= MOST_LAYERS:
        raise InputError(f"Peer sets are compared for 2 to {MOST_LAYERS} layers, but there are {len(names)}.")
    single = {name: network.layer(name).neighbours for name in names}
    models = [(name, {name: peers}) for name, peers in single.items()]
    if len(names) == 2:
        models += _pair_models(network, *names)
    else:
        score = _Scorer(sample, list(single.values()))
        pair = min(combinations(names, 2), key=lambda pair: score([single[name] for name in pair]))
        models += [(f"{kind}: {listing(pair)}", sets) for kind, sets in _pair_models(network, *pair)]
        chosen = list(pair)
        while len(chosen) < len(names) - 1:
            options = ([*chosen, name] for name in names if name not in chosen)
            larger = min(options, key=lambda option: score([single[name] for name in option]))
            if score([single[name] for name in larger]) >= score([single[name] for name in chosen]):
                break
            chosen = larger
            models.append((f"separate: {listing(chosen)}", {name: single[name] for name in chosen}))
        models += [("union", {"any layer": _union(network, names)}), ("separate", single)]
    score = _Scorer(sample, list(dict.fromkeys(peers for _, sets in models for peers in sets.values())))
    index = design.arm_index(arm)
    ranked = [
        PeerModel(name, round(score(list(sets.values())), 2), tuple(sets), _model(network, sets), sample, index)
        for name, sets in models
    ]
    # The BIC is rounded, so that of two models which are the same, the one listed first wins.
    return sorted(ranked, key=lambda model: model.bic)


class _Scorer:
    """The BIC of any subset of some peer sets, from one pass over the data and one model of the noise."""

    def __init__(self, sample: Sample, candidates: list[Neighbours]) -> None:
        design = sample.assignment.design
        model = _model(design.network, {str(i): peers for i, peers in enumerate(candidates)})
        system = build_system(sample, model, Plan(noise=design.plan.noise))
        self.products = system.products
        if system.noise:
            peers = design.network.neighbours
            solved = system.noise.solve(peers, system.rows.T, sample.observed, tolerance=1e-3).astype(float)
            crossed = system.rows @ solved
            # This form is off by only the square of the solver's error, which BIC would otherwise multiply by n.
            self.products = crossed + crossed.T - solved.T @ system.noise.covariance(peers, solved)
        self.system, self.candidates, self.rows = system, candidates, int(sample.observed.sum())

    def __call__(self, sets: list[Neighbours]) -> float:
        system, terms = self.system, [0, *(1 + self.candidates.index(peers) for peers in sets)]
        firsts = system.controls + (len(self.candidates) + 1) * np.arange(len(system.regressors.arms))
        columns = np.r_[: system.controls, np.add.outer(firsts, terms).ravel()]
        factor = factor_gram(self.products[np.ix_(columns, columns)])
        explained = self.products[-1, columns[factor.kept]] @ factor.whitener
        remaining = max(1 - explained @ explained / self.products[-1, -1], 1e-6) * self.products[-1, -1]
        return self.rows * math.log(remaining * system.unit**2 / self.rows) + len(factor.kept) * math.log(self.rows)


def _model(network: Network, sets: PeerSets) -> ExposureModel:
    terms = (share_term(name, peers) for name, peers in sets.items())
    return ExposureModel(f"treated share of {listing(sets)}", (own_term(network), *terms))


def _pair_models(network: Network, first: str, second: str) -> list[tuple[str, PeerSets]]:
    one, other = network.layers[first], network.layers[second]
    both = one.astype(bool).multiply(other.astype(bool))
    parts = {
        f"{first} only": _without(one, both),
        f"{second} only": _without(other, both),
        "both": (one + other).multiply(both),
    }
    return [
        ("union", {"either layer": _union(network, [first, second])}),
        ("separate", {name: network.layer(name).neighbours for name in (first, second)}),
        ("disjoint", {name: Neighbours(ties, network.directed) for name, ties in parts.items() if ties.nnz}),
    ]


def _union(network: Network, names: list[str]) -> Neighbours:
    first, *others = (network.layers[name] for name in names)
    return Neighbours(sum(others, first), network.directed)


def _without(ties: sp.csr_array, removed: sp.csr_array) -> sp.csr_array:
    return ties.multiply(ties.astype(bool) > removed)
