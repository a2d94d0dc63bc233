"""Regressions written as formulas."""

from dataclasses import replace
from typing import Any

import numpy as np

from ..errors import EstimationError, InputError, suggestion
from .fit import Fit, fit_arrays
from .formula import Matrix, Model, read_model

# Residuals this small beside the outcome's spread are rounding error, and so would every standard error be.
EXACT_FIT = 1e-11


def regress(
    table: Any, formula: str, *, cluster: str | None = None, weights: str | None = None, vcov: str | None = None
) -> Fit:
    """Least squares for a formula such as "y ~ treated + age | district", absorbing what follows the bar.

    `table` is a pandas, Polars or Arrow frame, or a mapping of names to arrays; `cluster` and `weights` name its
    columns. `vcov` is "classical", "HC1", "HC2" or "HC3" without clusters, and "CR0" to "CR3" with them; the defaults
    are HC2 and CR2. Rows with a missing value or no weight are counted in `left_out`.
    """
    return _fit(read_model(table, formula, cluster, weights), formula, cluster, vcov)


def lin(
    table: Any,
    formula: str,
    *,
    treatment: str,
    cluster: str | None = None,
    weights: str | None = None,
    vcov: str | None = None,
) -> Fit:
    """Lin's adjustment: `regress`, with every other term centred and interacted with the term `treatment`.

    Each arm gets its own slopes, so an arm's coefficient estimates its average effect over the rows used.
    """
    model = read_model(table, formula, cluster, weights)
    values, names, terms = model.x
    if model.factors or "1" not in terms:
        raise InputError("Lin's adjustment needs an intercept and absorbs nothing. Write a block as C(block).")
    if treatment not in terms[1:]:
        raise InputError(f"The formula has no term {treatment!r}. {suggestion(treatment, dict.fromkeys(terms[1:]))}")
    arms = [j for j, term in enumerate(terms) if term == treatment]
    others = [j for j, term in enumerate(terms) if term not in ("1", treatment)]
    if any(treatment in terms[j].split(":") for j in others):
        raise InputError(f"Lin's adjustment adds the interactions with {treatment!r} itself. Join the terms with +.")
    centred = values[:, others] - np.average(values, axis=0, weights=model.sample.weights)[others]
    columns = np.column_stack([values[:, [0, *arms]], centred, *(values[:, [arm]] * centred for arm in arms)])
    labels = [names[j] for j in [0, *arms, *others]] + [f"{names[arm]}:{names[j]}" for arm in arms for j in others]
    title = f"{formula}, with the covariates centred and interacted with {treatment}"
    return _fit(model._replace(x=Matrix(columns, labels, labels)), title, cluster, vcov)


def _fit(model: Model, title: str, cluster: str | None, vcov: str | None) -> Fit:
    sample = model.sample
    codes, labels = (None, None) if cluster is None else sample.groups[cluster]
    x = model.x
    fit = fit_arrays(
        x.values, model.y, x.names, clusters=codes, weights=sample.weights, absorb=model.factors, vcov=vcov
    )
    if fit.rss <= EXACT_FIT**2 * fit.model.total:
        raise EstimationError(
            "The model fits the outcome exactly, which leaves no noise to measure. Check whether a term or a fixed "
            "effect determines the outcome."
        )
    return replace(fit, title=title, cluster_labels=labels, left_out=sample.left_out)
