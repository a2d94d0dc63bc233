import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import dense_regression as dense
import netexp_core as ne

TABLE = dense.make_table() | {"arm": np.array(["new", "old", "other"])[np.arange(180) % 3]}


@pytest.mark.parametrize("kind", [dict, pd.DataFrame, pl.DataFrame, pa.table])
def test_one_mask_drops_incomplete_rows_from_every_kind_of_table(kind):
    columns = {name: values.tolist() for name, values in TABLE.items()}
    columns["village"] = [f"v{code}" for code in columns["village"]]
    for row, name in enumerate(["y", "dose", "arm", "year", "village", "weight"]):
        columns[name][row] = None
    columns["weight"][6], columns["job"][20] = 0.0, None
    formula, options = "y ~ center(dose) * arm + log(age) | year", {"cluster": "village", "weights": "weight"}
    fit = ne.regress(kind(columns), formula, **options)
    complete = ne.regress({name: values[7:] for name, values in TABLE.items()}, formula, **options)
    assert fit.left_out == {"a missing value": 6, "a weight of zero": 1}
    assert fit.names == complete.names
    assert fit["arm[T.old]"].se == pytest.approx(complete["arm[T.old]"].se)
    assert "Rows left out for a missing value: 6" in str(fit)


def test_declared_categories_keep_their_reference_level():
    order = ["old", "unused", "other", "new"]
    frames = [
        pd.DataFrame(TABLE).assign(arm=pd.Categorical(TABLE["arm"], order)),
        pl.DataFrame(TABLE).cast({"arm": pl.Enum(order)}),
    ]
    difference = TABLE["y"][TABLE["arm"] == "new"].mean() - TABLE["y"][TABLE["arm"] == "old"].mean()
    for frame in frames:
        fit = ne.regress(frame, "y ~ arm")
        assert fit.names == ("Intercept", "arm[T.other]", "arm[T.new]")
        assert fit["arm[T.new]"].value == pytest.approx(difference)


def test_a_formula_compares_categories_with_their_own_values():
    frame = pd.DataFrame(TABLE).assign(number=pd.Categorical(TABLE["year"]), text=TABLE["year"].astype(str))
    plain = ne.regress(frame, "y ~ I(year == 2)").coefficients
    for term in ("I(number == 2)", "I(text == '2')"):
        assert ne.regress(frame, f"y ~ {term}").coefficients == pytest.approx(plain)


@pytest.mark.filterwarnings("ignore")
def test_an_omitted_level_is_not_taken_for_the_reference():
    with pytest.raises(ne.InputError, match="omits the levels 'other'"):
        ne.regress(TABLE, "y ~ C(arm, levels=['old', 'new'])")


def test_whole_numbers_name_their_dummies_and_absorbing_them_changes_nothing():
    written = ne.regress(TABLE, "y ~ dose + C(year) * C(district)", cluster="village")
    absorbed = ne.regress(TABLE, "y ~ dose | year:district", cluster="village")["dose"]
    assert "C(year)[T.1]" in written
    assert (written["dose"].se, written["dose"].df) == pytest.approx((absorbed.se, absorbed.df))


def test_whole_numbers_do_not_overflow_in_a_formula():
    table = TABLE | {"large": TABLE["job"] * 10**10}
    large, small = (ne.regress(table, f"y ~ I({name}**2)").coefficients[1] for name in ("large", "job"))
    assert large * 1e20 == pytest.approx(small)


def test_awkward_column_names_work():
    table = {"y": TABLE["y"], "scale": TABLE["dose"], "age in years": TABLE["age"], "a.b": TABLE["job"]}
    fit = ne.regress(table, "y ~ scale + np.log(`age in years`) + a.b + I(abs(scale))")
    assert fit.coefficients == pytest.approx(ne.regress(TABLE, "y ~ dose + log(age) + job + I(abs(dose))").coefficients)


def test_a_formula_cannot_see_the_callers_variables():
    with pytest.raises(ne.InputError, match="no column 'TABLE'"):
        ne.regress(TABLE, "y ~ I(TABLE['age'])")


def test_the_fit_prints_a_row_a_term_and_escapes_its_html():
    fit = ne.regress(TABLE | {"<b>": TABLE["age"]}, "y ~ dose + `<b>`", cluster="village")
    lines = str(fit).splitlines()
    assert lines[1] == "180 rows in 9 clusters; CR2 errors"
    assert lines[4].split()[:3] == ["dose", f"{fit['dose'].value:.4g}", f"{fit['dose'].se:.4g}"]
    assert "<b>" not in fit._repr_html_()


@pytest.mark.parametrize(
    ("formula", "options", "message"),
    [
        ("y ~ doze", {}, "Did you mean 'dose'"),
        ("y ~ dose", {"cluster": "vilage"}, "Did you mean 'village'"),
        ("y ~ dose", {"cluster": ["village", "year"]}, "name of one column"),
        ("y ~ dose", {"weights": TABLE["weight"]}, "name of one column"),
        ("y ~ dose", {"cluster": "village", "vcov": "HC2"}, "would ignore the clusters"),
        ("y ~ dose", {"vcov": "CR2"}, "needs clusters"),
        ("y ~ dose", {"vcov": "robust"}, "must be one of"),
        ("y ~ dose", {"cluster": "same"}, "one cluster"),
        ("y ~ dose", {"weights": "dose"}, "positive"),
        ("y ~ dose", {"weights": "arm"}, "must hold numbers"),
        ("y ~ treated + dose | village", {}, "Collinear columns: 'treated'"),
        ("y ~ treated | village + year", {}, "Collinear columns: 'treated'"),
        ("y ~ dose + age + I(dose - age)", {}, r"Collinear columns: 'I\(dose - age\)'"),
        ("y ~ 1 | village", {}, "no term besides"),
        ("y ~ dose | row", {}, "as many parameters"),
        ("y ~ log(dose)", {}, r"log\(dose\)` contains null"),
        ("y ~ log(treated)", {}, r"values in 'log\(treated\)'"),
        ("log(treated) ~ age", {}, "values in the outcome"),
        ("y ~ C(np.where(job > 30, np.nan, year))", {}, "contains null"),
        ("y ~ dose + C(same)", {}, "nothing to compare"),
        ("y ~ blank", {}, "missing in 'blank'"),
        ("y ~ short", {}, "has 2 values"),
        ("y ~ C(row):C(job)", {}, "limit"),
        ("y ~ mystery(dose)", {}, "Cannot evaluate"),
        ("arm ~ dose", {}, "must hold numbers"),
        ("same ~ dose", {}, "in every row"),
        ("I(2 * dose) ~ dose", {}, "exactly"),
        ("y + age ~ dose", {}, "one outcome"),
        ("dose + age", {}, "one outcome"),
        ("y ~ dose | year | job", {}, "one outcome"),
        ("y ~ (dose", {}, "Cannot read"),
    ],
)
def test_bad_input_is_refused_with_the_reason(formula, options, message):
    table = TABLE | {"same": np.ones(180), "blank": np.full(180, np.nan), "short": [1, 2]}
    with pytest.raises(ne.NetexpError, match=message):
        ne.regress(table, formula, **options)


def test_bad_contrasts_are_refused():
    fit = ne.regress(TABLE, "y ~ dose + age + job", cluster="district", vcov="CR1")
    with pytest.raises(ne.InputError, match="Did you mean 'dose'"):
        fit["doze"]
    with pytest.raises(ne.InputError, match="not zero"):
        fit.contrast({"dose": 0})
    with pytest.raises(ne.InputError, match="follows from the others"):
        fit.joint_test(["dose", {"dose": 2}])
    with pytest.raises(ne.EstimationError, match="too few clusters"):
        fit.joint_test(["dose", "age", "job"])


@pytest.mark.parametrize("weights", [None, "weight"])
def test_lin_is_the_difference_between_each_arms_own_predictions(weights):
    x, w = dense.design(TABLE, ["dose", "age"]), TABLE[weights] if weights else np.ones(180)
    centre = np.average(x, axis=0, weights=w)
    arms = {arm: TABLE["arm"] == arm for arm in ("new", "old", "other")}
    means = {arm: centre @ dense.solver(x[rows], w[rows]) @ TABLE["y"][rows] for arm, rows in arms.items()}
    fit = ne.lin(TABLE, "y ~ dose + arm + age", treatment="arm", weights=weights)
    for arm in ("old", "other"):
        assert fit[f"arm[T.{arm}]"].value == pytest.approx(means[arm] - means["new"])


@pytest.mark.parametrize(
    ("formula", "message"),
    [
        ("y ~ age", "no term 'treated'"),
        ("y ~ treated | year", "absorbs nothing"),
        ("y ~ 0 + treated", "intercept"),
        ("y ~ treated * age", "interactions"),
    ],
)
def test_lin_refuses_other_models(formula, message):
    with pytest.raises(ne.InputError, match=message):
        ne.lin(TABLE, formula, treatment="treated")
