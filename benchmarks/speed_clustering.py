"""The clustering search beside igraph's Leiden, and its growth with the size and shape of the network.

    python benchmarks/speed_clustering.py [--only peer|frontier|shapes|scaling|design] [--most-edges N] [EDGE_LIST ...]

An edge list is a text file whose first two columns are ids; without any, networks are generated. Times are wall
clock, after a small run that compiles everything, and leave out building either side's graph object.
"""

import argparse
import multiprocessing
import random
import resource
import tempfile
import time
from pathlib import Path

import duckdb
import igraph
import numpy as np
import scipy.sparse as sp

import netexp_core as ne
from netexp_core.clustering.graph import unit_graph
from netexp_core.simulation.graphs import social_network
from timing import gigabytes, in_subprocess, timed

XIS = 3.0, 30.0, 300.0
LARGE_EDGES = 500_000
EDGES_PER_UNIT = 8.5  # what `social_network` gives by default
SPEC = 'name = "large"\n[network]\nedges = "edges.parquet"\n[design]\nspillover = 0.3\nseed = 0\n'


def read(path):
    source, target, *_ = duckdb.read_csv(str(path), comment="#", all_varchar=True).fetchnumpy().values()
    return ne.Network.from_edges(source, target)


def peer_graph(network):
    """The search's own weighted graph, for igraph."""
    graph = unit_graph(network.adjacency, network.directed)
    ties = sp.triu(sp.csr_array((graph.weights, graph.neighbours, graph.starts), shape=network.adjacency.shape))
    return igraph.Graph(network.units, np.column_stack(ties.coords), edge_attrs={"weight": ties.data.tolist()})


def leiden(network, graph, xi, iterations):
    """Leiden's best objective, and the seconds spent inside igraph.

    Near a clustering with bias b, the objective is a constant Potts model at resolution xi / (n * b). Each
    iteration goes halfway to the latest b, since going all the way can oscillate.
    """
    assumed_bias, membership, objectives, seconds = 0.5, None, [], 0.0
    for _ in range(iterations):
        started = time.perf_counter()
        membership = graph.community_leiden(
            weights="weight",
            resolution=xi / (network.units * assumed_bias),
            initial_membership=membership,
            n_iterations=1,
        ).membership
        seconds += time.perf_counter() - started
        scored = ne.score_clusters(network, membership, xi)
        objectives.append(scored.objective)
        assumed_bias += (scored.bias - assumed_bias) / 2
    return min(objectives), seconds


def race(networks):
    print(f"{'network':<24}{'edges':>12}{'xi':>6}{'iterations':>12}{'objective/Leiden':>18}{'s':>8}{'speed-up':>10}")
    for name, network in networks.items():
        graph, iterations = peer_graph(network), 2 if network.edges >= LARGE_EDGES else 30
        for xi in XIS:
            ours, seconds = timed(ne.cluster, network, xi)
            theirs, their_seconds = leiden(network, graph, xi, iterations)
            print(
                f"{name:<24}{network.edges:>12,}{xi:>6g}{iterations:>12}{ours.objective / theirs:>18.4f}"
                f"{seconds:>8.2f}{their_seconds / seconds:>10.1f}"
            )


def warm_starts(networks):
    xis = np.geomspace(1_000, 1, 8)
    print(f"{'network':<24}{'frontier, s':>14}{'8 searches, s':>16}{'worst objective ratio':>24}")
    for name, network in networks.items():
        points, seconds = timed(ne.frontier, network, xis)
        cold = [timed(ne.cluster, network, xi) for xi in xis]
        worst = max(point.objective / found.objective for point, (found, _) in zip(points, cold, strict=True))
        print(f"{name:<24}{seconds:>14.2f}{sum(taken for _, taken in cold):>16.2f}{worst:>24.4f}")


def shapes(edges=1_000_000):
    count, shuffled = np.arange(edges), np.random.default_rng(0).permutation(2 * edges)
    networks = {
        "social": social_network(round(edges / EDGES_PER_UNIT)),
        "star": ne.Network.from_edges(np.zeros_like(count), count + 1),
        "path": ne.Network.from_edges(count, count + 1),
        "pairs": ne.Network.from_edges(2 * count, 2 * count + 1),
        "path, ids shuffled": ne.Network.from_edges(shuffled[count], shuffled[count + 1]),
        "pairs, ids shuffled": ne.Network.from_edges(shuffled[:edges], shuffled[edges:]),
    }
    print(f"{'shape':<24}" + "".join(f"{f'ns an edge, xi={xi:g}':>22}" for xi in XIS))
    for name, network in networks.items():
        costs = [1e9 * timed(ne.cluster, network, xi)[1] / network.edges for xi in XIS]
        print(f"{name:<24}" + "".join(f"{cost:>22.0f}" for cost in costs))


def scaling(most_edges):
    print(f"{'edges':>14}{'s':>8}{'growth':>8}{'peak GB of the process':>24}")
    edges, before = 1_000_000, np.nan
    while edges <= most_edges:
        network = social_network(round(edges / EDGES_PER_UNIT))
        _, seconds = timed(ne.cluster, network, XIS[1])
        peak = gigabytes(resource.getrusage(resource.RUSAGE_SELF))
        print(f"{network.edges:>14,}{seconds:>8.2f}{seconds / before:>8.1f}{peak:>24.2f}")
        edges, before = 10 * edges, seconds


def write_edges(path, edges):
    source, target = sp.triu(social_network(round(edges / EDGES_PER_UNIT)).adjacency).coords
    ties = {"source": source.astype(np.int64), "target": target.astype(np.int64)}
    duckdb.connect().execute("SET enable_progress_bar = false").register("ties", ties).table("ties").write_parquet(
        str(path)
    )


def design(most_edges):
    """The whole `netexp design` command, from a Parquet file. The smallest run shows what the interpreter takes."""
    print(f"{'edges':>14}{'s':>8}{'peak GB of the command':>24}")
    for edges in (10_000, *(10**power for power in range(6, 10) if 10**power <= most_edges)):
        with tempfile.TemporaryDirectory() as folder:
            # A child inherits its parent's peak, so the network is made in a process of its own.
            writer = multiprocessing.get_context("spawn").Process(
                target=write_edges, args=(Path(folder, "edges.parquet"), edges)
            )
            writer.start()
            writer.join()
            Path(folder, "spec.toml").write_text(SPEC)
            seconds, peak = in_subprocess("-m", "netexp_flows", "design", "spec.toml", "--home", "home", folder=folder)
            print(f"{edges:>14,}{seconds:>8.1f}{peak:>24.2f}", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("edge_lists", nargs="*", type=Path)
    parser.add_argument("--only", choices=["peer", "frontier", "shapes", "scaling", "design"])
    parser.add_argument("--most-edges", type=float, default=1e7)
    options = parser.parse_args()
    random.seed(0)  # igraph's source of randomness
    ne.cluster(social_network(1_000), XIS[0])

    def networks():
        given = {path.name: read(path) for path in options.edge_lists}
        return given or {f"{units:,} units": social_network(units) for units in (5_000, 25_000, 120_000)}

    sections = {
        "design": lambda: design(options.most_edges),  # first, while this process is still small
        "peer": lambda: race(networks()),
        "frontier": lambda: warm_starts(networks()),
        "shapes": shapes,
        "scaling": lambda: scaling(options.most_edges),
    }
    for name, section in sections.items():
        if options.only in (None, name):
            section()
            print()


if __name__ == "__main__":
    main()
