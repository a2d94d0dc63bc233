"""From a network and a belief about spillover to a design."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import Any, Unpack, get_args

import numpy as np

from ..arrays import Floats, Ints
from ..assignment import Design
from ..clustering.constraints import Constraints
from ..clustering.graph import sorted_adjacency
from ..clustering.multilevel import Progress
from ..clustering.objective import Clustering, in_network_order, score, score_clusters, with_bias
from ..clustering.problem import Problem, best_at
from ..clustering.search import part
from ..covariates import is_categorical, numeric_columns
from ..errors import DesignError, InputError, check_choice
from ..interference.exposures import check_layers
from ..network import Network
from ..tables import unit_columns, unit_values
from .arms import arm_shares
from .balancing import balanced
from .choice import Candidate, Method, Rule, Score, bernoulli_action, decide
from .grouping import coin_blocks, commonest_block, unit_coins, unit_labels
from .plan import AnalysisOptions, Balancing, Plan, checked_spillover
from .planning import baseline_noise, forecast, with_estimator
from .spillovers import Options
from .stages import first_stage, two_stage
from .strata import blocked_coins, check_analysable, check_block_sizes, is_analysable
from .survey import Survey, score_of, survey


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
    largest_cluster: int | None = None,
    fewest_clusters: int | None = None,
    together: Any = None,
    blocks: Any = None,
    balance: Balancing = "auto",
    saturations: Sequence[float] | None = None,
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

    With a range `[low, high]`, the rule is applied where it gives the least regret, expected errors are averaged
    over the range, and the analysis allows for its top. `largest_cluster`, `fewest_clusters` and `together` are
    `Constraints`. Groups that stay together share a coin under the Bernoulli design too.

    `balance` makes the arms alike on the covariates. The methods "saturation" and "mixed" have two stages.
    """
    check_choice("method", method, ["auto", *get_args(Method), "saturation", "mixed"])
    check_choice("balance", balance, get_args(Balancing))
    check_choice("rule", rule, get_args(Rule))
    if spillover is None and network.edges:
        raise InputError("`spillover` is needed: the most that treating all of a unit's neighbours could move it.")
    (low, high), sd = checked_spillover(spillover or 0.0, outcome_sd), outcome_sd or 1.0
    shares, report = arm_shares(arms, control), progress or (lambda fraction: None)
    if network.units < 2 * len(shares):
        raise DesignError(f"{network.units} units are too few for {len(shares)} arms. An arm needs at least 2.")
    levels, columns = first_stage(method, saturations, shares), unit_columns(network, covariates, id)
    if levels and (balance not in ("auto", "none") or Plan().amended(**options).estimator == "exposure"):
        raise DesignError(
            f"The {method} design has its own draw and estimator. Remove `balance` and the exposure model."
        )
    baselines = list(numeric_columns({name: v for name, v in columns.items() if not is_categorical(v)}).values())
    plan = Plan(spillover=high, outcome_sd=outcome_sd, block_effects=blocks is not None)
    check_layers(network, plan.amended(**options))
    forced, ends = _forced_method(method, network, supplied=clusters is not None), (low / sd, high / sd)

    groups = None if together is None else unit_values(network, together, "together", id)
    constraints = Constraints(largest_cluster, fewest_clusters, groups)
    finest = _finest(network, constraints)
    bernoulli = score_of(finest)
    grouped = bernoulli.clusters < network.units
    offered = [bernoulli if clusters is None else _own_score(network, clusters, constraints, id)]

    def design_of(labels: Any, found: bool = False) -> Design:
        if labels is None and grouped:
            labels, found = finest.labels, True
        units = unit_coins(network, labels, id)
        if found and blocks is not None:
            block: Ints = commonest_block(units.codes, unit_labels(network, blocks, "blocks", id).codes)
        else:
            block = coin_blocks(network, units, blocks, id)
            check_block_sizes(block, len(shares))
        return Design(network, blocked_coins(units.codes, block, np.array([*shares.values()])), tuple(shares), plan)

    surveyed = Survey([], [])
    if network.edges:
        # The prepared graph is let go at once, before the forecasts need the memory.
        surveyed = survey(
            Problem(network, constraints, seed), ends, rule, forced, min(shares.values()), part(report, 0, 0.6),
            supplied=clusters is not None,
        )  # fmt: skip
    frontier = surveyed.frontier()
    on_offer = Options(frontier if frontier and clusters is None else offered, bernoulli, rule)
    working, regret = on_offer.least_regret(*ends, forced)
    phi, flip = high if working == ends[1] else working * sd, on_offer.flip(working)
    choice = decide(on_offer.best(working), bernoulli, phi, sd, rule, forced, grouped)
    choice = replace(choice, frontier=frontier, flips_at=flip and flip * sd)
    if low < high:
        choice = replace(choice, spillover_range=(low, high), regret=regret)

    # The root mean square of a spillover that is equally likely anywhere in the range, as a share of its top.
    typical = math.sqrt((1 + low / high + (low / high) ** 2) / 3) if high else 1.0
    if choice.method == "cluster" and clusters is None:
        found = [best_at(surveyed.found, xi) for xi in surveyed.ladder]
        del surveyed
        design, candidates = _lowest_expected_error(found, design_of, options, baselines, typical, part(report, 0.6, 1))
        choice = replace(choice, candidates=tuple(replace(c, expected_rmse=c.expected_rmse * sd) for c in candidates))
    else:
        del surveyed
        design = design_of(clusters if choice.method == "cluster" else None)
        check_analysable(design.coins, design.arms)
        design = with_estimator(design, options, baselines, typical)
    if choice.method == "cluster" and design.coins.count == bernoulli.clusters:
        grounds = f"no usable clustering has more than one {'group' if grouped else 'unit'} in a cluster"
        choice = replace(choice, method="bernoulli", reason=f"{bernoulli_action(grouped)}: {grounds}.")
    design = replace(design, choice=choice, covariates=columns)
    if levels:
        given = np.zeros(network.units, int) if blocks is None else unit_labels(network, blocks, "blocks", id).codes
        design = two_stage(design, commonest_block(design.clusters, given), levels, method)
    else:
        design = balanced(design, balance)
    report(1.0)
    return design


def _finest(network: Network, constraints: Constraints) -> Clustering:
    """The Bernoulli design, in which each group that stays together shares a coin."""
    labels = constraints.finest(network)
    if constraints.together is None:
        return with_bias(labels, (network.degree > 0).mean(), 0.0)
    return in_network_order(network, score(sorted_adjacency(network), labels, 0.0))


def _own_score(network: Network, clusters: Any, constraints: Constraints, id: str | None) -> Score:
    labels = unit_coins(network, clusters, id).codes
    if breach := constraints.breach(network, labels):
        raise InputError(f"`clusters` break a constraint: {breach}. Change the clusters, or the constraint.")
    return score_of(score_clusters(network, labels, 0.0))


def _forced_method(method: str, network: Network, supplied: bool) -> Method | None:
    """Without ties nothing can be scored, and the clusters that a user names are the only sign of interference."""
    if method not in ("auto", "bernoulli") and not (supplied or network.edges):
        raise InputError("A cluster design needs ties to find the clusters in, or `clusters` of your own.")
    if method == "auto":
        return "cluster" if supplied and not network.edges else None
    return "bernoulli" if method == "bernoulli" else "cluster"


def _lowest_expected_error(
    found: list[Clustering],
    design_of: Callable[[Any, bool], Design],
    options: AnalysisOptions,
    baselines: list[Floats],
    typical: float,
    report: Progress,
) -> tuple[Design, list[Candidate]]:
    """Walk the frontier from small clusters to large, until the expected error has clearly turned upwards."""
    best = design_of(None, False)
    check_analysable(best.coins, best.arms)
    noise, plan = baseline_noise(best.network, baselines), best.plan.amended(**options)
    asked = options.get("estimator") or (plan.estimator if plan.estimator == "exposure" else None)
    candidates: list[Candidate] = []
    for done, one in enumerate(found, 1):
        if candidates and (candidates[-1].bias, candidates[-1].variance) == (one.bias, one.variance):
            continue
        design = replace(design_of(in_network_order(best.network, one).labels, True), plan=plan)
        if not is_analysable(design.coins):
            continue
        expected = forecast(design, noise, plan.in_sds().spillover or 0.0, one.bias, typical)
        estimator = asked or expected.estimator
        error = getattr(expected, estimator)
        if all(error < other.expected_rmse for other in candidates):
            best = replace(design, plan=replace(plan, estimator=estimator))
        candidates.append(Candidate(one.xi, one.clusters, one.bias, one.variance, error))
        report(done / len(found))
        if error > 1.15 * min(other.expected_rmse for other in candidates):
            break
    if not candidates:
        return with_estimator(best, options, baselines, typical), []
    lowest = min(candidates, key=lambda candidate: candidate.expected_rmse)
    return best, [replace(candidate, chosen=candidate is lowest) for candidate in candidates]
