"""A fitted regression, from which contrasts and joint tests are drawn on demand."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property, partial

import numpy as np
from scipy import special

from ..arrays import Array, Floats, Ints
from ..display import Row, Tabular, estimate_row
from ..errors import EstimationError, InputError, listing, suggestion
from ..estimates import Estimate
from .projection import Projection, project
from .sandwich import CLUSTERED, NEEDS_LEVERAGE, UNCLUSTERED, classical_se, sandwich, sole_support
from .satterthwaite import satterthwaite, wishart_df

Contrast = str | Mapping[str, float]  # a term, or a weight for each of several


@dataclass(frozen=True)
class JointTest:
    """An F test that several contrasts are all zero."""

    statistic: float
    df_numerator: int
    df_denominator: float
    p_value: float
    method: str

    def __str__(self) -> str:
        degrees = f"{self.df_numerator}, {self.df_denominator:.4g}"
        return f"F({degrees}) = {self.statistic:.4g}, p = {self.p_value:.2g} ({self.method})"


@dataclass(frozen=True, eq=False, repr=False)
class Fit(Tabular):
    """Least-squares coefficients, in the order of `names`. `fit[name]` is one coefficient's Estimate."""

    model: Projection
    names: tuple[str, ...]
    dropped: tuple[str, ...]
    vcov: str
    title: str = "Least squares"
    cluster_labels: Array | None = None  # the label of each cluster code
    left_out: Mapping[str, int] = field(default_factory=dict)  # rows of the table that were not used, by reason

    @property
    def coefficients(self) -> Floats:
        return self.model.coefficients

    @cached_property
    def residuals(self) -> Floats:
        """Outcome less fitted value, unweighted, in the order of the rows given."""
        model = self.model
        return (model.residuals if model.root is None else model.residuals / model.root)[model.place]

    @cached_property
    def rss(self) -> float:
        """The weighted sum of squared residuals."""
        return float(self.model.residuals @ self.model.residuals)

    @property
    def rows(self) -> int:
        return len(self.model.residuals)

    @property
    def clusters(self) -> int | None:
        return None if self.model.codes is None else self.model.groups

    @property
    def parameters(self) -> int:
        """The number of independent columns, absorbed dummies included."""
        return self.model.parameters

    def __getitem__(self, name: str) -> Estimate:
        return self.contrast(name)

    def __iter__(self) -> Iterator[str]:
        return iter(self.names)

    def contrast(
        self, weights: Contrast, *, estimand: str | None = None, method: str | None = None, level: float = 0.95
    ) -> Estimate:
        """A weighted sum of coefficients.

        Its influence has an entry for each cluster code up to the largest, or for each row without clusters.
        The classical variance has none.
        """
        model = self.model
        value, rows = self.linear_form(weights)
        df, influence = float(self._plain_df), None
        if self.vcov == "classical":
            se = classical_se(model, rows)
        else:
            scores, corrected = sandwich(model, rows, self.vcov)
            se, influence = float(np.linalg.norm(scores)), self.by_code(scores)
            if self.vcov == "CR2":
                df = satterthwaite(model.cr2_hat, corrected)
        estimand = estimand or self.describe(weights)
        method = method or f"least squares, {self.vcov} errors"
        return Estimate.from_se(value, se, df, estimand=estimand, method=method, level=level, influence=influence)

    def joint_test(self, contrasts: Sequence[Contrast]) -> JointTest:
        """Test that all these terms or contrasts are zero: Hotelling's approximation under CR2, otherwise Wald's F."""
        if isinstance(contrasts, (str, Mapping)) or not len(contrasts):
            raise InputError('A joint test takes a list of terms or contrasts, such as ["a", {"b": 1, "c": -1}].')
        forms = [self.linear_form(item) for item in contrasts]
        count, rows = len(forms), np.array([form[1] for form in forms])
        # Orthonormal contrasts test the same hypothesis, and keep the matrices below well scaled.
        lengths = np.linalg.norm(rows, axis=1)
        directions, triangle = np.linalg.qr(rows.T / lengths)
        if np.abs(np.diag(triangle)).min() < 1e-9:
            raise InputError("One contrast of the joint test follows from the others. Leave it out.")
        values = np.linalg.solve(triangle.T, np.array([form[0] for form in forms]) / lengths)
        df, scale, method = float(self._plain_df), 1.0, f"Wald test, {self.vcov} errors"
        if self.vcov == "classical":
            covariance = np.eye(count) * self.rss / df
        else:
            parts = [sandwich(self.model, np.ascontiguousarray(item), self.vcov) for item in directions.T]
            scores = np.array([part.scores for part in parts])
            covariance = scores @ scores.T
            if self.vcov == "CR2":
                wishart = wishart_df(self.model.cr2_hat, [part.corrected for part in parts])
                df, method = wishart - count + 1, "approximate Hotelling test, CR2 errors"
                scale = df / wishart
        if df <= 0 or count >= self.model.groups or np.linalg.matrix_rank(covariance, rtol=1e-12) < count:
            raise EstimationError(f"There are too few clusters to test {count} contrasts at once. Test fewer.")
        statistic = float(scale * values @ np.linalg.solve(covariance, values) / count)
        return JointTest(statistic, count, df, float(special.fdtrc(count, df, statistic)), method)

    def linear_form(self, term: Contrast) -> tuple[float, Floats]:
        """A contrast's value and its weight on each row of `model`. One that rests on a single cluster is refused."""
        weights, vector = _weights(term), np.zeros(len(self.names))
        for name, weight in weights.items():
            if name in self.dropped:
                raise EstimationError(f"{name!r} has no coefficient, because the other columns determine it.")
            if name not in self.names:
                raise InputError(f"The regression has no term {name!r}. {suggestion(name, self.names)}")
            vector[self.names.index(name)] = weight
        if not (np.isfinite(vector).all() and vector.any()):
            raise InputError("A contrast needs finite weights, at least one of which is not zero.")
        rows = self.model.basis @ (vector @ self.model.transform)
        sole = None if self.vcov == "classical" else sole_support(self.model, rows, self.vcov)
        if sole is not None:
            kind = "row" if self.model.codes is None else "cluster"
            which = f" ({str(self.label(sole))!r})" if self.cluster_labels is not None else ""
            raise EstimationError(
                f"The estimate for {listing(weights)} rests on a single {kind}{which}, as when only one {kind} is "
                f"treated, so its standard error cannot be estimated. It needs at least two {kind}s on each side of "
                "the comparison."
            )
        return float(vector @ self.coefficients), rows

    @staticmethod
    def describe(term: Contrast) -> str:
        weights = _weights(term)
        if list(weights.values()) == [1]:
            return f"coefficient of {next(iter(weights))}"
        return " + ".join(f"{weight:g} * {name}" for name, weight in weights.items())

    def by_code(self, values: Floats) -> Floats:
        """One value for each of the model's clusters, spread over the caller's codes with zeros in the gaps."""
        codes = self.model.codes
        return values if codes is None else np.bincount(codes, values).astype(float, copy=False)

    def label(self, group: int) -> object:
        """What the caller calls one of the model's clusters."""
        code = group if self.model.codes is None else int(self.model.codes[group])
        return code if self.cluster_labels is None else self.cluster_labels.item(code)

    @property
    def _plain_df(self) -> int:
        return self.rows - self.parameters if self.clusters is None else self.clusters - 1

    def _rows(self) -> Iterator[Row]:
        for name, value in zip(self.names, self.coefficients.tolist(), strict=True):
            yield estimate_row(partial(self.contrast, name), term=name, value=value)

    def _title(self) -> str:
        size = f"{self.rows:,} rows" + (f" in {self.clusters:,} clusters" if self.clusters else "")
        return f"{self.title}\n{size}; {self.vcov} errors"

    def _notes(self) -> list[str]:
        notes = [f"Rows left out for {reason}: {count:,}." for reason, count in self.left_out.items() if count]
        return notes + ([f"Dropped as collinear: {listing(self.dropped)}."] if self.dropped else [])


def fit_arrays(
    x: Floats,
    y: Floats,
    names: Sequence[str],
    *,
    clusters: Ints | None = None,
    weights: Floats | None = None,
    absorb: Sequence[Ints] = (),
    vcov: str | None = None,
    drop_collinear: bool = False,
) -> Fit:
    """Regress y (n,) on x (n, k), which includes any intercept, with positive analytic `weights`.

    `clusters` and each of `absorb` are codes from 0, with gaps allowed. Fixed effects take the place of a first
    column of ones. `vcov` defaults to CR2 with clusters and HC2 without. A column that the fixed effects and earlier
    columns span is refused, or with `drop_collinear` is listed in `dropped`.
    """
    x, y = np.asarray(x, dtype=float), np.asarray(y, dtype=float)
    clusters = None if clusters is None else np.asarray(clusters)
    weights = None if weights is None else np.asarray(weights, dtype=float)
    _check_arrays(x, y, names, clusters, weights, absorb)
    vcov = _choose_vcov(vcov, clustered=clusters is not None)
    model = project(x, y, names, clusters, weights, absorb)
    kept = tuple(names[j] for j in model.kept)
    replaced = int(len(absorb) > 0 and (x[:, 0] == 1).all())
    dropped = tuple(names[j] for j in np.setdiff1d(np.arange(replaced, len(names)), model.kept, assume_unique=True))
    if len(y) <= model.parameters:
        raise EstimationError(
            f"The model has as many parameters as its {len(y):,} rows, which leaves nothing to measure noise with. "
            "Use fewer terms or more rows."
        )
    if dropped and not (drop_collinear and kept):
        others = "the fixed effects and earlier columns" if len(absorb) else "earlier columns"
        raise EstimationError(
            f"Collinear columns: {listing(dropped)}. Each is constant or determined by {others}, so it has no "
            "effect of its own to estimate. Remove it from the model."
        )
    if not kept:
        raise InputError("The model has no term besides its fixed effects. Add a regressor.")
    if clusters is not None and model.groups < 2:
        raise EstimationError(
            "All rows are in one cluster, so the variation between clusters cannot be measured. Cluster on a finer "
            "grouping, or collect more clusters."
        )
    if vcov in NEEDS_LEVERAGE:
        (model.cr2_split if vcov == "CR2" else model.split).require_feasible()
    return Fit(model, kept, dropped, vcov)


def _weights(term: Contrast) -> Mapping[str, float]:
    return term if isinstance(term, Mapping) else {str(term): 1.0}


def _choose_vcov(vcov: str | None, *, clustered: bool) -> str:
    if vcov is None:
        return "CR2" if clustered else "HC2"
    if vcov not in UNCLUSTERED + CLUSTERED:
        raise InputError(f"`vcov` is {vcov!r}, but must be one of {listing(UNCLUSTERED + CLUSTERED)}.")
    if clustered and vcov in UNCLUSTERED:
        raise InputError(
            f"vcov={vcov!r} would ignore the clusters, and understate the error. Choose from {listing(CLUSTERED)}, "
            "or give no clusters."
        )
    if not clustered and vcov in CLUSTERED:
        raise InputError(f"vcov={vcov!r} needs clusters. Give `cluster`, or choose from {listing(UNCLUSTERED)}.")
    return vcov


def _check_arrays(
    x: Floats, y: Floats, names: Sequence[str], clusters: Ints | None, weights: Floats | None, absorb: Sequence[Ints]
) -> None:
    if not y.size:
        raise EstimationError("There are no rows to fit. Check the data for missing values.")
    beside = [item for item in (y, clusters, weights, *absorb) if item is not None]
    if x.shape != (y.size, len(names)) or not len(names) or any(np.shape(item) != (y.size,) for item in beside):
        raise InputError(f"Expected {y.size:,} rows in every array, and a name for each of x's columns {x.shape}.")
    if len(set(names)) < len(names):
        repeated = sorted({name for name in names if names.count(name) > 1})
        raise InputError(f"Several columns are called {listing(repeated)}. Rename them.")
    if clusters is not None and (clusters.dtype.kind not in "iu" or clusters.min() < 0):
        raise InputError("Cluster codes must be whole numbers from 0. Leave out the rows that have no cluster.")
    if weights is not None and not (np.isfinite(weights) & (weights > 0)).all():
        raise InputError("Weights must be positive and finite. Correct the others, or leave their rows out.")
