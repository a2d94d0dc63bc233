"""The sections of the design report."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

import netexp_core as ne
from netexp_core.design.choice import Score
from netexp_registry.population import Population
from netexp_registry.spec import Spec

from .balance import balance
from .detectable import detectable
from .sections import Summary, assemble

MOST_EXACT_SIZES = 8
LARGEST_GAIN_SHOWN = 0.5  # a bound that leaves more room than this says little


@dataclass(frozen=True)
class Study:
    """What a section of the design report may draw on."""

    design: ne.Design
    population: Population
    spec: Spec

    @cached_property
    def used(self) -> Score:
        """The clusters in use."""
        design = self.design
        labels = design.clusters if design.method == "cluster" else design.network.rank
        scored = ne.score_clusters(design.network, labels, xi=0.0)
        return Score(scored.clusters, scored.bias, scored.variance)


def decision(study: Study) -> Summary:
    """The design in use. Its clusters need not be those on which the rule was decided."""
    design, network = study.design, study.design.network
    choice = design.choice
    used, coins = study.used, choice.bernoulli.clusters if choice and choice.bernoulli else network.units
    return {
        "method": design.method,
        "units": network.units,
        "edges": network.edges,
        "clusters": design.coins.count,
        "effective_clusters": 1 / used.variance,
        "bias": used.bias,
        "statistic": choice and choice.statistic,
        "threshold": choice and choice.threshold,
        "reason": choice and choice.reason,
        "grouped": coins if coins < network.units else None,  # groups that stay together, and free units
        "isolated": np.count_nonzero(network.degree == 0),
        "directed": network.directed,
        "weighted": network.weighted,
        "assigned_column": study.spec.design.assigned,
        "observational": study.spec.design.observational,
        "cluster_column": study.spec.design.clusters,
    }


def rule(study: Study) -> Summary:
    """Both statistics and both worst-case errors, each error split into bias and noise that add in squares."""
    choice, network = study.design.choice, study.design.network
    if choice is None or choice.bernoulli is None or not network.edges:
        return {}
    candidates = [
        ("bernoulli", 1 / choice.bernoulli.variance, choice.bernoulli_bias, choice.bernoulli_rmse),
        ("cluster", choice.effective_clusters, choice.bias, choice.cluster_rmse),
    ]
    return {
        "rule": {
            "method": choice.method,
            "spillover": choice.spillover,
            "spillover_range": choice.spillover_range,
            "outcome_sd": choice.outcome_sd,
            "clusters": choice.clusters,
            "effective_clusters": choice.effective_clusters,
            "bias": choice.bias,
            "bernoulli_bias": choice.bernoulli_bias,
            "bernoulli_coins": choice.bernoulli.clusters,
            "statistics": [
                {
                    "name": name,
                    "value": value,
                    "threshold": choice.thresholds[name],
                    "above": value > choice.thresholds[name],
                    "decides": name == choice.rule,
                }
                for name, value in choice.statistics.items()
            ],
            "errors": [
                {
                    "method": method,
                    "rmse": rmse,
                    "bias": choice.spillover * bias,
                    "noise": 2 * choice.outcome_sd / math.sqrt(effective),
                }
                for method, effective, bias, rmse in candidates
            ],
        }
    }


def frontier(study: Study) -> Summary:
    """Bias against effective clusters, where the decision flips, and how much a better clustering could gain."""
    choice, settings = study.design.choice, study.spec.design
    if choice is None or choice.bernoulli is None or not choice.frontier:
        return {}
    decided = Score(choice.clusters, choice.bias, 1 / choice.effective_clusters)
    marks = {"bernoulli": choice.bernoulli, "chosen": study.used}
    if settings.clusters or decided.clusters not in (choice.bernoulli.clusters, study.used.clusters):
        marks["own" if settings.clusters else "decided"] = decided
    # Rounded up, so that what the page says is still true.
    gain = math.ceil(100 * (1 - (choice.lower_bound or 0.0) / choice.objective)) / 100
    return {
        "frontier": {
            "points": [_point(score) for score in choice.frontier],
            "marks": {name: _point(score) for name, score in marks.items()},
            "verdict": choice.verdict,
            "flips_at": choice.flips_at,
            "regret": choice.regret,
            "most_gain": gain if gain <= LARGEST_GAIN_SHOWN else None,
            "constrained": bool(settings.largest_cluster or settings.fewest_clusters or settings.together),
        }
    }


def _point(score: Score) -> Summary:
    return {"share": score.bias, "count": round(1 / score.variance), "log_count": -math.log10(score.variance)}


def cluster_sizes(study: Study) -> Summary:
    """A histogram with a bin for each size if there are few, and otherwise for each doubling."""
    if study.design.method != "cluster":
        return {}
    sizes = study.design.coins.sizes
    distinct, counts = np.unique(sizes, return_counts=True)
    bin_of = distinct if len(distinct) <= MOST_EXACT_SIZES else np.ceil(np.log2(distinct))
    units = study.design.network.units
    bins = []
    for label in np.unique(bin_of):
        inside, clusters = distinct[bin_of == label], counts[bin_of == label]
        bins.append(
            {
                "smallest": inside[0],
                "largest": inside[-1],
                "clusters": clusters.sum(),
                "share": inside @ clusters / units,
            }
        )
    return {
        "cluster_sizes": {
            "smallest": distinct[0],
            "median": np.median(sizes),
            "largest": distinct[-1],
            "largest_share": distinct[-1] / units,
            "bins": bins,
        }
    }


def plan(study: Study) -> Summary:
    """How the coins are drawn, and the analysis that is fixed with them."""
    design, coins = study.design, study.design.coins
    return {
        "plan": {
            "estimator": design.plan.estimator,
            "spillover": design.plan.spillover,
            "outcome_sd": design.plan.outcome_sd,
            "covariates": list(study.population.covariates),
            "metrics": list(study.spec.metrics),
            "blocks": len(coins.shares),
            "scheme": design.scheme,
            "saturations": design.saturations,
            "arms": [
                {"arm": arm, "share": coins.sizes @ design.chances()[coins.block, index] / design.network.units}
                for index, arm in enumerate(design.arms)
            ],
        }
    }


def enrolment(study: Study) -> Summary:
    settings = study.spec.enrolment
    return {"enrolment": {"holdout": settings.holdout, "ramp": settings.ramp}} if settings.has_waves else {}


SECTIONS = {
    "decision": decision,
    "rule": rule,
    "frontier": frontier,
    "cluster_sizes": cluster_sizes,
    "balance": balance,
    "detectable": detectable,
    "plan": plan,
    "enrolment": enrolment,
}


def summarise_design(design: ne.Design, population: Population, spec: Spec) -> Summary:
    """The design and its grounds. The size of the summary does not grow with the population."""
    return assemble(SECTIONS, Study(design, population, spec))
