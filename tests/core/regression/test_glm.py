import numpy as np
import pytest
import statsmodels.api as sm

from netexp_core.errors import InputError
from netexp_core.regression.glm import fit_glm


@pytest.mark.parametrize(("family", "peer"), [("linear", sm.families.Gaussian), ("logistic", sm.families.Binomial)])
def test_matches_statsmodels_and_drops_a_spanned_column(family, peer):
    rng = np.random.default_rng(0)
    x = np.column_stack([np.ones(5000), rng.normal(size=(5000, 2))])
    weights, offset = rng.exponential(size=5000), rng.normal(size=5000)
    y = (x @ [0.2, 1, -1] + offset + rng.logistic(size=5000) > 0).astype(float)
    wide = np.column_stack([x[:, :2], x[:, 0] - x[:, 1], x[:, 2]])
    fit = fit_glm(wide, y, family=family, weights=weights, offset=offset)
    expected = sm.GLM(y, x, peer(), offset=offset, var_weights=weights).fit(tol=1e-12)
    assert fit.kept.tolist() == [0, 1, 3]
    np.testing.assert_allclose(fit.coefficients, expected.params, rtol=1e-7)
    np.testing.assert_allclose(fit.inverse, expected.normalized_cov_params, rtol=1e-3)
    np.testing.assert_allclose(fit.predict(wide, offset), expected.fittedvalues, atol=1e-7)


def test_separated_outcomes_are_fitted_with_finite_coefficients():
    x = np.column_stack([np.ones(40), np.arange(40.0)])
    fit = fit_glm(x, x[:, 1] > 19, family="logistic")
    assert np.isfinite(fit.inverse).all()
    np.testing.assert_allclose(fit.predict(x), x[:, 1] > 19, atol=1e-4)


def test_a_logistic_outcome_lies_between_zero_and_one():
    with pytest.raises(InputError, match="between 0 and 1"):
        fit_glm(np.ones((3, 1)), np.array([0, 1, 2]), family="logistic")
