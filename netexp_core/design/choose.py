"""From a network and a belief about spillover to a design."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import Any, Unpack, get_args

import numpy as np

from ..arrays import Floats, Ints
from ..assignment import Design
from ..clustering.frontier import frontier
from ..clustering.objective import Clustering, score_clusters
from ..clustering.solve import cluster
from ..covariates import is_categorical, numeric_columns
from ..errors import DesignError, InputError, check_choice
from ..interference.exposures import check_layers
from ..network import Network
from ..tables import unit_columns
from .arms import arm_shares
from .choice import Candidate, Method, Rule, Score, decide
from .grouping import coin_blocks, commonest_block, unit_coins, unit_labels
from .plan import AnalysisOptions, Plan, checked_spillover
from .planning import baseline_noise, forecast, with_estimator
from .strata import blocked_coins, check_analysable, is_analysable

Progress = Callable[[float], object]
# The worst case takes a cluster's outcomes as perfectly correlated, so the clusterings worth trying have a lower xi.
XI_STEPS = 3.0 ** -np.arange(7)
# The best clustering at xi has at least xi/2 effective clusters, so the smallest arm can count on 16 of them.
XI_A_SHARE = 32


def choose_design(
    network: Network,
    *,
    spillover: float | Sequence[float] | None = None,
    outcome_sd: float | None = None,
    covariates: Any = None,
    seed: int = 0,
    method: str = "auto",
    rule: Rule = "sqrt(K)*phi",
    clusters: Any = None,
    blocks: Any = None,
    arms: Mapping[str, float] | None = None,
    control: object = None,
    id: str | None = None,
    progress: Progress | None = None,
    **options: Unpack[AnalysisOptions],
) -> Design:
    """Choose between a Bernoulli and a cluster design, find the clusters, and fix the primary estimator.

    `spillover` is the most that treating all of a unit's neighbours could move its outcome, in the outcome's units
    if `outcome_sd` is given and otherwise in SDs. `clusters` supplies the user's own, to be scored in place of a
    search. Numeric `covariates`, such as the outcome's baseline, show how alike neighbours are.
    """
    check_choice("method", method, ["auto", *get_args(Method)])
    check_choice("rule", rule, get_args(Rule))
    if spillover is None and network.edges:
        raise InputError("`spillover` is needed: the most that treating all of a unit's neighbours could move it.")
    phi, sd = checked_spillover(spillover or 0.0, outcome_sd)[1], outcome_sd or 1.0
    shares, report = arm_shares(arms, control), progress or (lambda fraction: None)
    if network.units < 2 * len(shares):
        raise DesignError(f"{network.units} units are too few for {len(shares)} arms. An arm needs at least 2.")
    numeric = {
        name: column for name, column in unit_columns(network, covariates, id).items() if not is_categorical(column)
    }
    baselines = list(numeric_columns(numeric).values())
    plan = Plan(spillover=phi, outcome_sd=outcome_sd, block_effects=blocks is not None)
    xi = min(4 * (sd / max(phi, 1e-150 * sd)) ** 2, 1e300)

    check_layers(network, plan.amended(**options))

    def design_of(labels: Any, found: bool = False) -> Design:
        units = unit_coins(network, labels, id)
        if found and blocks is not None:
            block: Ints = commonest_block(units.codes, unit_labels(network, blocks, "blocks", id).codes)
        else:
            block = coin_blocks(network, units, blocks, id)
        return Design(network, blocked_coins(units.codes, block, np.array([*shares.values()])), tuple(shares), plan)

    if clusters is not None:
        best = score_clusters(network, unit_coins(network, clusters, id).codes, xi)
    elif network.edges and phi:
        best = cluster(network, xi, seed=seed, progress=lambda fraction: report(0.4 * fraction))
    else:
        best = score_clusters(network, network.rank, xi)
    bernoulli = Score(network.units, float((network.degree > 0).mean()), 1 / network.units)
    forced = _forced_method(method, network, supplied=clusters is not None)
    choice = decide(Score(best.clusters, best.bias, best.variance), bernoulli, phi, sd, rule, forced)

    if choice.method == "cluster" and clusters is None and network.edges:
        xis = min(max(xi, XI_A_SHARE / min(shares.values())), 4.0 * network.units) * XI_STEPS
        found = frontier(network, xis, seed=seed, start=best.labels, progress=lambda part: report(0.4 + 0.3 * part))
        design, candidates = _lowest_expected_error(found, design_of, options, baselines, report)
        choice = replace(choice, candidates=tuple(replace(c, expected_rmse=c.expected_rmse * sd) for c in candidates))
    else:
        design = design_of(clusters if choice.method == "cluster" else None)
        check_analysable(design.coins, design.arms)
        design = with_estimator(design, options, baselines)
    if design.method != choice.method:
        choice = replace(choice, method=design.method, reason=_NO_CLUSTERS)
    report(1.0)
    return replace(design, choice=choice)


_NO_CLUSTERS = "Randomise unit by unit: no usable clustering has more than one unit in a cluster."


def _forced_method(method: str, network: Network, supplied: bool) -> Method | None:
    """Without ties nothing can be scored, and the clusters that a user names are the only sign of interference."""
    if method == "cluster" and not (supplied or network.edges):
        raise InputError("A cluster design needs ties to find the clusters in, or `clusters` of your own.")
    if method == "auto":
        return "cluster" if supplied and not network.edges else None
    return "cluster" if method == "cluster" else "bernoulli"


def _lowest_expected_error(
    found: list[Clustering],
    design_of: Callable[[Any, bool], Design],
    options: AnalysisOptions,
    baselines: list[Floats],
    report: Progress,
) -> tuple[Design, list[Candidate]]:
    """Walk the frontier from small clusters to large, until the expected error has clearly turned upwards."""
    best = design_of(None, False)
    check_analysable(best.coins, best.arms)
    noise, plan = baseline_noise(best.network, baselines), best.plan.amended(**options)
    asked = options.get("estimator") or (plan.estimator if plan.estimator == "exposure" else None)
    candidates: list[Candidate] = []
    for done, one in enumerate(found, 1):
        design = replace(design_of(one.labels, True), plan=plan)
        repeated = candidates and (candidates[-1].bias, candidates[-1].variance) == (one.bias, one.variance)
        if repeated or not is_analysable(design.coins):
            continue
        expected = forecast(design, noise, plan.in_sds().spillover or 0.0)
        estimator = asked or expected.estimator
        error = getattr(expected, estimator)
        if all(error < other.expected_rmse for other in candidates):
            best = replace(design, plan=replace(plan, estimator=estimator))
        candidates.append(Candidate(one.xi, one.clusters, one.bias, one.variance, error))
        report(0.7 + 0.3 * done / len(found))
        if error > 1.15 * min(other.expected_rmse for other in candidates):
            break
    if not candidates:
        return with_estimator(best, options, baselines), []
    lowest = min(candidates, key=lambda candidate: candidate.expected_rmse)
    return best, [replace(candidate, chosen=candidate is lowest) for candidate in candidates]
