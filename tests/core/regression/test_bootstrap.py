import itertools

import numpy as np
import pytest

import dense_regression as dense
import netexp_core as ne
from netexp_core.regression.bootstrap import WEIGHTS


def refitted_p_value(table, absorbed, weights, points, null):
    x, w = dense.design(table, ["dose", "age"], absorbed), table[weights] if weights else np.ones(len(table["y"]))
    y = table["y"] - null * table["dose"]
    fitted = x[:, 1:] @ dense.solver(x[:, 1:], w) @ y
    members, solve = table["village"][:, None] == np.unique(table["village"]), dense.solver(x, w)
    patterns = np.array([np.ones(members.shape[1]), *itertools.product(points, repeat=members.shape[1])])
    outcomes = fitted + patterns[:, table["village"]] * (y - fitted)
    scores = ((outcomes - outcomes @ (x @ solve).T) * solve[0]) @ members
    t = np.abs(outcomes @ solve[0]) / np.linalg.norm(scores, axis=1)
    return np.mean(t[1:] >= t[0] * (1 - 1e-10))


@pytest.mark.parametrize("absorbed", [(), ("street",), ("job",), ("village", "year")])
@pytest.mark.parametrize(("kind", "clusters", "weights"), [("rademacher", 9, "weight"), ("webb", 4, None)])
def test_the_test_and_the_ends_of_the_interval_match_refitting_every_draw(absorbed, kind, clusters, weights):
    table = dense.make_table(clusters=clusters)
    formula = "y ~ dose + age" + (" | " + " + ".join(absorbed) if absorbed else "")
    found = ne.wild_bootstrap(ne.regress(table, formula, cluster="village", weights=weights), "dose", weights=kind)
    nulls = [0, found.low - 1e-6, found.low + 1e-6, found.high - 1e-6, found.high + 1e-6]
    zero, below, low, high, above = (refitted_p_value(table, absorbed, weights, WEIGHTS[kind], v) for v in nulls)
    assert found.p_value == pytest.approx(zero)
    assert max(below, above) <= 0.05 < min(low, high)
    assert found.se == pytest.approx(
        ne.regress(table, formula, cluster="village", weights=weights, vcov="CR1")["dose"].se
    )


def test_random_draws_are_seeded_and_agree_with_enumeration():
    fit = ne.regress(dense.make_table(clusters=14), "y ~ treated", cluster="village")
    exact, drawn = ne.wild_bootstrap(fit, "treated", draws=2**14), ne.wild_bootstrap(fit, "treated", seed=1)
    assert "all 16,384 Rademacher" in exact.method
    assert drawn == ne.wild_bootstrap(fit, "treated", seed=1) != ne.wild_bootstrap(fit, "treated", seed=2)
    assert drawn.p_value == pytest.approx(exact.p_value, abs=0.015)


def test_few_clusters_get_webb_weights_because_signs_alone_reject_nothing():
    fit = ne.regress(dense.make_table(clusters=5), "y ~ dose", cluster="village")
    default, signs = ne.wild_bootstrap(fit, "dose"), ne.wild_bootstrap(fit, "dose", weights="rademacher")
    assert "Webb" in default.method
    assert np.isfinite([default.low, default.high]).all()
    assert (signs.low, signs.high) == (-np.inf, np.inf)


@pytest.mark.parametrize(
    ("cluster", "term", "options", "message"),
    [
        (None, "dose", {}, "has none"),
        ("village", "I(village == 2)", {}, "single cluster"),
        ("village", "dose", {"draws": 0}, "`draws`"),
        ("village", "dose", {"weights": "normal"}, "`weights`"),
        ("village", "dose", {"seed": -1}, "`seed`"),
        ("village", "dose", {"level": 95}, "`level`"),
    ],
)
def test_refusals(cluster, term, options, message):
    fit = ne.regress(dense.make_table(), "y ~ dose + I(village == 2)", cluster=cluster)
    with pytest.raises(ne.NetexpError, match=message):
        ne.wild_bootstrap(fit, term, **options)
