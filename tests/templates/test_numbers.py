import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from netexp_templates.axes import MOST_STEPS, axis
from netexp_templates.numbers import figure, like, p_value, percent

TYPOGRAPHY = str.maketrans({"\N{MINUS SIGN}": "-", "\N{MULTIPLICATION SIGN}": "x"})
SIZES = st.floats(1e-30, 1e30)
NUMBERS = st.builds(lambda size, sign: size * sign, SIZES, st.sampled_from([-1, 0, 1]))


def around(value, margin):
    return {"low": value - margin, "high": value + margin}


def read(text):
    plain = text.translate(TYPOGRAPHY).translate(str.maketrans("⁻⁰¹²³⁴⁵⁶⁷⁸⁹", "-0123456789"))
    return float(plain.replace(",", "").replace("x10", "e"))


@pytest.mark.parametrize(
    ("value", "margin", "expected"),
    [
        (1.23456, 0.25, "+1.23"),
        (1.2, 0.025, "+1.200"),
        (-1234567.8, 45678, "-1,235,000"),
        (0.00123456, 0.00042, "+0.00123"),
        (1.23456e-9, 4.2e-10, "+1.23x10⁻⁹"),
        (9.996e14, 2e13, "+1.000x10¹⁵"),
        (-0.001, 0.5, "0"),
        (0.1 + 0.2, 1e-16, "+0.300000000000"),
        (2.0, 0.0, "+2.000"),
    ],
)
def test_estimate_is_rounded_to_what_its_interval_supports(value, margin, expected):
    assert like(value, around(value, margin), signed=True).translate(TYPOGRAPHY) == expected


def test_an_interval_that_just_excludes_zero_does_not_seem_to_end_on_it():
    assert like(0.00031, {"low": 0.00031, "high": 0.9}) == "0.0003"


@settings(derandomize=True, deadline=None)
@given(margin=SIZES, ratio=st.floats(-1e6, 1e6))
def test_rounding_moves_an_estimate_by_a_twentieth_of_its_margin_at_most(margin, ratio):
    value = margin * ratio
    assert abs(read(like(value, around(value, margin))) - value) <= 0.0501 * margin


def test_figures_shares_and_p_values():
    assert [figure(value) for value in (2.3, 123456, 0.0123456, 0, 999.9)] == ["2.3", "123,000", "0.0123", "0", "1,000"]
    shares = 0, 1e-6, 0.1234, 0.95, 0.99999, 1
    assert [percent(share) for share in shares] == ["0%", "<0.1%", "12.3%", "95%", ">99.9%", "100%"]
    assert [p_value(value) for value in (1e-9, 0.0432, 0.5)] == ["<0.001", "0.043", "0.50"]


@settings(derandomize=True, deadline=None)
@given(st.lists(NUMBERS, max_size=4))
def test_axis_holds_zero_and_every_value_with_few_true_ticks(values):
    scale = axis(values)
    assert all(0 <= float(scale.at(value).rstrip("%")) <= 100 for value in [0, *values])
    assert 2 <= len(scale.ticks) <= MOST_STEPS + 1
    assert [read(text) for _, text in scale.ticks] == pytest.approx(
        [value for value, _ in scale.ticks], rel=1e-9, abs=0
    )
