"""The report's section on policies: who else might be treated, and what would follow."""

from functools import partial

import numpy as np

import netexp_core as ne
from netexp_core.influence import ties
from netexp_core.influence.targeting import Evaluation
from netexp_registry.spec import PolicySpec
from netexp_registry.spec.policies import CONDITIONS, TIE_CHANGES

from .readout import Readout, attempt
from .sections import Summary


def policies(readout: Readout) -> Summary:
    """Each declared policy against no one treated, and the rollout curve, on the primary metric."""
    if not (readout.spec.policies or readout.observational):
        return {}
    return {"policies": {"metric": readout.primary, **attempt(partial(_summary, readout))}}


def _summary(readout: Readout) -> Summary:
    fit = readout.policy_fit(readout.primary)
    no_one, study = fit.evaluate(0), fit.study
    observed = study.outcome[study.included].mean()
    return {
        "observed_mean": observed,
        "observed_share": study.treated.mean(),
        "hubs": study.pairs.hubs.sum(),
        "hub_ratio": fit.hub_ratio,
        "declared": [
            {"name": name, "settings": settings.model_dump(exclude_defaults=True)}
            | attempt(partial(_declared, readout, settings, no_one))
            for name, settings in readout.spec.policies.items()
        ],
        "rollout": [
            {
                "share": point.share,
                "mean": point.estimate.to_dict(),
                "band": point.band.restated(value=point.band.value - observed, estimand="change").to_dict(),
                "support": point.support.to_dict(),
            }
            for point in fit.rollout()
        ],
    }


def _declared(readout: Readout, settings: PolicySpec, no_one: Evaluation) -> Summary:
    fit = readout.policy_fit(readout.primary)
    policy = fit.evaluate(_policy(readout, settings))
    return {
        "treated": np.mean(policy.policy.chance),
        "mean": fit.mean(policy).to_dict(),
        "contrast": fit.contrast(policy, no_one).to_dict(),
        "support": policy.support.to_dict(),
    }


def _policy(readout: Readout, settings: PolicySpec) -> ne.Policy:
    """Who is treated is decided on the network as it was observed."""
    design, covariates = readout.assignment.design, readout.population.covariates
    chance: object = settings.share
    if settings.chance is not None:
        chance = covariates[settings.chance]
    elif settings.covariate is not None:
        chance = ne.Policy.where(covariates[settings.covariate], **settings.model_dump(include=set(CONDITIONS))).chance
    elif settings.best_connected is not None:
        chance = ne.Policy.best_connected(design.network, settings.best_connected, settings.centrality).chance
    return ne.Policy(chance, _ties(design.network, settings), design.clusters if settings.by_cluster else None)


def _ties(network: ne.Network, settings: PolicySpec) -> ne.Network | None:
    changes = {
        "isolate_central": partial(ties.isolate_central, by=settings.centrality),
        "remove_ties": partial(ties.remove_ties),
        "move_ties": partial(ties.move_ties),
        "add_ties": partial(ties.add_ties),
        "fewest_ties": partial(ties.raise_degree),
        "most_ties": partial(ties.cap_degree),
    }
    for seed, key in enumerate(keys := settings.given(TIE_CHANGES)):
        network = changes[key](network, getattr(settings, key), seed=seed)
    return network if keys else None
