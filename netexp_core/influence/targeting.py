"""One policy's mean outcome by three estimators, each with its influences."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import Literal, NamedTuple

import numpy as np

from ..arrays import Floats
from ..errors import EstimationError, InputError, check_choice
from ..regression.glm import fit_glm
from .laws import flips, holding
from .outcome import Average, OutcomeFit
from .policies import Policy
from .scenarios import Scenario, drawn, from_chances, from_law
from .study import Study
from .summaries import CONNECTED, LOG_DEGREE
from .weights import EXTRAPOLATED, Support, chain_support, exact_support, pooled_support

Estimator = Literal["tmle", "g-computation", "weighting"]
POOLED_ROWS = 200_000  # of draws from the policy, to which a pooled density is fitted


class Linearised(NamedTuple):
    """An estimate, whose error is close to the sum of `influence`."""

    value: float
    influence: Floats
    expected: Floats  # the influences' standard deviations under a logistic model, with their weights' signs
    prior: Floats  # the influence of the rows that the prior added
    bias: float  # the most that extrapolation is allowed to have missed


@dataclass(frozen=True, eq=False)
class Evaluation:
    """A policy under a fitted model."""

    study: Study
    policy: Policy
    support: Support
    model: OutcomeFit
    average: Average

    @cached_property
    def trust(self) -> float:
        """The share of the targeting step that is taken. The weights say nothing of the exposures beyond their cap."""
        return 1 - self.support.modelled if self.support.weights.any() else 0.0

    @property
    def value(self) -> float:
        return self.average.initial + self.trust * (self.average.shifted - self.average.initial)

    def linearised(self, estimator: Estimator) -> Linearised:
        check_choice("estimator", estimator, ("tmle", "g-computation", "weighting"))
        model, weights, options = self.model, self.support.weights, self.study.options
        scale = options.drift * float(model.y[model.included].std())
        nothing = np.zeros_like(weights), np.zeros(model.layout.width - 1)
        if estimator == "weighting":
            if self.support.modelled >= EXTRAPOLATED:
                raise EstimationError(
                    f"Weighting cannot reach {self.support.modelled:.0%} of the exposures under {self.policy.name}. "
                    "Choose a policy nearer to the study, or an estimator that uses the outcome model."
                )
            shares = weights / weights.sum()
            value = float(shares @ model.y)
            return Linearised(value, shares * (model.y - value), *nothing, scale * self.support.modelled)
        value, trust = (self.value, self.trust) if estimator == "tmle" else (self.average.initial, 0.0)
        bias = scale * self.support.distance
        if options.textbook and estimator == "tmle":
            return Linearised(value, weights * model.residuals / self.support.units, *nothing, bias)
        # An outcome moves the estimate through the targeting step, and through whatever of the model's coefficients
        # that step does not undo. The second part keeps the variance right when the weights are wrong or capped.
        gradient = self.average.gradient
        direct = weights * (trust * gradient[0] / max(float(weights @ model.slope), 1e-300))
        through = model.inverse @ (gradient - (direct * model.slope) @ model.x)
        effect = direct + model.x @ through
        expected = effect * np.sqrt(model.slope) if self.study.binary and model.glm.family == "logistic" else nothing[0]
        return Linearised(value, effect * model.unshrunk, expected, through[1:] / 2 * model.has_prior, bias)

    @property
    def by_covariates(self) -> Floats:
        """The influence of the covariates. The network is held fixed, so what degree explains is left out."""
        columns, included = self.study.on(self.policy.ties).columns, self.study.included
        x = np.column_stack([included, columns[CONNECTED], columns[LOG_DEGREE], columns[LOG_DEGREE] ** 2])
        parts = self.average.by_unit
        return (parts - fit_glm(x, parts, family="linear", weights=included.astype(float)).predict(x)) * included

    def refitted(self, outcome: Floats) -> "Evaluation":
        """The same policy and weights, with other outcomes."""
        scenarios = _scenarios(self.study, self.policy, _law(self.study, self.policy))
        return _target(self.study, self.policy, self.support, self.study.fitted_to(outcome), scenarios)


def evaluate(study: Study, policy: Policy) -> Evaluation:
    """`policy` has a chance for each unit."""
    model, law = study.model, _law(study, policy)
    if law is not None and policy.ties is None and study.options.chain is None:
        alike = study.coins is not None and not study.coins.uneven
        support = exact_support(study.setting, law, study.law, study.treated, study.included, study.cap, alike)
    else:
        support = _pooled(study, policy)
    return _target(study, policy, support, model, _scenarios(study, policy, law))


def _target(
    study: Study, policy: Policy, support: Support, model: OutcomeFit, scenarios: Iterable[Scenario]
) -> Evaluation:
    shift = 0.0
    if len(rows := np.flatnonzero(support.weights)):
        weights = support.weights[rows] / support.weights.max()
        ones = np.ones((len(rows), 1))
        step = fit_glm(ones, model.y[rows], family=model.glm.family, weights=weights, offset=model.linear[rows])
        shift = float(step.coefficients[0])
    return Evaluation(study, policy, support, model, model.average(study.on(policy.ties), scenarios, shift))


def _chances(study: Study, policy: Policy) -> tuple[Floats, Floats]:
    """Each unit's chance of treatment as its friends see it, and as it does itself."""
    chance = np.where(study.pairs.hubs, study.treated, policy.chance)
    return chance, study.treated if study.options.peers_only else chance


def _law(study: Study, policy: Policy) -> Floats | None:
    setting, options = study.on(policy.ties), study.options
    if policy.clusters is None:
        return study.law_under(flips(_chances(study, policy)[0]), setting) if setting.by_level else None
    if not setting.by_level or policy.ties is not None or options.chain or options.peers_only:
        raise InputError(
            "A policy by cluster cannot be combined with other ties, your own summaries, `chain` or `peers_only`. "
            "Leave out its `clusters`."
        )
    return study.law_under(holding(flips(policy.chance, policy.clusters), study.pairs.hubs, study.treated))


def _scenarios(study: Study, policy: Policy, law: Floats | None) -> Iterable[Scenario]:
    setting = study.on(policy.ties)
    if law is None:
        return from_chances(setting, *_chances(study, policy), study.options.seed)
    return from_law(setting, law)


def _pooled(study: Study, policy: Policy) -> Support:
    """Weights where a unit's own laws do not give them: for other ties, or the user's own summaries."""
    seen, setting, (chance, own) = study.setting, study.on(policy.ties), _chances(study, policy)
    draws = max(POOLED_ROWS // len(chance), 1) if (chance % 1).any() else 1
    wanted = list(drawn(setting, chance, own, draws, study.options.seed))
    known, degree = seen.network.degree[study.included], setting.network.degree
    rest = (degree < known.min()) | (degree > known.max()), study.included, study.cap
    if chain := study.options.chain:
        return chain_support(chain, seen.columns | study.exposures, [setting.columns | draw for draw in wanted], *rest)
    matrix = study.flexible.matrix
    return pooled_support(matrix(seen.columns, study.exposures), [matrix(setting.columns, d) for d in wanted], *rest)
