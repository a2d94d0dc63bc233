import random

import numpy as np
import pytest

from input_files import adds_up, read_edges, read_units, ties, write, write_parquet
from netexp_core import InputError, Network


def test_every_row_of_an_edge_list_is_accounted_for(tmp_path):
    units = {"table": write(tmp_path, "id\n3\n10\n2\n1\n", "units.csv"), "id": "id"}
    edges = write(tmp_path, "a,b,w\n1,2,1\n2,1,2\n2,3,0\n3,3,1\n1,99,1\n1,,\n\n")
    population = read_edges(edges, units, weight="w")
    assert list(population.network.ids) == ["1", "2", "3", "10"]
    assert ties(population.network) == {("1", "2"): 3}
    of_units, of_ties = population.accounts
    assert (of_units.role, of_units.rows, of_units.used) == ("units", 4, 4)
    assert (of_ties.role, of_ties.path, of_ties.rows, of_ties.used, of_ties.merged) == ("network", str(edges), 7, 1, 1)
    reasons = "zero weight", "tie to self", "not in the units table", "blank id", "blank"
    assert of_ties.left_out == dict.fromkeys(reasons, 1)


def test_direction_and_layers(tmp_path):
    edges = write(tmp_path, "kind,friend,user\nkin,2,1\nwork,2,1\nwork,1,3\n")
    network = read_edges(edges, source="user", target="friend", layer="kind", directed=True).network
    assert list(ties(network)) == [("1", "2"), ("3", "1")]
    assert list(ties(network.layer("kin"))) == [("1", "2")]


@pytest.mark.parametrize("spell", [str, "u{}".format, lambda i: f"{i:03}"])
@pytest.mark.parametrize("parquet", [False, True])
def test_files_in_any_order_give_the_network_that_arrays_give(tmp_path, spell, parquet):
    rng = random.Random(0)
    rows = [(spell(rng.randrange(200)), spell(rng.randrange(200)), rng.random()) for _ in range(1000)]
    source, target, weight = zip(*rows, strict=True)
    expected = Network.from_edges(source, target, weight=weight)
    rng.shuffle(rows)
    path = write(tmp_path, "a,b,w\n" + "".join(f"{a},{b},{w}\n" for a, b, w in rows))
    if parquet:
        path = write_parquet(tmp_path, f"FROM read_csv('{path}', all_varchar = true)")
    network = read_edges(path, weight="w").network
    assert list(network.ids) == list(expected.ids)
    assert ties(network) == ties(expected)


def test_rows_stay_aligned_across_parquet_row_groups(tmp_path):
    query = "SELECT 'u' || range AS id, range AS x, 'g' || range % 7 AS kind FROM range(130000)"
    population = read_units(write_parquet(tmp_path, query), covariates=["x", "kind"])
    x, kind = population.covariates.values()
    assert list(population.network.ids) == [f"u{value:.0f}" for value in x]
    assert list(kind) == [f"g{value % 7:.0f}" for value in x]


def test_covariates_and_design_columns_follow_the_sorted_ids(tmp_path):
    table = "id,age,latrine,zip,member,village,arm,p\nb,NA,None,02,yes,7.0,1,0.25\n\n10,31,,10,no,x,0,0.75\n9,4.5,NA,2,,7,1,0.25\n"  # noqa: E501
    design = {"clusters": "village", "assigned": "arm", "probability": "p"}
    covariates = ["age", "latrine", "zip", "member"]
    population = read_units(write(tmp_path, table), design, covariates=covariates, categorical=["zip"])
    assert list(population.network.ids) == ["9", "10", "b"]
    assert population.network.edges == 0
    np.testing.assert_array_equal(population.covariates["age"], [4.5, 31, np.nan])
    np.testing.assert_array_equal(population.covariates["member"], [np.nan, 0, 1])
    assert list(population.covariates["latrine"]) == ["NA", None, "None"]
    assert list(population.covariates["zip"]) == ["2", "10", "02"]
    columns = {key: list(values) for key, values in population.columns.items()}
    assert columns == {"clusters": ["7", "x", "7"], "assigned": ["1", "0", "1"], "probability": [0.25, 0.75, 0.25]}


@pytest.mark.parametrize(
    "values", [["None", "Yes", "None"], ["yes", "no", "maybe"], ["N", "F", "N"], ["18-24", "25-64", "65+"]]
)
def test_words_are_categories(tmp_path, values):
    path = write(tmp_path, "id,x\n" + "".join(f"{i},{value}\n" for i, value in enumerate(values)))
    assert list(read_units(path, covariates=["x"]).covariates["x"]) == values


@pytest.mark.parametrize(
    ("rows", "keys", "message"),
    [
        ("1,30\n2,40\n3,forty", {"covariates": ["x"]}, r"line 4.*'forty'.*`units.categorical`"),
        ("1,$30\n2,$40", {"covariates": ["x"]}, r"line 2.*not a number"),
        ("7,a\n8,b\n7.0,a", {}, r"line 4.*'7.0', a duplicate of line 2"),
        ("1,a\n,b", {}, "line 3: column 'id' is blank"),
        ("", {}, "no rows"),
        ("1,a\n2, ", {"design": {"clusters": "x"}}, r"line 3: column 'x' is blank. `design.clusters`"),
        ("1,old\n2,Old\n3,new", {"design": {"assigned": "x"}}, "'old', but other rows have 'Old'"),
        ("1,0.5\n2,50", {"design": {"assigned": "id", "probability": "x"}}, "line 3.*below 1"),
    ],
)
def test_bad_units_tables(tmp_path, rows, keys, message):
    with pytest.raises(InputError, match=message):
        read_units(write(tmp_path, f"id,x\n{rows}\n"), **keys)


@pytest.mark.parametrize(
    ("content", "keys", "message"),
    [
        ("a,b,w\n1,2,1\n2,3,-1\n", {"weight": "w"}, "line 3.*0 or more"),
        ("a,b,w\n1,2,\n", {"weight": "w"}, "line 2: column 'w' is blank"),
        ("a,b,kind\n1,2,\n", {"layer": "kind"}, "line 2.*kind of every tie"),
        ("source,target\n", {}, "no ties"),
        ("1\n2\n3\n", {}, "two columns"),
        ("village,src,dst\n1,2,3\n", {}, "'village', 'src', do not look like"),
        ("target,source\n1,2\n", {"directed": True}, "do not look like"),
        ("w,a,b\n1,2,3\n", {"weight": "w"}, "do not look like"),
    ],
)
def test_bad_edge_lists(tmp_path, content, keys, message):
    with pytest.raises(InputError, match=message):
        read_edges(write(tmp_path, content), **keys)


def test_ties_that_match_no_unit_show_both_kinds_of_id(tmp_path):
    units = {"table": write(tmp_path, "id\nu1\nu2\n", "units.csv"), "id": "id"}
    with pytest.raises(InputError, match=r"no tie joins.*'1'.*'u1'"):
        read_edges(write(tmp_path, "1,2\n"), units)


@pytest.mark.parametrize(
    ("edges", "keys", "units", "size"),
    [
        ("cai/nominations.csv", {}, ("cai/households.csv", "id", "village", "literacy"), (4902, 14801)),
        (
            "karnataka/ties.csv.gz",
            {"source": "src", "target": "dst", "layer": "layer"},
            ("karnataka/households.csv", "hhid", "latrine", "electricity"),
            (14904, 66862),
        ),
        ("networks/ENGB_edges.csv", {}, ("networks/ENGB_target.csv", "new_id", "mature"), (7126, 35324)),
        ("networks/lastfm_asia_edges.csv", {}, ("networks/lastfm_asia_target.csv", "id", "target"), (7624, 27806)),
        ("networks/facebook_combined.txt", {}, None, (4039, 88234)),
        ("networks/CA-CondMat.txt", {}, None, (23133, 93439)),
        ("networks/gowalla.txt.gz", {}, None, (196591, 950327)),
    ],
)
def test_public_networks_have_their_published_size(public_data, edges, keys, units, size):
    section = units and {"table": public_data / units[0], "id": units[1], "covariates": units[2:]}
    population = read_edges(public_data / edges, section, **keys)
    assert (population.network.units, population.network.edges) == size
    assert all(map(adds_up, population.accounts))
