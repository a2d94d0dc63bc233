import numpy as np
import pytest

import netexp_core as ne
from netexp_core.regression.fit import fit_arrays
from netexp_core.regression.least_squares import factor_gram

RNG = np.random.default_rng(0)
A, B, Y = RNG.normal(size=(3, 40))
ONES, DUMMY = np.ones(40), np.arange(40) % 2


@pytest.mark.parametrize("scales", [[1, 1, 1, 1, 1], [1e-30, 1, 1e30, 1, 1e8]])
def test_earlier_columns_win_whatever_their_scale(scales):
    x = np.column_stack([A, 0 * A, B, A - 3 * B, ONES]) * scales
    factor = factor_gram(x.T @ x)
    assert factor.kept.tolist() == [0, 2, 4]
    basis = x[:, factor.kept] @ factor.whitener
    assert basis.T @ basis == pytest.approx(np.eye(3), abs=1e-12)
    assert factor.inverse @ (Y @ x[:, factor.kept]) * np.take(scales, factor.kept) == pytest.approx(
        np.linalg.lstsq(np.column_stack([A, B, ONES]), Y)[0]
    )


def test_a_gram_matrix_of_zeros_keeps_nothing():
    assert factor_gram(np.zeros((2, 2))).inverse.shape == (0, 0)


@pytest.mark.parametrize(
    ("columns", "dropped"),
    [
        ([ONES, A, 2 * A + 7, B], "c"),
        ([ONES, 0.1 * ONES, A, 0 * A], "bd"),
        ([A, 3 * ONES, B + 50, A + B], "d"),
        ([DUMMY, 1 - DUMMY, ONES, B + 50], "c"),
    ],
)
@pytest.mark.parametrize("weights", [None, 1 + A**2])
def test_collinear_columns_are_named_or_dropped(columns, dropped, weights):
    x = np.column_stack(columns)
    with pytest.raises(ne.EstimationError, match=f"Collinear columns: '{dropped[0]}'"):
        fit_arrays(x, Y + 9, "abcd", weights=weights)
    fit = fit_arrays(x, Y + 9, "abcd", weights=weights, drop_collinear=True)
    assert fit.dropped == tuple(dropped)
    root = ONES if weights is None else np.sqrt(weights)
    kept = x[:, [name not in dropped for name in "abcd"]]
    assert fit.coefficients == pytest.approx(np.linalg.lstsq(kept * root[:, None], (Y + 9) * root)[0])
    with pytest.raises(ne.EstimationError, match="no coefficient"):
        fit[dropped[0]]
