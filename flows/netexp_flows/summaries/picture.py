"""A picture of the clustered network. It reads a bounded number of ties, and uses no random numbers."""

import math

import numpy as np
import scipy.sparse as sp

import netexp_core as ne
from netexp_core.arrays import Floats, Ints

from .sections import Summary, plain

MOST_UNITS, MOST_CLUSTERS = 500, 60
MOST_TIES_DRAWN, MOST_LINKS_DRAWN = 3_000, 150
TIES_READ = 1_000_000
WIDTH = 1000  # of the square that the picture fills
SPOTS = 3_000  # at which a disc may be centred
GOLDEN_ANGLE = math.pi * (3 - math.sqrt(5))


def picture(design: ne.Design) -> Summary | None:
    """Every unit of a small network. Of a large one, the largest clusters, or without clusters a patch of units."""
    network = design.network
    if not network.edges:
        return None
    if network.units <= MOST_UNITS:
        return plain(_units(design, np.arange(network.units)))
    return plain(_clusters(design) if design.method == "cluster" else _units(design, _patch(network)))


def _units(design: ne.Design, units: Ints) -> Summary:
    """Each cluster is a disc with its units spread over it."""
    clustered = design.method == "cluster"
    cluster = np.unique(design.clusters[units] if clustered else units, return_inverse=True)[1]
    ties = design.network.adjacency[units][:, units].astype(bool)
    one, other = sp.triu(ties + ties.T).nonzero()
    sizes = np.bincount(cluster)
    links = sp.coo_array((np.ones(len(one)), (cluster[one], cluster[other])), shape=(len(sizes),) * 2).toarray()
    centres, radii = _pack(np.sqrt(sizes) + 0.4, links + links.T)
    places = centres[cluster]
    for label in np.flatnonzero(sizes > 1):
        places[cluster == label] += _spiral(sizes[label]) * radii[label] * (1 - 0.5 / math.sqrt(sizes[label]))
    step = max(math.ceil(len(one) / MOST_TIES_DRAWN), 1)
    one, other, points = one[::step], other[::step], places.round().astype(int)
    lines, cut = np.hstack([points[one], points[other]]), (cluster[one] != cluster[other]) & clustered
    return {
        "units": points,
        "radius": round(min(0.45 * (radii / (np.sqrt(sizes) + 0.4)).min(), 12), 1),
        "discs": np.column_stack([centres, radii])[sizes > 1].round(),
        "ties": lines[~cut],
        "cut": lines[cut],
        "every": step,
    }


def _patch(network: ne.Network) -> Ints:
    """The units nearest to one of typical degree. Where its component runs out, the patch goes on from another."""
    ties, degree = network.adjacency, network.degree
    connected = np.flatnonzero(degree)
    starts = connected[np.abs(degree[connected] - np.median(degree[connected])).argsort(kind="stable")[:MOST_UNITS]]
    found: list[int] = []
    for start in starts.tolist():
        queue = [start]
        while queue and len(found) < MOST_UNITS // 2:
            if (unit := queue.pop(0)) not in found:
                found.append(unit)
                queue += ties.indices[ties.indptr[unit] : ties.indptr[unit + 1]][:MOST_UNITS].tolist()
    return np.array(found)


def _clusters(design: ne.Design) -> Summary:
    """The largest clusters and the ties between them, from evenly spaced units of each if their ties are very many."""
    network, sizes = design.network, design.coins.sizes
    largest = np.argsort(-sizes, kind="stable")[:MOST_CLUSTERS]
    count = len(largest)
    place = np.full(len(sizes), count, dtype=np.int8)  # the clusters that are not drawn share the last place
    place[largest] = np.arange(count)
    place_of_unit = place[design.clusters]
    shares, sampled = np.zeros((count, count + 1)), False
    for index in range(count):
        members = np.flatnonzero(place_of_unit == index)
        step = max(math.ceil(network.degree[members].sum() * count / TIES_READ), 1)
        ties, sampled = network.adjacency[members[::step]].astype(float), sampled or step > 1
        weights = ties.data / np.repeat(ties.sum(axis=1), np.diff(ties.indptr))
        shares[index] = np.bincount(place_of_unit[ties.indices], weights, minlength=count + 1) / ties.shape[0]
    inside = 1 - (shares.sum(axis=1) - shares.diagonal())
    crossing = shares[:, :count] * sizes[largest, None]
    links = np.triu(crossing + crossing.T, 1)
    centres, radii = _pack(np.sqrt(sizes[largest]), links + links.T, gap=1.5)
    strongest = np.argsort(-links, axis=None, kind="stable")[: min(MOST_LINKS_DRAWN, np.count_nonzero(links))]
    one, other = np.unravel_index(strongest, links.shape)
    return {
        "clusters": [
            {"disc": [*centre.round(), radius.round(1)], "units": size, "inside": max(share, 0.0)}
            for centre, radius, size, share in zip(centres, radii, sizes[largest], inside, strict=True)
        ],
        "links": [
            {"line": np.hstack([centres[a], centres[b]]).round(), "strength": links[a, b] / links.max()}
            for a, b in zip(one, other, strict=True)
        ],
        "share": sizes[largest].sum() / network.units,
        "sampled": sampled,
    }


def _pack(radii: Floats, links: Floats, gap: float = 1.15) -> tuple[Floats, Floats]:
    """Centres and radii of discs that fill the square without overlap, each set down near those it is linked to."""
    room = gap * np.maximum(radii, radii.max() / 20)
    reach = 2 * math.sqrt(room @ room)  # four times the area that the discs take
    spots = _spiral(SPOTS) * reach
    x, y = spots.T.copy()
    clearance, pull = np.full(SPOTS, np.inf), np.zeros(len(radii))
    centres, placed = np.zeros((len(radii), 2)), np.zeros(len(radii), dtype=bool)
    for _ in radii:
        waiting = np.flatnonzero(~placed)
        disc = waiting[np.lexsort((-pull[waiting], -room[waiting]))[0]]
        target = 0.8 * (links[disc] * placed) @ centres / (pull[disc] or 1)
        distance = np.where(clearance >= room[disc], (x - target[0]) ** 2 + (y - target[1]) ** 2, np.inf)
        spot = distance.argmin() if np.isfinite(distance).any() else clearance.argmax()
        centres[disc], placed[disc] = spots[spot], True
        clearance = np.minimum(clearance, np.sqrt((x - x[spot]) ** 2 + (y - y[spot]) ** 2) - room[disc])
        pull += links[disc]
    low, high = (centres - room[:, None]).min(axis=0), (centres + room[:, None]).max(axis=0)
    scale = WIDTH / (high - low).max()
    return WIDTH / 2 + (centres - (low + high) / 2) * scale, radii * scale


def _spiral(count: int) -> Floats:
    """(count, 2): points spread evenly over the unit disc, as a sunflower's seeds are."""
    index = np.arange(count)
    angle, radius = index * GOLDEN_ANGLE, np.sqrt((index + 0.5) / count)
    return np.column_stack([radius * np.cos(angle), radius * np.sin(angle)])
