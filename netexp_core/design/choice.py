"""Bernoulli against cluster randomisation, by worst-case error."""

import math
from dataclasses import dataclass
from typing import Literal, NamedTuple

Method = Literal["bernoulli", "cluster"]
Rule = Literal["sqrt(K)*phi", "sqrt(K*phi)"]
RULE_OF_THUMB = 2.3


class Score(NamedTuple):
    """What a clustering's worst-case error depends on."""

    clusters: int
    bias: float  # b: the mean share of a unit's neighbours that lie in another cluster
    variance: float  # v: the sum of squared cluster shares

    def worst_case_mse(self, spillover: float, outcome_sd: float) -> float:
        """Of a difference in means, when outcomes within a cluster move together."""
        return (spillover * self.bias) ** 2 + 4 * outcome_sd**2 * self.variance


@dataclass(frozen=True)
class Candidate:
    """A clustering on the bias-variance frontier, and the RMSE to expect from it, in the outcome's units."""

    xi: float
    clusters: int
    bias: float
    variance: float
    expected_rmse: float
    chosen: bool = False


@dataclass(frozen=True)
class Choice:
    """The decision and its grounds. The figures describe the best clustering found, or the user's own."""

    method: Method
    reason: str
    rule: Rule
    statistic: float  # of `rule`
    threshold: float  # of `rule`; infinite where clusters remove no bias
    statistics: dict[str, float]  # by rule
    thresholds: dict[str, float]
    spillover: float
    outcome_sd: float
    clusters: int
    effective_clusters: float
    bias: float
    bernoulli_bias: float
    cluster_rmse: float  # worst case, in the outcome's units
    bernoulli_rmse: float
    candidates: tuple[Candidate, ...] = ()


def decide(
    clustered: Score, bernoulli: Score, spillover: float, outcome_sd: float, rule: Rule, method: Method | None = None
) -> Choice:
    """Apply the rule. A given `method` overrides its verdict, and the reason then says what the rule preferred."""
    effective, ratio = 1 / clustered.variance, spillover / outcome_sd
    removed = bernoulli.bias**2 - clustered.bias**2
    statistics = {"sqrt(K)*phi": math.sqrt(effective) * ratio, "sqrt(K*phi)": math.sqrt(effective * ratio)}
    thresholds = {"sqrt(K)*phi": 2 / math.sqrt(removed) if removed > 1e-12 else math.inf, "sqrt(K*phi)": RULE_OF_THUMB}
    statistic, threshold = statistics[rule], thresholds[rule]
    cluster_rmse, bernoulli_rmse = (math.sqrt(s.worst_case_mse(spillover, outcome_sd)) for s in (clustered, bernoulli))
    useless = math.isinf(thresholds["sqrt(K)*phi"])
    verdict: Method = "cluster" if statistic > threshold and not useless else "bernoulli"

    if not bernoulli.bias:
        grounds = "no unit has a neighbour, so there is no spillover for clusters to contain"
    elif useless:
        grounds = "at this spillover, no clustering removes enough bias to pay for the noise that it adds"
    elif verdict == "cluster":
        grounds = (
            f"{rule} is {statistic:.3g}, above the threshold of {threshold:.3g}, so the spillover that "
            "clusters contain outweighs the noise that they add"
        )
    else:
        grounds = f"{rule} is {statistic:.3g}, not above the threshold of {threshold:.3g}"
        if cluster_rmse < bernoulli_rmse:
            grounds += "; clusters have the lower worst-case error, but a close call goes to the simpler design"
        else:
            grounds += ", so clusters would add more noise than the bias that they remove"
    action = {"cluster": "Randomise by cluster", "bernoulli": "Randomise unit by unit"}
    if method in (None, verdict):
        reason = f"{action[verdict]}: {grounds}."
    else:
        reason = f"{action[method or verdict]}, as asked, although the rule prefers the other design: {grounds}."
    return Choice(
        method or verdict, reason, rule, statistic, threshold, statistics, thresholds, spillover, outcome_sd,
        clustered.clusters, effective, clustered.bias, bernoulli.bias, cluster_rmse, bernoulli_rmse,
    )  # fmt: skip
