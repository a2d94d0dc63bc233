"""The mean outcome under any policy on a network, by targeted maximum likelihood.

The estimand is the expected mean outcome, over the units that have one, had treatments been drawn from the policy.
It assumes that an outcome depends on treatments only through the unit's own and the summaries of its friends', and
that treatments are as good as random given the covariates. The estimate is consistent if either the outcome model
or the exposures' densities are right.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple, Unpack

import numpy as np

from ..arrays import Floats
from ..errors import EstimationError, InputError, check_choice
from ..estimates import CLEAR_OF_ZERO, Estimate
from ..network import Network
from .policies import Policy, as_policy
from .study import Options, Study, StudyOptions, prepare_study
from .targeting import Estimator, Evaluation, evaluate
from .variance import Reach, simultaneous_level
from .weights import Support

Variance = Literal["conditional", "unconditional", "adjacent", "latent", "latent unconditional"]
VARIANCES: dict[Variance, tuple[Reach, str]] = {
    "conditional": ("none", "variance given covariates"),
    "unconditional": ("none", "unconditional variance"),
    "adjacent": ("adjacent", "variance with dependence between friends"),
    "latent": ("latent", "variance with latent dependence"),
    "latent unconditional": ("latent", "unconditional variance with latent dependence"),
}
ESTIMATORS = {"tmle": "network TMLE", "g-computation": "g-computation", "weighting": "inverse weighting"}
SHARES = tuple(step / 10 for step in range(11))


def network_tmle(
    network: Network,
    treated: Any,
    outcome: Any,
    *,
    policy: Any,
    against: Any = None,
    variance: Variance = "conditional",
    level: float = 0.95,
    **options: Unpack[StudyOptions],
) -> Estimate:
    """The mean outcome under the policy, or its difference from that under `against`.

    `treated` is an array of 0 and 1, whose densities are then estimated, or an Assignment, which makes them exact.
    """
    fit = fit_policies(network, treated, outcome, variance=variance, **options)
    return fit.mean(policy, level=level) if against is None else fit.contrast(policy, against, level=level)


def fit_policies(
    network: Network, treated: Any, outcome: Any, *, variance: Variance = "conditional", **options: Unpack[StudyOptions]
) -> "PolicyFit":
    """Fit the models once, for any number of policies."""
    check_choice("variance", variance, VARIANCES)
    return PolicyFit(prepare_study(network, treated, outcome, Options(**options)), variance)


class RolloutPoint(NamedTuple):
    """`band` is `estimate` with the wider interval that holds at every share together."""

    share: float
    estimate: Estimate
    band: Estimate
    support: Support


@dataclass(frozen=True, eq=False, repr=False)
class PolicyFit:
    """A policy is a probability, one for each unit, a Policy, or what `evaluate` returned, which saves its work."""

    study: Study
    variance: Variance

    def evaluate(self, policy: Any) -> Evaluation:
        study = self.study
        if isinstance(policy, Evaluation):
            return policy if policy.study is study else evaluate(study, policy.policy)
        return evaluate(study, as_policy(policy, study.setting.network, study.treated, study.options.id))

    def support(self, policy: Any) -> Support:
        """The weights, their effective sample size, and how much of the policy lies outside the data."""
        return self.evaluate(policy).support

    def mean(self, policy: Any, *, estimator: Estimator = "tmle", level: float = 0.95) -> Estimate:
        return self._estimates([self.evaluate(policy)], np.ones((1, 1)), estimator, level)[0][0]

    def contrast(
        self, policy: Any, against: Any = 0, *, estimator: Estimator = "tmle", level: float = 0.95
    ) -> Estimate:
        """The mean under one policy, less that under another."""
        both = [self.evaluate(policy), self.evaluate(against)]
        return self._estimates(both, np.array([[1.0], [-1.0]]), estimator, level)[0][0]

    def lift(self, policy: Any, against: Any = 0, *, level: float = 0.95) -> Estimate:
        """The contrast as a share of the second mean, by the delta method."""
        top, bottom = self.evaluate(policy), self.evaluate(against)
        base = self.mean(bottom)
        if base.value <= CLEAR_OF_ZERO * (math.hypot(base.se, base.model_se) + base.bias):
            raise EstimationError(f"There is no relative lift: the {base.estimand} is not clearly above zero.")
        slopes = np.array([[1.0], [-top.value / base.value]]) / base.value
        linear = self._estimates([top, bottom], slopes, "tmle", level)[0][0]
        return linear.restated(value=top.value / base.value - 1, estimand="relative lift")

    def rollout(
        self, shares: Sequence[Any] = SHARES, *, against: Any = None, level: float = 0.95
    ) -> list[RolloutPoint]:
        """The mean, or its difference from `against`, as a growing share of units is treated at random."""
        if not len(shares):
            raise InputError("`shares` is empty. Give at least one share between 0 and 1.")
        points, slopes = [self.evaluate(share) for share in shares], np.eye(len(shares))
        if against is not None:
            points, slopes = [*points, self.evaluate(against)], np.vstack([slopes, -np.ones(len(shares))])
        estimates, covariance = self._estimates(points, slopes, "tmle", level)
        together = simultaneous_level(covariance, level)
        return [
            RolloutPoint(
                round(float(point.policy.chance.mean()), 12), item, item.restated(level=together), point.support
            )
            for point, item in zip(points, estimates, strict=False)
        ]

    def bootstrap(self, policy: Any, against: Any = None, *, draws: int = 200, level: float = 0.95) -> Estimate:
        """The parametric bootstrap: redraw independent outcomes from the model, and estimate again."""
        study, model = self.study, self.study.model
        if study.pairs.clusters is not None or self.variance != "conditional":
            raise EstimationError(
                "The bootstrap draws independent outcomes, so it cannot allow for clusters or another `variance`. "
                "Use `mean` or `contrast`."
            )
        if draws < 2:
            raise InputError(f"`draws` is {draws}, but must be at least 2.")
        points = [self.evaluate(item) for item in (policy, against) if item is not None]
        signs, rank = np.array([1.0, -1.0])[: len(points)], study.setting.network.rank
        if model.glm.family == "logistic" and not study.binary:
            raise EstimationError('A logistic model cannot redraw fractional outcomes. Use `family="linear"`.')
        rng, values = np.random.default_rng(study.options.seed), []
        for _ in range(draws):
            if model.glm.family == "logistic":
                outcome = (rng.random(len(rank))[rank] < model.fitted).astype(float)
            else:
                outcome = model.fitted + model.unshrunk * rng.normal(size=len(rank))[rank]
            values.append(signs @ [point.refitted(outcome).value for point in points])
        analytic = self._estimates(points, signs[:, None], "tmle", level)[0][0]
        method = analytic.method.replace(VARIANCES[self.variance][1], "parametric bootstrap")
        return analytic.restated(se=np.std(values, ddof=1), df=min(analytic.df, draws - 1), method=method)

    @property
    def hub_ratio(self) -> float:
        """The largest degree squared over the number of units, hubs aside. The theory needs it to be small."""
        network, hubs = self.study.setting.network, self.study.pairs.hubs
        reach = np.maximum(network.degree, np.diff(network.neighbours.followers.indptr))
        return float(reach[~hubs].max()) ** 2 / network.units

    def _estimates(
        self, points: Sequence[Evaluation], slopes: Floats, estimator: Estimator, level: float
    ) -> tuple[list[Estimate], Floats]:
        """An estimate for each column of (points, estimates) `slopes`, and their covariance."""
        values, influence, expected, prior, bias = map(
            np.array, zip(*(p.linearised(estimator) for p in points), strict=True)
        )
        pairs, corrected = self.study.pairs, not self.study.options.textbook
        variance, df, covariance = pairs.spread(influence.T @ slopes, VARIANCES[self.variance][0], corrected)
        # Where the weight falls on few rare events, their residuals can all happen to be small.
        variance = np.maximum(variance, ((expected.T @ slopes) ** 2).sum(axis=0))
        if "unconditional" in self.variance:
            added = pairs.spread(np.array([point.by_covariates for point in points]).T @ slopes, "latent")
            total = variance + added.variance
            df = np.maximum(total**2 / np.maximum(variance**2 / df + added.variance**2 / added.df, 1e-300), 1)
            variance, covariance = total, covariance + added.covariance
        estimates = []
        for column, own in enumerate(slopes.T):
            used = [point for point, slope in zip(points, own, strict=True) if slope]
            same = len(used) == 2 and _same(used[0].policy, used[1].policy)
            estimates.append(
                Estimate.from_se(
                    values @ own,
                    math.sqrt(variance[column]),
                    df[column] if corrected else math.inf,
                    estimand=self._estimand(used),
                    method=self._method(used, estimator),
                    level=level,
                    bias=0.0 if same else bias @ np.abs(own),
                    model_se=float(np.linalg.norm(own @ prior)),
                )
            )
        return estimates, covariance

    def _estimand(self, points: Sequence[Evaluation]) -> str:
        first, *second = (point.policy.name for point in points)
        text = f"effect of {first} against {second[0]}" if second else f"mean outcome with {first}"
        hubs = int(self.study.pairs.hubs.sum())
        return text + " among friends" * self.study.options.peers_only + f", given {hubs:,} hubs" * bool(hubs)

    def _method(self, points: Sequence[Evaluation], estimator: Estimator) -> str:
        study = self.study
        pooled = study.options.chain or not study.setting.by_level or any(p.policy.ties is not None for p in points)
        densities = "estimated" if pooled else study.densities
        text = f"{ESTIMATORS[estimator]}, {densities} densities, {VARIANCES[self.variance][1]}"
        text += ", clustered" * (study.pairs.clusters is not None)
        if self.hub_ratio > 1:
            text += f"; hubs strain the theory (largest degree squared over units is {self.hub_ratio:,.1f})"
        if (worst := max((point.support for point in points), key=lambda item: item.unsupported)).extrapolated:
            text += f"; {worst.unsupported:.0%} of it is the outcome model's extrapolation"
        return text


def _same(first: Policy, second: Policy) -> bool:
    equal = np.array_equal(first.chance, second.chance) and np.array_equal(first.clusters, second.clusters)
    return equal and first.ties is second.ties
