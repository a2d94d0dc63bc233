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

    def objective(self, xi: float) -> float:
        return self.bias**2 + xi * self.variance

    def worst_case_mse(self, spillover: float, outcome_sd: float) -> float:
        """Of a difference in means, when outcomes within a cluster move together."""
        return (spillover * self.bias) ** 2 + 4 * outcome_sd**2 * self.variance


def xi_for(spillover: float) -> float:
    """The price of variance against squared bias, for a spillover in outcome SDs. It is always finite and above 0."""
    return 4 / min(max(spillover, 1e-140), 1e70) ** 2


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
    spillover: float  # at which the rule was applied
    outcome_sd: float
    clusters: int
    effective_clusters: float
    bias: float
    bernoulli_bias: float
    cluster_rmse: float  # worst case, in the outcome's units
    bernoulli_rmse: float
    candidates: tuple[Candidate, ...] = ()
    verdict: Method | None = None  # the rule's own, whatever method was asked for
    bernoulli: Score | None = None  # with a coin for each group that stays together
    frontier: tuple[Score, ...] = ()  # from the finest clustering found to the coarsest
    flips_at: float | None = None  # the nearest spillover past which the verdict changes, if any does
    spillover_range: tuple[float, float] | None = None
    regret: float | None = None  # over that range, the largest ratio of the worst-case MSE to the least on offer
    lower_bound: float | None = None  # on `objective`, for any clustering; the design step fills it in

    @property
    def xi(self) -> float:
        return xi_for(self.spillover / self.outcome_sd)

    @property
    def objective(self) -> float:
        return self.bias**2 + self.xi / self.effective_clusters


def bernoulli_action(grouped: bool) -> str:
    return "Randomise group by group" if grouped else "Randomise unit by unit"


def decide(
    clustered: Score,
    bernoulli: Score,
    spillover: float,
    outcome_sd: float,
    rule: Rule,
    method: Method | None = None,
    grouped: bool = False,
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
        grounds = (
            f"no unit has a neighbour{' outside its group' * grouped}, so there is no spillover for clusters to contain"
        )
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
    action = {"cluster": "Randomise by cluster", "bernoulli": bernoulli_action(grouped)}
    if method == "cluster" and not bernoulli.bias:
        reason = f"{action[method]}, as asked. With no ties between them, spillover is taken to stay within each."
    elif method in (None, verdict):
        reason = f"{action[verdict]}: {grounds}."
    else:
        reason = f"{action[method or verdict]}, as asked, although the rule prefers the other design: {grounds}."
    return Choice(
        method or verdict, reason, rule, statistic, threshold, statistics, thresholds, spillover, outcome_sd,
        clustered.clusters, effective, clustered.bias, bernoulli.bias, cluster_rmse, bernoulli_rmse,
        verdict=verdict, bernoulli=bernoulli,
    )  # fmt: skip
