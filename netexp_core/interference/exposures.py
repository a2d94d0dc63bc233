"""Exposure models: which functions of the treatments an outcome may depend on."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from ..arrays import Floats
from ..assignment import Design
from ..design.plan import Plan
from ..errors import InputError
from ..neighbours import Neighbours
from ..network import Network
from .curves import Curve
from .terms import Term

OWN, NEAR, SECOND = (1.0,), (0.0, 1.0), (0.0, 0.0, 1.0)
# Spillover that arrives from two to four steps away, in place of from one.
FURTHER = (0.0, -1.0, 0.5, 0.25, 0.25)
FURTHER_DOUBT, FURTHER_AT_MOST = 0.15, 0.5
BORDER_DOUBT = 0.5
CURVES = (Curve("bend", 0.5), Curve("s-curve", 0.55), Curve("own by share", 0.3), Curve("own by bend", 0.15))
ENDS = Curve("ends", 0.45)
CONTAGION_ERROR = 1e-6


@dataclass(frozen=True, eq=False)
class ExposureModel:
    """Terms and curves, fitted once for each treatment arm. The first term carries a unit's own treatment."""

    description: str
    terms: tuple[Term, ...]
    curves: tuple[Curve, ...] = ()
    threshold: float = 0.5

    @property
    def parts(self) -> tuple[Term | Curve, ...]:
        return (*self.terms, *self.curves)


def exposure_model(design: Design, plan: Plan) -> ExposureModel:
    """The model that the plan names, with a spillover term for each of its layers."""
    network = design.network
    check_layers(network, plan)
    if plan.exposure == "threshold":
        design.require_plain_coins("the threshold model")
        description = f"threshold of {plan.threshold:.0%} treated neighbours"
        return ExposureModel(description, (own_term(network),), (Curve("step"),), plan.threshold)
    peer_sets = {name: network.layer(name).neighbours for name in plan.layers} or {"neighbours": network.neighbours}
    description, build = LINEAR_MODELS[plan.exposure]
    terms = [own_term(network), *(term for name, peers in peer_sets.items() for term in build(name, peers))]
    if plan.layers:
        description += ", by layer"
    if plan.exposure != "auto":
        return ExposureModel(description, tuple(terms))
    curves: tuple[Curve, ...] = (*CURVES, ENDS) if (design.coins.shares == 0.5).all() else CURVES
    if design.coins.opposite is not None:
        curves = ()  # their means and slopes take a coin to move all its units the same way
    layers = {} if plan.layers else {name: network.layer(name).neighbours for name in network.layers}
    return ExposureModel(description, (*terms, *_departures(design), *_layer_departures(layers)), curves)


def check_layers(network: Network, plan: Plan) -> None:
    """Refuse layers that the network lacks, or that the plan's model cannot use."""
    for name in plan.layers:
        network.layer(name)
    if plan.layers and plan.exposure not in LINEAR_MODELS:
        raise InputError(f"The {plan.exposure} model takes all ties as one kind. Remove `layers`, or name another.")


def straight_model(design: Design) -> ExposureModel:
    """The default model without its curves and layers, which is enough to compare designs."""
    network, peers = design.network, design.network.neighbours
    return ExposureModel("treated share", (own_term(network), share_term("neighbours", peers), *_departures(design)))


def own_term(network: Network) -> Term:
    return Term("own treatment", network.neighbours, OWN, scale="direct")


def share_term(name: str, peers: Neighbours) -> Term:
    return Term(f"treated share of {name}", peers, NEAR)


def contagion_model(network: Network, rate: float) -> ExposureModel:
    """Outcomes y = effect * z + rate * M y + noise, whose response is linearised in the rate around the one given."""
    hops = np.arange(max(4, int(np.log(CONTAGION_ERROR) / np.log(max(abs(rate), 0.01)))))
    response, slope = rate**hops, hops * rate ** np.maximum(hops - 1, 0)
    terms = (
        Term("own treatment, passed on", network.neighbours, tuple(response), scale="direct"),
        Term("change in the rate", network.neighbours, tuple(slope)),
    )
    return ExposureModel(f"outcome contagion at rate {rate:.2f}", terms)


def centred(values: Floats, peers: Neighbours) -> Floats:
    """Less their mean over the units that have a neighbour, and zero for the others."""
    return peers.connected * (values - values @ peers.connected / max(peers.connected.sum(), 1))


def _departures(design: Design) -> list[Term]:
    """The ways in which real spillover is likely to stray from a straight line in the treated share."""
    peers = design.network.neighbours
    log_degree = centred(np.log1p(peers.degree), peers)
    relative_degree = centred(peers.strength, peers) * peers.connected.sum() / max(peers.strength.sum(), 1e-300)
    terms = [
        Term("spillover from further away", peers, FURTHER, doubt=FURTHER_DOUBT, at_most=FURTHER_AT_MOST),
        Term("spillover by log degree", peers, NEAR, log_degree, doubt=0.35),
        Term("spillover by degree", peers, NEAR, relative_degree, doubt=0.15),
        Term("own treatment by log degree", peers, OWN, log_degree, doubt=0.2, scale="direct"),
        Term("own treatment by isolation", peers, OWN, peers.connected - peers.connected.mean(), 0.3, "direct"),
    ]
    if design.method == "cluster":
        # Exposure varies most at the clusters' borders, so effects that differ there would pass for spillover.
        border = centred(design.cut_shares, peers)
        terms.append(Term("own treatment by cut share", peers, OWN, border, BORDER_DOUBT, "direct"))
        terms.append(Term("spillover by cut share", peers, NEAR, border, BORDER_DOUBT))
    if design.network.weighted:
        # Least squares listens most to units with one dominant tie, whose exposure varies most.
        squares = Neighbours(peers.adjacency.power(2), peers.directed).strength * peers.per_strength**2
        evenness = centred(-np.log(np.where(peers.degree > 0, squares, 1)), peers)
        terms.append(Term("spillover by evenness of ties", peers, NEAR, evenness, doubt=0.35))
    return terms


def _layer_departures(layers: dict[str, Neighbours]) -> list[Term]:
    if len(layers) < 2:
        return []
    return [Term(f"spillover through {name}", peers, NEAR, doubt=len(layers) ** -0.5) for name, peers in layers.items()]


def _count_terms(name: str, peers: Neighbours) -> list[Term]:
    plain = peers.unweighted()
    return [Term(f"number of {name} treated", plain, NEAR, plain.strength)]


def _two_hop_terms(name: str, peers: Neighbours) -> list[Term]:
    return [share_term(name, peers), Term(f"treated share of {name}, two steps away", peers, SECOND)]


LINEAR_MODELS: dict[str, tuple[str, Callable[[str, Neighbours], list[Term]]]] = {
    "auto": ("flexible response to the treated share", lambda name, peers: [share_term(name, peers)]),
    "share": ("treated share of neighbours", lambda name, peers: [share_term(name, peers.unweighted())]),
    "weighted": ("treated share of neighbours, by weight", lambda name, peers: [share_term(name, peers)]),
    "count": ("number of treated neighbours", _count_terms),
    "two-hop": ("treated shares one and two steps away", _two_hop_terms),
}
