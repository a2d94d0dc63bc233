"""How much the clustering matters to one coefficient, and which clusters drive it."""

from dataclasses import dataclass

import numpy as np
from scipy.linalg import null_space

from ..arrays import Floats, Ints
from ..errors import EstimationError, InputError
from ..estimates import Estimate
from .fit import Contrast, Fit, fit_arrays
from .rows import cluster_dots
from .sandwich import classical_se, deletion_changes


@dataclass(frozen=True)
class InfluentialCluster:
    label: object
    rows: int
    estimate_without: float


@dataclass(frozen=True)
class Diagnostics:
    """See `diagnose`. `fixed_effects` is None where the term cannot be estimated within clusters."""

    rows: int
    clusters: int
    intraclass_correlation: float
    design_effect: float
    effective_sample_size: float
    effective_clusters: float
    influential: tuple[InfluentialCluster, ...]
    pooled: Estimate
    clustered: Estimate
    fixed_effects: Estimate | None

    def __str__(self) -> str:
        lines = [
            f"Intraclass correlation {self.intraclass_correlation:.3g}, design effect {self.design_effect:.3g}",
            f"{self.rows:,} rows count as {self.effective_sample_size:,.1f}, "
            f"and {self.clusters:,} clusters as {self.effective_clusters:,.1f}",
            f"Pooled: {self.pooled}",
            f"Clustered: {self.clustered}",
            f"Fixed effects: {self.fixed_effects or 'too little variation within clusters'}",
        ]
        lines += [f"Without cluster {c.label} ({c.rows:,} rows): {c.estimate_without:.4g}" for c in self.influential]
        return "\n".join(lines)


def intraclass_correlation(values: Floats, clusters: Ints) -> float:
    """The one-way analysis-of-variance estimate, not cut at zero. It is 0 where there is nothing to compare."""
    counts, centred = np.bincount(clusters), values - values.mean()
    means = np.bincount(clusters, centred) / np.maximum(counts, 1)
    n, groups = len(values), np.count_nonzero(counts)
    if groups in (1, n) or not centred.any():
        return 0.0
    between = counts @ means**2 / (groups - 1)
    within = np.square(centred - means[clusters]).sum() / (n - groups)
    typical = (n - counts @ counts / n) / (groups - 1)
    return float((between - within) / (between + (typical - 1) * within))


def diagnose(fit: Fit, term: Contrast, *, influential: int = 5) -> Diagnostics:
    """Describe the clustering of a fit, as it bears on one term or contrast.

    With the residuals' intraclass correlation r cut at zero, the design effect is Kish's 1 + (m - 1) r, for the size m
    of the average row's cluster. The effective number of clusters is (sum v)^2 / sum v^2, where v is what each
    cluster adds to the term's variance at that correlation. The influential clusters are those whose removal
    moves the estimate most; there are none for a fit past the limit of exact leverage.
    """
    if fit.clusters is None:
        raise InputError("The diagnostics describe the fit's clusters, and this fit has none. Give `cluster`.")
    model, clustered = fit.model, fit.contrast(term)
    value, rows = fit.linear_form(term)
    correlation = intraclass_correlation(fit.residuals, model.membership[model.place])
    shared, sizes = max(correlation, 0.0), np.diff(model.starts)
    design_effect = float(1 + (sizes @ sizes / fit.rows - 1) * shared)

    raw = rows if model.root is None else rows * model.root
    parts = (1 - shared) * cluster_dots(raw, raw, model.starts) + shared * np.add.reduceat(raw, model.starts[:-1]) ** 2
    changes = deletion_changes(model, rows) if model.split.feasible else np.empty(0)
    largest = np.argsort(-np.abs(changes), kind="stable")[:influential]
    se, df = classical_se(model, rows), fit.rows - fit.parameters
    return Diagnostics(
        rows=fit.rows,
        clusters=fit.clusters,
        intraclass_correlation=correlation,
        design_effect=design_effect,
        effective_sample_size=fit.rows / design_effect,
        effective_clusters=float(parts.sum() ** 2 / (parts @ parts)),
        influential=tuple(InfluentialCluster(fit.label(g), int(sizes[g]), float(value + changes[g])) for g in largest),
        pooled=Estimate.from_se(value, se, df, estimand=clustered.estimand, method="least squares, classical errors"),
        clustered=clustered,
        fixed_effects=_within_clusters(fit, value, rows, clustered.estimand),
    )


def _within_clusters(fit: Fit, value: float, rows: Floats, estimand: str) -> Estimate | None:
    """Refit with an effect for each cluster, on columns that span the same model and give the term one coefficient."""
    model, column = fit.model, rows / (rows @ rows)
    x = np.column_stack([model.basis @ null_space((rows @ model.basis)[None, :]), column])
    y, weights = model.residuals + value * column, None
    if model.root is not None:
        x, y, weights = x / model.root[:, None], y / model.root, model.root**2
    names, groups = [str(j) for j in range(x.shape[1])], model.membership
    absorb, method = [groups, *model.factors], f"cluster fixed effects, {fit.vcov} errors"
    try:
        within = fit_arrays(
            x, y, names, clusters=groups, weights=weights, absorb=absorb, vcov=fit.vcov, drop_collinear=True
        )
        return within.contrast({names[-1]: 1.0}, estimand=estimand, method=method) if names[-1] in within else None
    except EstimationError:
        return None
