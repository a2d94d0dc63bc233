"""Every format gives the clean CSV's result, for every kind of input."""

import gzip
import io
import json
import zipfile

import duckdb
import networkx as nx
import numpy as np
import openpyxl
import pandas as pd
import pytest

from input_files import adds_up, outcome_spec, read_edges, read_units, stage, ties, write
from netexp_core import InputError
from netexp_registry.events.staging import stage_events
from netexp_registry.reading import graphs, matrix, stata, text, workbook

FRAME = pd.DataFrame(
    {
        "id": [7.0, 8.0, 123456789012345.0],
        "peer": ["007", "José", "7"],
        "spend": [1.234, np.nan, 0.1],
        "kind": ["a", "b, c", "a"],
        "seen": pd.to_datetime(["2025-03-01 00:00", "2025-03-02 14:05", "2025-04-03 00:00"]),
    }
)


def to_database(frame, path):
    with duckdb.connect(path) as database:
        database.from_df(frame).create("people")


def save_sheets(folder, **sheets):
    book = openpyxl.Workbook()  # its own first sheet stays empty
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    book.save(folder / "book.xlsx")
    return folder / "book.xlsx"


WRITERS = {
    "xlsx": lambda frame, path: frame.to_excel(path, index=False, startrow=2, startcol=1),
    "dta": lambda frame, path: frame.to_stata(path, write_index=False, version=118),
    "old.dta": lambda frame, path: frame.to_stata(path, write_index=False, version=114),
    "jsonl.gz": lambda frame, path: frame.to_json(path, orient="records", lines=True, date_format="iso"),
    "duckdb": to_database,
}


def readings(path):
    units = read_units(path, covariates=["spend", "kind", "seen"])
    staged = path.with_name("events.parquet")
    stage_events(outcome_spec(path, time="seen"), path, staged)
    return {
        "ties": ties(read_edges(path, source="id", target="peer").network),
        "units": [units.network.ids.tolist(), *(column.tolist() for column in units.covariates.values())],
        "outcomes": stage(path)[0],
        "events": duckdb.read_parquet(str(staged)).select("unit_id::VARCHAR, happened, value_0").fetchall(),
    }


@pytest.fixture(scope="module")
def clean(tmp_path_factory):
    return readings(write(tmp_path_factory.mktemp("clean"), FRAME.astype({"id": int}).to_csv(index=False)))


@pytest.mark.parametrize("kind", WRITERS)
def test_every_input_takes_every_format(tmp_path, clean, kind):
    WRITERS[kind](FRAME, tmp_path / f"data.{kind}")
    np.testing.assert_equal(readings(tmp_path / f"data.{kind}"), clean)


@pytest.mark.parametrize("kind", WRITERS)
def test_a_file_that_was_cut_short_is_refused(tmp_path, kind):
    WRITERS[kind](FRAME, path := tmp_path / f"data.{kind}")
    with pytest.raises(InputError, match=f"data.{kind}"):
        stage(write(tmp_path, path.read_bytes()[: path.stat().st_size // 50 + 20], path.name))


def test_a_sheet_is_chosen_and_tidied(tmp_path):
    path = save_sheets(tmp_path, Notes=[["Hello"]], Data=[["Spend"], [], [" ID", "Spend"], [1, True], [], ["007", 2]])
    with pytest.raises(InputError, match=r"holds 'Notes', 'Data'. Name one of them in `sheet`"):
        stage(path)
    with pytest.raises(InputError, match="Did you mean 'Data'"):
        stage(path, sheet="Date")
    rows, account = stage(path, sheet="data")
    assert rows == [("1", 1), ("007", 2)]
    assert account.left_out == {"title or comment": 1, "blank": 2}


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ([1234567890123456789, 1], "row 4: column 'id'.*lost its last digits"),
        ([2, "#DIV/0!"], "row 4: column 'spend' has '#DIV/0!'"),
        ([2, "1,5"], "'1,5' as text among true numbers"),
    ],
)
def test_cells_that_cannot_be_trusted(tmp_path, row, message):
    with pytest.raises(InputError, match=f"book.xlsx.*{message}"):
        stage(save_sheets(tmp_path, Data=[[], ["id", "spend"], [1, 1.234], row]))


def test_a_decimal_comma_applies_only_to_the_text_in_a_sheet(tmp_path):
    path = save_sheets(tmp_path, Data=[["id", "spend"], [1, 1.234], [2, "1.234,5"]])
    assert stage(path, decimal=",")[0] == [("1", 1.234), ("2", 1234.5)]


def test_stata_labels_and_missing_codes(tmp_path):
    path = tmp_path / "data.dta"
    columns = {"id": [1, 2, 3], "bought": [1, 2, 1], "village": [1, 2, 3], "age": np.int8([30, 99, 77])}
    labels = {"bought": {1: "Yes", 2: "No"}, "village": {1: "Ooty", 2: "Ooty", 3: "Hubli"}, "age": {99: "Refused"}}
    pd.DataFrame(columns | {"spend": np.float32([0.1, 2, np.nan])}).to_stata(path, value_labels=labels)
    assert path.read_bytes().count(b"\x4d\x00\x00\x00\x7f") == 1
    path.write_bytes(path.read_bytes().replace(b"\x4d\x00\x00\x00\x7f", b"\x66\x00\x00\x00\x7f"))  # 77 becomes .a
    assert stage(path, ["bought", "spend"])[0] == [("1", 1, 0.1), ("2", 0, 2), ("3", 1, None)]
    assert list(read_units(path, covariates=["village"]).covariates["village"]) == ["Ooty (1)", "Ooty (2)", "Hubli"]
    with pytest.raises(InputError, match=r"row 2.*'Refused'.*`value_labels = false`"):
        stage(path, ["age"])
    assert stage(path, ["age"], value_labels=False)[0] == [("1", 30), ("2", 99), ("3", None)]


def test_json_records_may_differ(tmp_path):
    records = [{"id": 2**64 + 1}, {"a/b": "2.5", "id": "007", "more": {"x": [1]}}, {"id": 7, "a/b": True}]
    path = write(tmp_path, "\r\n\n".join(map(json.dumps, records)).encode("utf-16"))
    assert dict(stage(path, ["a/b"])[0]) == {"7": 1, "007": 2.5, str(2**64 + 1): None}
    with pytest.raises(InputError, match="a whole graph"):
        read_edges(write(tmp_path, '{"nodes": [{"id": 1}], "links": []}'))
    with pytest.raises(InputError, match=r"record 2.*lost its last digits"):
        stage(write(tmp_path, '{"id": 1, "spend": 1}\n{"id": 1.2345678901234568e17}'))


def test_a_database_is_left_as_it_was_and_its_views_are_not_run(tmp_path):
    other, path = write(tmp_path, "id,spend\n9,9\n"), tmp_path / "o'neil [1].db"
    with duckdb.connect(path) as database:
        database.execute(f"""
            CREATE TABLE "a""; b" AS SELECT {2**70 + 1}::HUGEINT AS id, 2 AS spend;
            CREATE SCHEMA s; CREATE TABLE s.t AS SELECT 3 AS id, 4 AS spend;
            CREATE VIEW outside AS FROM read_csv('{other}')
        """)
    before = path.read_bytes()
    assert stage(path, table_name='a"; b')[0] == [(str(2**70 + 1), 2)]
    assert stage(path, table_name="s.t")[0] == [("3", 4)]
    for name, message in {"outside": "runs no views", None: "Name one of them", str(other): "does not hold"}.items():
        with pytest.raises(InputError, match=message):
            stage(path, table_name=name)
    assert path.read_bytes() == before


@pytest.mark.parametrize("save", [nx.write_graphml, nx.write_gml])
def test_graph_files_keep_lone_nodes_weights_and_direction(tmp_path, save):
    graph, path = nx.DiGraph([("José", "007", {"weight": 2.5}), ("007", "José"), ("7", "007")]), tmp_path / "graph"
    graph.add_node("alone", age=40)
    save(graph, path)
    population = read_edges(path)
    assert list(population.network.ids) == ["7", "007", "José", "alone"]
    assert ties(population.network) == {("José", "007"): 2.5, ("007", "José"): 1, ("7", "007"): 1}
    assert adds_up(population.accounts[0])
    assert ties(read_edges(path, directed=False).network) == {("007", "José"): 3.5, ("7", "007"): 1}
    np.testing.assert_equal(read_units(path, covariates=["age"]).covariates["age"], [np.nan, np.nan, np.nan, 40])
    save(nx.Graph(graph), path)
    with pytest.raises(InputError, match="no direction"):
        read_edges(path, directed=True)
    with pytest.raises(InputError, match="damaged"):
        read_edges(write(tmp_path, path.read_bytes()[:-15]))


@pytest.mark.parametrize("kind", ["graphml", "gml"])
def test_igraph_keeps_ids_as_names(tmp_path, kind):
    pytest.importorskip("igraph").Graph.TupleList(["ab", "bc", "ab"]).write(str(tmp_path / "graph"), kind)
    assert ties(read_edges(tmp_path / "graph").network) == {("a", "b"): 1, ("b", "c"): 1}


SQUARE = pd.DataFrame([[0, 2, 0, 0], [2, 0, 0.5, 0], [0, 0.5, 0, 0], [0, 0, 0, 0]], [1, 2, 3, 4], [1, 2, 3, 4])
MATRICES = {
    "labelled": (lambda path: SQUARE.to_csv(path), {}),
    "rows in another order": (lambda path: SQUARE[::-1].to_csv(path, sep=";", decimal=",", index_label="id"), {}),
    "no corner": (lambda path: SQUARE.to_csv(path, sep=" ", index_label=False), {}),
    "blank for zero": (lambda path: SQUARE.replace(0, np.nan).to_excel(path, startrow=1), {}),
    "Parquet": (lambda path: SQUARE.rename(columns=str, index=str).to_parquet(path), {}),
    "ids above": (lambda path: SQUARE.to_csv(path, index=False), {"matrix": True}),
    "ids beside": (lambda path: SQUARE.to_csv(path, header=False), {"matrix": True}),
    "no ids": (lambda path: np.savetxt(path, SQUARE), {"first_id": 1}),
}


@pytest.mark.parametrize("way", MATRICES)
def test_a_matrix_is_never_taken_for_an_edge_list(tmp_path, way):
    save, keys = MATRICES[way]
    save(path := tmp_path / "matrix.xlsx")
    network = read_edges(path, **keys).network
    assert (list(network.ids), ties(network)) == (["1", "2", "3", "4"], {("1", "2"): 2, ("2", "3"): 0.5})
    if keys:
        with pytest.raises(InputError, match="could be an adjacency matrix or an edge list"):
            read_edges(path)


def test_direction_and_shape_of_a_matrix(tmp_path):
    network = read_edges(write(tmp_path, ",a,b,c\na,0,1,1\nb,1,0,0\nc,0,0,0\n")).network
    assert (network.directed, network.weighted, set(ties(network))) == (
        True,
        False,
        set(map(tuple, ["ab", "ac", "ba"])),
    )
    for content, keys, message in [
        (",a,b\na,0,1\nb,0,0\n", {}, "half of a symmetric one"),
        (",a,b\na,0,-1\nb,-1,0\n", {}, "entry for 'a' and 'b'.*0 or more"),
        ("user1,user2,user3\n0,1,0\n1,0,1\n0,1,0\n", {}, "could be an adjacency matrix"),
        ("0 1\n1 0\n", {"matrix": True}, "no ids"),
        (",a,b,c\na,0,1,1\nb,1,0,0\nd,1,0,0\n", {"matrix": True}, "different ids"),
        ("0 0 1 0 0 0 0\n0 0 0 1 0 0 0\n", {}, "could be an adjacency matrix"),
    ]:
        with pytest.raises(InputError, match=message):
            read_edges(write(tmp_path, content), **keys)


def test_a_square_edge_list_is_never_taken_for_a_matrix(tmp_path):
    assert read_edges(write(tmp_path, "source,target,w\n1,2,1\n2,3,1\n3,4,1\n")).network.edges == 3
    assert read_edges(write(tmp_path, "1 2 1 1\n2 3 1 1\n3 4 1 1\n4 5 1 1\n"), matrix=False).network.edges == 4


def test_the_header_that_pandas_gives_to_nameless_columns(tmp_path):
    frame = pd.DataFrame([(5, 6), (0, 1)])
    assert read_edges(write(tmp_path, frame.to_csv())).network.edges == 2
    assert read_edges(write(tmp_path, "0,1\nann,bob\n")).network.units == 2
    path = write(tmp_path, frame.to_csv(index=False))
    with pytest.raises(InputError, match="could be a tie, or the header"):
        read_edges(path)
    assert list(ties(read_edges(path, header=True).network)) == [("0", "1"), ("5", "6")]


def test_files_that_expand_past_a_limit_are_refused(tmp_path, monkeypatch):
    book = openpyxl.Workbook()
    book.active["A1"] = book.active["XFD1048576"] = 1
    book.save(far := io.BytesIO())
    with zipfile.ZipFile(packed := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("xl/sharedStrings.xml", " " * 10**6)
    for module in graphs, stata, text, workbook:
        monkeypatch.setattr(module, "MOST_BYTES", 10**5)
    monkeypatch.setattr(matrix, "MOST_UNITS", 3)
    for content, message in {
        far.getvalue(): "1,048,576 rows and 16,384 columns",
        packed.getvalue(): "when unpacked",
        gzip.compress(b"<graphml>" + b" " * 10**6): "when unpacked",
        gzip.compress(b'{"id": 1}\n' * 10**5): "when unpacked",
        b"<stata_dta>" + bytes(10**5): "when unpacked",
        b'<!DOCTYPE graphml [<!ENTITY a "aa">]><graphml>&a;</graphml>': "XML entities",
        b"0 1 0 0 0\n" * 5: "may have 3 columns",
    }.items():
        with pytest.raises(InputError, match=message):
            read_edges(write(tmp_path, content))


def test_a_category_in_two_letter_cases_is_refused(tmp_path):
    with pytest.raises(InputError, match="'red', but other rows have 'RED'"):
        read_units(write(tmp_path, "id,kind\n1,RED\n2,red\n3,blue\n"), covariates=["kind"])
