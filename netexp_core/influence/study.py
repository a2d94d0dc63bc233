"""The data and the fitted models that every policy is evaluated from."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, TypedDict

import numpy as np

from ..arrays import Bools, Floats
from ..assignment import Assignment
from ..covariates import rank_scores
from ..design.coins import Coins
from ..design.grouping import unit_coins
from ..errors import EstimationError, InputError, check_choice
from ..network import Network
from ..regression.glm import Family
from ..tables import as_numbers, unit_columns, unit_values
from .laws import exposure_law, flips, given_own, holding
from .layout import Layout, choose_layout
from .outcome import OutcomeFit, fit_outcome
from .policies import unit_chances
from .summaries import Columns, Setting, Summaries
from .variance import Pairs
from .weights import Chain, propensity

FEWEST_IN_ARM = 5
FEWEST_UNITS_A_COLUMN = 3


class StudyOptions(TypedDict, total=False):
    """The keywords of `Options`, for signatures."""

    covariates: Any
    id: str | None
    probability: Any
    clusters: Any
    summaries: Summaries
    covariate_summaries: Summaries
    terms: Sequence[str] | None
    family: Family | None
    learner: Any
    treatment_learner: Any
    chain: Chain | None
    peers_only: bool
    hubs: int | None
    cap: float | None
    drift: float
    textbook: bool
    seed: int


@dataclass(frozen=True, eq=False)
class Options:
    """docs/policies.md describes each."""

    covariates: Any = None
    id: str | None = None
    probability: Any = None
    clusters: Any = None
    summaries: Summaries = ("mean",)
    covariate_summaries: Summaries = ("mean",)
    terms: Sequence[str] | None = None
    family: Family | None = None
    learner: Any = None
    treatment_learner: Any = None
    chain: Chain | None = None
    peers_only: bool = False
    hubs: int | None = None
    cap: float | None = None
    drift: float = 2.0
    textbook: bool = False
    seed: int = 0

    def __post_init__(self) -> None:
        check_choice("family", self.family, (None, "linear", "logistic"))
        for name, least in {"cap": 1, "drift": 0, "hubs": 0}.items():
            if (value := getattr(self, name)) is not None and not least <= value < math.inf:
                raise InputError(f"`{name}` is {value}, but must be a number from {least} up.")


@dataclass(frozen=True, eq=False)
class Study:
    """`included` units have an outcome and are no hubs. `coins` is the design, where it is known, or near it."""

    setting: Setting
    treated: Floats
    outcome: Floats  # 0 where it is not included
    included: Bools
    coins: Coins | None
    densities: str  # "exact", "approximate" or "estimated"
    pairs: Pairs
    options: Options

    @cached_property
    def binary(self) -> bool:
        return bool(((self.outcome == 0) | (self.outcome == 1)).all())

    @property
    def cap(self) -> float:
        """The largest weight. It grows with the study, so that what it cuts off vanishes in the limit."""
        return self.options.cap or math.sqrt(self.included.sum())

    @cached_property
    def exposures(self) -> Columns:
        return self.setting.exposures(self.treated, self.treated)

    @cached_property
    def flexible(self) -> Layout:
        """The columns of the models of treatment. Outcomes play no part in choosing them."""
        return choose_layout(self.setting.columns, self.exposures, self.included, self._information)

    @cached_property
    def model(self) -> OutcomeFit:
        return self.fitted_to(self.outcome)

    def fitted_to(self, outcome: Floats) -> OutcomeFit:
        options = self.options
        family = options.family or ("logistic" if self.binary else "linear")
        prior = options.terms is None
        return fit_outcome(
            self.setting, self._layout, self.exposures, outcome, self.included, family, options.learner, prior
        )

    @property
    def _information(self) -> int:
        """How many units the models can count on: terms in the treatment rest on the smaller arm."""
        units, treated = int(self.included.sum()), int(self.treated[self.included].sum())
        return 2 * min(treated, units - treated)

    @cached_property
    def _layout(self) -> Layout:
        units, events = int(self.included.sum()), int(self.outcome.sum())
        information = min(self._information, 2 * min(events, units - events) if self.binary else units)
        layout = choose_layout(self.setting.columns, self.exposures, self.included, information, self.options.terms)
        if units < FEWEST_UNITS_A_COLUMN * layout.width:
            raise EstimationError(
                f"{units:,} units have an outcome, which is too few for a model of {layout.width} columns. "
                "Use fewer covariates, or name the columns in `terms`."
            )
        return layout

    @cached_property
    def law(self) -> Floats:
        """Of the exposures in the study."""
        coins = self.coins or flips(
            propensity(self.setting, self.flexible, self.treated, self.options.treatment_learner)
        )
        if self.pairs.hubs.any():
            coins = holding(coins, self.pairs.hubs, self.treated)
        return self.law_under(coins)

    def law_under(self, coins: Coins, setting: Setting | None = None) -> Floats:
        setting = setting or self.setting
        law = exposure_law(setting, coins)
        return given_own(setting, law, self.treated) if self.options.peers_only else law

    def on(self, ties: Network | None) -> Setting:
        return self.setting if ties is None else replace(self.setting, network=ties)


def prepare_study(network: Network, treatment: Any, outcome: Any, options: Options) -> Study:
    """Check and line up the inputs. `treatment` and `outcome` may also name columns of the covariates."""
    id, columns = options.id, unit_columns(network, options.covariates, options.id)
    treatment, outcome = (
        columns.pop(given) if isinstance(given, str) and given in columns else given for given in (treatment, outcome)
    )
    treated, coins, densities = _design(network, treatment, options)
    values = as_numbers(unit_values(network, outcome, "outcome", id), "outcome")
    followers = np.diff(network.neighbours.followers.indptr)
    hubs = np.maximum(network.degree, followers) > (math.inf if options.hubs is None else options.hubs)
    included = ~np.isnan(values) & ~hubs
    clusters = None if options.clusters is None else unit_coins(network, options.clusters, id).codes
    if coins is not None:
        columns |= {"(chance)": coins.chance(0)[coins.of_unit]} if coins.uneven else {}
    elif options.terms is None:
        columns |= rank_scores(columns)
    if clusters is None and isinstance(treatment, Assignment) and treatment.design.coins.count < network.units:
        clusters = treatment.design.clusters
    for arm, label in enumerate(("untreated", "treated")):
        members = np.flatnonzero(included & (treated == arm))
        count, noun = (len(members), "units") if clusters is None else (len(np.unique(clusters[members])), "clusters")
        if count < FEWEST_IN_ARM:
            raise EstimationError(
                f"There are outcomes from {count} {label} {noun}{' besides hubs' * bool(hubs.any())}, and a policy "
                f"needs at least {FEWEST_IN_ARM} of each kind. Check the treatments, or add outcomes."
            )
    if not np.ptp(values[included]):
        raise EstimationError(
            f"The outcome is {values[included][0]:g} for every unit, so there is nothing to estimate."
        )
    setting = Setting.of(network, columns, options.summaries, options.covariate_summaries)
    pairs = Pairs(network, clusters, hubs)
    return Study(setting, treated, np.where(included, values, 0), included, coins, densities, pairs, options)


def _design(network: Network, treatment: Any, options: Options) -> tuple[Floats, Coins | None, str]:
    if isinstance(treatment, Assignment):
        if not np.array_equal(treatment.design.network.labels, network.labels):
            raise InputError("The assignment is of other units than the network, or in another order. Use its network.")
        if options.probability is not None or options.peers_only:
            raise InputError("`probability` and `peers_only` are for an array of treatments, not an assignment.")
        design, coins = treatment.design, treatment.design.coins
        treated: Floats = treatment.treated.astype(float)
        if design.saturations or coins.opposite is not None:  # units do not follow their coins
            return treated, flips(1 - design.chances()[coins.block[coins.of_unit], 0]), "approximate"
        return treated, coins, "exact" if coins.balance is None else "approximate"
    treated = as_numbers(unit_values(network, treatment, "treated", options.id), "treated")
    if (bad := (treated != 0) & (treated != 1)).any():
        raise InputError(f"`treated` must be 0 or 1 for every unit, but has {treated[bad][0]:g}.")
    if options.probability is None:
        return treated, None, "estimated"
    if options.clusters is not None:
        raise InputError("For clusters with known chances, pass `declare_assignment(...)` in place of `treated`.")
    chance = unit_chances(network, options.probability, "probability", options.id)
    if impossible := int((chance == 1 - treated).sum()):
        raise InputError(f"{impossible:,} units had a treatment that `probability` rules out. Give the chance of a 1.")
    return treated, flips(chance), "exact"
