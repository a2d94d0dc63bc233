"""Any learner with `fit` and `predict`, cross-fitted so that no unit is predicted by a model that saw it."""

from copy import deepcopy
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.special import logit

from ..arrays import Array, Bools, Floats, Ints
from ..errors import InputError
from ..regression.glm import Family, Glm, fit_glm

FOLDS = 5
SUREST = 0.995


@dataclass(frozen=True, eq=False)
class CrossFit:
    models: tuple[Any, ...]
    fold: Ints
    family: Family

    def linear(self, x: Floats, units: Ints) -> Floats:
        """Predictions for rows that belong to these units, on the scale of the linear predictor."""
        predicted = np.empty(len(x))
        for fold, model in enumerate(self.models):
            if (rows := self.fold[units] == fold).any():
                chances = self.family == "logistic" and hasattr(model, "predict_proba")
                predicted[rows] = model.predict_proba(x[rows])[:, 1] if chances else np.ravel(model.predict(x[rows]))
        if not np.isfinite(predicted).all():
            raise InputError("The learner predicted values that are not finite. Check it, or leave it out.")
        return logit(np.clip(predicted, 1 - SUREST, SUREST)) if self.family == "logistic" else predicted


def cross_fit(learner: Any, x: Floats, y: Floats, included: Bools, rank: Ints, family: Family) -> CrossFit:
    """Fit copies of the learner. Folds and the order of rows follow the ids."""
    if not (hasattr(learner, "fit") and hasattr(learner, "predict")):
        raise InputError(f"A learner needs `fit(x, y)` and `predict(x)`, which {type(learner).__name__} lacks.")
    fold, order = np.random.default_rng(0).permutation(len(rank))[rank] % FOLDS, np.argsort(rank)
    models = tuple(deepcopy(learner) for _ in range(FOLDS))
    for held, model in enumerate(models):
        rows = order[(included & (fold != held))[order]]
        model.fit(x[rows], y[rows])
    return CrossFit(models, fold, family)


def steady_logistic(x: Floats, y: Array, weights: Array, offset: Floats | None = None) -> Glm:
    """Logistic regression with half an event and half a non-event added for each column after the intercept.

    This weak prior keeps a separated coefficient finite, and its variance large.
    """
    added = np.eye(x.shape[1])[1:]
    return fit_glm(
        np.vstack([x, added]),
        np.append(y, np.full(len(added), 0.5)),
        family="logistic",
        weights=np.append(weights, np.ones(len(added))),
        offset=None if offset is None else np.append(offset, np.zeros(len(added))),
    )
