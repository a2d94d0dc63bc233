import numpy as np
import pytest

import netexp_core as ne
from netexp_core.display import MOST_PRINTED, ResultList

UNITS = 1200


@pytest.fixture(scope="module")
def drawn():
    rng = np.random.default_rng(0)
    source, target = rng.integers(UNITS, size=(2, 3 * UNITS))
    layer = np.resize(["kin", "<b>work"], len(source))
    network = ne.Network.from_edges(source, target, ids=np.arange(UNITS)[::-1], layer=layer)
    assignment = ne.choose_design(network, spillover=0.1, method="cluster", clusters=np.arange(UNITS) // 10).assign(1)
    return assignment, 5 + assignment.treated + rng.normal(size=UNITS)


def test_every_result_prints_briefly_and_converts(drawn):
    assignment, outcome = drawn
    results = [
        assignment,
        assignment.design,
        ne.score_clusters(assignment.design.network, assignment.design.clusters, xi=1),
        ne.estimate(assignment, outcome),
        ne.analyse(assignment, outcome),
        ne.analyse_ratio(assignment, outcome, np.resize([1, 2], UNITS)),
        ne.regress({"y": outcome, "x": assignment.treated}, "y ~ x"),
        ne.segment_effects(assignment, outcome, np.resize(["<b>", "\x1b[2J"], UNITS)),
        ne.select_peer_sets(assignment, outcome),
        ne.power(assignment.design, draws=10),
    ]
    for result in results:
        assert max(len(repr(result)), len(str(result))) < 1500
        assert "\x1b" not in str(result)
        assert "<table>" in result._repr_html_()
        assert "<b>" not in result._repr_html_()
    assert [len(result.to_frame()) for result in results] == [UNITS, UNITS, UNITS, 1, 5, 2, 2, 2, 5, 1]


def test_frames_hold_the_results_own_numbers(drawn):
    assignment, outcome = drawn
    units = assignment.to_frame()
    assert list(units.unit_id) == list(assignment.design.network.ids)
    assert list(units.arm) == list(assignment.arm)
    analysis = ne.analyse(assignment, outcome)
    assert analysis.to_frame().set_index("effect").low["spillover"] == analysis.spillover().low
    both = ne.to_frame({"a": analysis.launch(), "b": {"c": analysis.direct()}})
    assert list(both.key) == ["a", ("b", "c")]
    assert list(both.value) == [analysis.launch().value, analysis.direct().value]
    assert "influence" not in both


def test_a_refused_estimate_is_a_row_with_its_reason(drawn):
    assignment, outcome = drawn
    analysis = ne.analyse(assignment, outcome - 50)
    assert "not clearly above zero" in str(analysis)
    assert list(analysis.to_frame().dropna(subset="refusal").effect) == ["lift"]


def test_long_tables_are_cut_only_in_print(drawn):
    many = ResultList([ne.estimate(*drawn)] * 500)
    assert str(many).count("launch effect") == MOST_PRINTED
    assert len(many.to_frame()) == 500


def test_what_is_no_result_is_refused():
    with pytest.raises(ne.InputError, match="got a str"):
        ne.to_frame(["text"])
