"""Real experiments, against answers from R's sandwich, clubSandwich and estimatr."""

import json

import pandas as pd
import pytest

import netexp_core as ne

OUR_CONVENTION = {"CR1": "CR1_nested", "CR3": "CR3_jackknife"}


def cases(public_data, *estimators):
    folder = public_data / "regression"
    found = [case for case in json.loads((folder / "expected.json").read_text()) if case["estimator"] in estimators]
    assert found
    return [(case, pd.read_csv(folder / case["file"]).dropna(subset=case["cluster"] or [])) for case in found]


def fit_case(case, table, vcov):
    formula = f"{case['outcome']} ~ {' + '.join([case['term'], *case['covariates']])}"
    if case["fixed_effects"]:
        formula += " | " + " + ".join(case["fixed_effects"])
    options = {"cluster": case["cluster"] if vcov.startswith("CR") else None, "weights": case["weights"], "vcov": vcov}
    if case["estimator"] == "lin":
        return ne.lin(table, formula, treatment=case["term"], **options)
    return ne.regress(table, formula, **options)


def assert_matches(found, value, expected, name):
    wanted = [value, *(expected[key] for key in ("se", "df", "p", "ci_low", "ci_high"))]
    ours = [found.value, found.se, found.df, found.p_value, found.low, found.high]
    assert ours == pytest.approx(wanted, rel=1e-8, abs=0), name


@pytest.mark.parametrize("vcov", ["classical", "HC1", "HC2", "HC3", "CR0", "CR1", "CR2", "CR3"])
def test_regressions(public_data, vcov):
    for case, table in cases(public_data, "ols", "lin"):
        answers, fit = case["answers"], fit_case(case, table, vcov)
        assert (fit.rows, fit.parameters) == (case["n_used"], case["n_parameters"])
        if vcov.startswith("CR") and answers["CR3"] is None:
            with pytest.raises(ne.EstimationError, match=r"single cluster \('California'\)"):
                fit[case["term"]]
        else:
            expected = answers.get(OUR_CONVENTION.get(vcov), answers[vcov])
            assert_matches(fit[case["term"]], answers["estimate"], expected, case["name"])


def test_intraclass_correlation_and_bootstrap(public_data):
    bootstrapped = 0
    for case, table in cases(public_data, "ols", "lin"):
        answers, fit = case["answers"], fit_case(case, table, "CR2")
        if answers["CR3"] is not None:
            correlation = ne.diagnose(fit, case["term"]).intraclass_correlation
            assert correlation == pytest.approx(answers["icc_anova"], rel=1e-8)
        if "wild_restricted" in answers:
            assert ne.wild_bootstrap(fit, case["term"]).p_value == answers["wild_restricted"]["p_ge"]
            bootstrapped += 1
    assert bootstrapped


def test_blocked_and_paired_differences(public_data):
    for case, table in cases(public_data, "difference_in_means"):
        found = ne.blocked_difference(
            table, case["outcome"], case["term"], block=case["block"], cluster=case["cluster"]
        )
        assert_matches(found, case["answers"]["estimate"], case["answers"], case["name"])
