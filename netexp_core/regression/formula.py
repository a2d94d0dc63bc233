"""From a table and a formula to the arrays of a regression."""

import ast
import builtins
import math
import re
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from formulaic import Formula, SimpleFormula
from formulaic.errors import FormulaicError
from formulaic.transforms import TRANSFORMS
from formulaic.utils.code import sanitize_variable_names

from ..arrays import Array, Floats, Ints
from ..errors import EstimationError, InputError, listing
from ..labels import MISSING, Encoded, encode, positions
from .columns import Sample, numbers, read_sample, table_columns

MAX_COLUMNS = 2_000
MAX_CELLS = 250_000_000
SHAPE = 'Write it like "y ~ treated + age", with any fixed effects after a bar: "y ~ treated | district + year".'


class Matrix(NamedTuple):
    values: Floats
    names: list[str]
    terms: list[str]  # the term that each column comes from; "1" is the intercept


class Model(NamedTuple):
    y: Floats
    x: Matrix
    factors: list[Ints]
    sample: Sample


def read_model(table: Any, formula: str, cluster: str | None, weights: str | None) -> Model:
    columns = table_columns(table)
    left, right, absorbed = _parse(formula)
    used = dict.fromkeys(name for term in [*left, *right] for f in term.factors for name in _variables(f, columns))
    if not used:
        raise InputError(f"The formula {formula!r} names no column of the table. {SHAPE}")
    sample = read_sample(columns, used, [*(name for term in absorbed for name in term), cluster], weights)
    if left[0].factors[0].expr in sample.values:
        numbers(sample, left[0].factors[0].expr)
    outcome = _matrix(left, sample)
    if len(outcome.names) != 1:
        raise InputError(f"The left of {formula!r} must be one column of numbers. {SHAPE}")
    y = outcome.values[:, 0]
    if (y == y[0]).all():
        raise EstimationError(f"The outcome {outcome.names[0]!r} is {y[0]:g} in every row. Check that column.")
    factors = [_crossed([sample.groups[name] for name in term]) for term in absorbed]
    return Model(y, _matrix(right, sample), factors, sample)


def _parse(formula: str) -> tuple[SimpleFormula, SimpleFormula, list[list[str]]]:
    if not isinstance(formula, str):
        raise InputError(f"The formula must be text, but is a {type(formula).__name__}. {SHAPE}")
    try:
        parsed = Formula(formula)
    except (FormulaicError, SyntaxError) as error:
        raise InputError(f"Cannot read the formula {formula!r}: {str(error).splitlines()[0]} {SHAPE}") from None
    left, right = getattr(parsed, "lhs", None), getattr(parsed, "rhs", None)
    parts = right if isinstance(right, tuple) else (right,)
    if not isinstance(left, SimpleFormula) or len(left) != 1 or len(parts) > 2 or not parts[0]:
        raise InputError(f"The formula {formula!r} needs one outcome, a tilde and some terms. {SHAPE}")
    absorbed = [[factor.expr for factor in term.factors] for part in parts[1:] for term in part if term != "1"]
    return left, parts[0], absorbed


def _variables(factor: Any, columns: Mapping[str, Any]) -> list[str]:
    """The columns that a factor reads. Formulaic's own list misses those inside a transform such as center(x)."""
    if factor.eval_method.value == "lookup":
        return [factor.expr]
    aliases: dict[str, str] = {}
    nodes = list(ast.walk(ast.parse(sanitize_variable_names(factor.expr, {}, aliases), mode="eval")))
    called = [node.func for node in nodes if isinstance(node, ast.Call)]
    names = [aliases.get(node.id, node.id) for node in nodes if isinstance(node, ast.Name) and node not in called]
    return [name for name in names if name in columns or not (name in TRANSFORMS or hasattr(builtins, name))]


def _matrix(terms: SimpleFormula, sample: Sample) -> Matrix:
    first = next(iter(sample.values.values()))
    rows = len(first.codes if isinstance(first, Encoded) else first)
    _refuse_oversized(terms, sample, rows)
    labels = [":".join(factor.expr for factor in term.factors) for term in terms]
    plain = [1.0 if label == "1" else sample.values.get(label) for label in labels]
    if all(len(term.factors) == 1 for term in terms) and all(isinstance(v, (float, np.ndarray)) for v in plain):
        # Columns that are used as they stand need no evaluation, which would take longer than the fit.
        values = np.empty((rows, len(plain)), order="F")
        for j, column in enumerate(plain):
            values[:, j] = column
        return Matrix(values, ["Intercept" if label == "1" else label for label in labels], labels)
    frame = pd.DataFrame({name: _for_pandas(values) for name, values in sample.values.items()}, copy=False)
    try:
        with np.errstate(all="ignore"):  # a column that is not finite is refused by name
            matrix = terms.get_model_matrix(frame, context={}, materializer="pandas", output="numpy", na_action="raise")
        values = np.asarray(matrix, dtype=float)
    except (FormulaicError, ValueError, TypeError) as error:
        raise InputError(
            f"Cannot evaluate the formula: {error} A formula sees the table's columns and formulaic's transforms; "
            "add anything else to the table as a column."
        ) from None
    spec = matrix.model_spec
    for expression, (_, state) in spec.encoder_state.items():
        if "categories" in state:
            _check_levels(expression, state["categories"], sample)
    sources = [label for label, term in zip(labels, terms, strict=True) for _ in spec.term_indices[term]]
    names = [re.sub(r"(?<=[0-9])\.0\]", "]", name) for name in spec.column_names]  # the level 7.0 is 7
    return Matrix(values, names, sources)


def _for_pandas(values: Floats | Encoded) -> Any:
    if isinstance(values, Encoded):
        return pd.Categorical.from_codes(values.codes, values.levels)
    return values


def _refuse_oversized(terms: SimpleFormula, sample: Sample, rows: int) -> None:
    widths = {str(term): math.prod(len(_levels(f.expr, sample)) or 1 for f in term.factors) for term in terms}
    total = sum(widths.values())
    if total > MAX_COLUMNS or total * rows > MAX_CELLS:
        raise InputError(
            f"The formula makes about {total:,} columns of {rows:,} rows, and the limit is {MAX_COLUMNS:,} columns "
            f"and {MAX_CELLS:,} values. The widest term is {max(widths, key=widths.__getitem__)!r}: absorb it after "
            "a bar, or convert it if it should hold numbers."
        )


def _levels(expression: str, sample: Sample) -> Array:
    """The distinct values of a categorical column, bare or inside C(); empty for any other factor."""
    declared = expression.startswith("C(")
    values = sample.values.get(expression[2:-1].split(",")[0].strip("`") if declared else expression)
    if isinstance(values, Encoded):
        return values.levels
    return encode(pd.unique(values)).levels if declared and values is not None else np.empty(0)


def _check_levels(expression: str, categories: list[Any], sample: Sample) -> None:
    """Formulaic would drop a factor of one level, and count a level that `levels=` omits as the reference."""
    if len(categories) < 2:
        raise EstimationError(
            f"{expression!r} is {listing(categories)} in every row used, so there is nothing to compare. Remove it "
            "from the model."
        )
    present = _levels(expression, sample)
    if len(omitted := present[positions(present, encode(categories).levels) == MISSING]):
        raise InputError(f"{expression!r} omits the levels {listing(omitted)}. List them, or leave out their rows.")


def _crossed(factors: list[Encoded]) -> Ints:
    codes = factors[0].codes
    for factor in factors[1:]:
        codes = encode(codes.astype(np.int64) * len(factor.levels) + factor.codes).codes
    return codes
