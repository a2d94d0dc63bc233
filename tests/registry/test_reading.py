"""Files as people save them give the clean file's result, or a message that says what to do."""

import csv
import gzip
import io

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from input_files import adds_up, read_edges, read_units, stage, ties, write, write_parquet
from netexp_core import InputError
from netexp_registry.reading import text

CLEAN = "id,spend,note\n7,1234.5,£\n007,,b\nJosé,-0.25,c\n"
ROWS = [("7", 1234.5), ("007", None), ("José", -0.25)]
SAVED_AS = {
    "clean": CLEAN,
    "tabs": CLEAN.replace(",", "\t"),
    "pipes": CLEAN.replace(",", "|"),
    "aligned with spaces": '  id   spend\tnote\n   7  1234.5  "a  b" \n 007      NA  b\nJosé   -0.25  c\n',
    "decimal commas": CLEAN.replace(",", ";").replace(".", ","),
    "grouped thousands": CLEAN.replace("1234.5", '"1,234.50"'),
    "grouped with decimal commas": "id;spend\n7;1.234,5\n007;\nJosé;\u22120,25\n",
    "Windows": CLEAN.replace("\n", "\r\n").encode("cp1252"),
    "UTF-16": CLEAN.encode("utf-16"),
    "byte-order mark": CLEAN.encode("utf-8-sig"),
    "old Mac": CLEAN.replace("\n", "\r"),
    "mixed line ends": CLEAN.replace("\n", "\r\n", 2),
    "gzip": gzip.compress(CLEAN.encode("utf-16")),
    "no last line break": CLEAN.rstrip(),
    "untidy header": CLEAN.replace("id,spend", " ID , Spend"),
    "wrapped header": CLEAN.replace("note", '"a long\nnote"'),
    "commented header": f"# {CLEAN}",
    "title": f"Spend by id,,\nExported today, by the shop\n\n{CLEAN}",
    "separator hint": f"sep=,\n{CLEAN}",
    "comments": "# id and spend\n" + CLEAN.replace("007", "# it's 5\", or so, wide\n007") + "#end\n",
    "blank rows": CLEAN.replace("\n007", '\n\n,,\n  \n"","",""\n007') + "\n\n",
    "repeated header": CLEAN.replace("007", "id,spend,note\n007"),
    "trailing separators": CLEAN.replace("\n", ",\n"),
    "spaces around values": 'id, spend, note\n 7 , 1234.5 ,   "a, b"\n007, , b\nJosé\u00a0,\t-0.25, c\n',
    "note over two lines": CLEAN.replace(",b", ',"b\n# not a comment"'),
    "row numbers": '"","id","spend"\n"1","7",1234.5\n"2","007",NA\n"3","José",-2.5e-01\n',
    "id as a float": CLEAN.replace("\n7,", "\n7.0,"),
    "accent apart": CLEAN.replace("é", "e\u0301"),
    **{f"missing as {word}": CLEAN.replace(",,", f",{word},") for word in ("N/A", "NaN", "NULL", "None", "#N/A", ".")},
}


@pytest.mark.parametrize("way", SAVED_AS)
def test_a_file_reads_alike_however_it_was_saved(tmp_path, way):
    rows, account = stage(write(tmp_path, SAVED_AS[way]))
    assert rows == ROWS
    assert account.used == 3
    assert adds_up(account)


def test_lines_that_are_not_data_are_counted(tmp_path):
    _, account = stage(write(tmp_path, "Sales\n\nid,spend\n1,2\n\n,\n# note\nid,spend\n2,3\n"))
    assert account.left_out == {"title or comment": 2, "blank": 3, "repeated header": 1}
    assert account.rows == 8


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ('id,spend\n1,5\n2,"1,234"\n', r"line 3: column 'spend' has '1,234', which could have decimals or thousands"),
        ("id;spend\n1;1.234\n", r"line 2.*'1.234'.*`decimal"),
        ("id;spend\n1;1.5\n2;1,5\n", r"line 3.*other decimal mark"),
        ("Title\n\nid,spend\n# note\n1,2\n\n2,12 euros\n", r"line 7: column 'spend' has '12 euros', which is not a"),
        ('id,note,spend\n1,"a\nb",2\n2,c,-\n', r"line 4.*'-', which is not a number"),
        ("spend,id\n1,1\n#DIV/0!,2\n", r"line 3.*#DIV/0!"),
        ("id,spend\n1,1e999\n", "line 2.*infinite"),
        ("id,spend\n1,1\n1.23E+15,2\n", r"line 3.*'1.23E\+15'.*formatted as text"),
        ('id,spend\n999,1\n"1,000",2\n', "line 3.*formatted as a quantity"),
        ("id,spend\n1,1\n#REF!,2\n", "line 3.*spreadsheet's error"),
        ("id,spend\n1,1\n2,2\nTotal,3\n", "line 4.*summary"),
        ("id,spend\n1,1\n#2,2\n3,3\n", "line 3.*a row or a comment"),
        ("id,spend\n1,1\n2,2,5\n", "line 3: expected 2 values but found 3"),
        ("id,spend,visits\n1,1,1\n2,2\n", "line 3: expected 3 values but found 2"),
        ('id,spend\n1,1\n2,"2\n3,3\n', "line 3: a quotation mark"),
        ("id,spent\n1,1\n", "no column 'spend'. Did you mean 'spent'"),
        ("1,5\n2,6\n", "no column 'id'. The header has '1', '5'"),
        ("id,spend,spend\n1,1,2\n", "2 columns are named 'spend'"),
        ("", "empty"),
        (",,\n,,\n", "empty"),
        (b"PK\x03\x04\x00\x00", "Save it as CSV"),
        (gzip.compress(CLEAN.encode(), mtime=0)[:-9], "damaged"),
        (b"PAR1" + bytes(40), "damaged"),
        ("id,spend\n" + "1" * 200_000, "characters long"),
    ],
    ids=lambda value: ascii(value)[:40],
)
def test_a_refusal_names_the_file_the_place_and_the_cause(tmp_path, content, message):
    with pytest.raises(InputError, match=f"data.csv.*{message}"):
        stage(write(tmp_path, content))
    assert not (tmp_path / "staged.parquet").exists()


@pytest.mark.parametrize(
    ("content", "options", "spend"),
    [
        ('id,spend\n1,"1,234"\n', {"decimal": "."}, 1234),
        ('id,spend\n1,"1,234"\n', {"decimal": ","}, 1.234),
        ("id,spend\n1,1.234\n", {}, 1.234),
        ("id;spend\n1;1,234\n2;0,5\n", {}, 1.234),
        ("id;spend\n1;1.234\n2;0,5\n", {}, 1234),
        ('id,spend\n1,"12,34,567.5"\n', {}, 1234567.5),
        ("id;spend\n1;1 234,5\n", {}, 1234.5),
        ("id,spend\n1,0.1234567890123456789\n", {}, 0.1234567890123456789),
        ("id,spend\n1,YES\n2,no\n", {}, 1),
        ("id,spend\n1,FALSE\n2,TRUE\n", {}, 0),
    ],
)
def test_numbers(tmp_path, content, options, spend):
    assert stage(write(tmp_path, content), **options)[0][0] == ("1", spend)


def test_one_column_settles_the_decimal_mark_of_another(tmp_path):
    assert stage(write(tmp_path, "id;a;b\n1;1,234;0,5\n"), ["a", "b"])[0] == [("1", 1.234, 0.5)]


def test_a_stated_decimal_mark_is_checked(tmp_path):
    with pytest.raises(InputError, match=r"line 2.*`decimal` is ','"):
        stage(write(tmp_path, "id;spend\n1;0.5\n"), decimal=",")


def test_late_rows_are_read_as_carefully_as_early_ones(tmp_path):
    content = "id,spend\n" + "".join(f"{i},1\n" for i in range(150_000)) + "007,0.6\nJosé,2\n"
    rows, _ = stage(write(tmp_path, content.encode("cp1252")))
    assert len(rows) == 150_002
    assert rows[-2:] == [("007", 0.6), ("José", 2)]


def test_the_spec_gives_other_encodings(tmp_path):
    path = write(tmp_path, "id,spend\nЮля,1\n".encode("cp1251"))
    assert stage(path, encoding="cp1251")[0] == [("Юля", 1)]
    with pytest.raises(InputError, match="not in utf-8"):
        stage(path, encoding="utf-8")


@pytest.mark.parametrize("symbol", ["£", "°", "µ", "É"])
def test_utf8_is_never_taken_for_windows_text(tmp_path, symbol):
    assert stage(write(tmp_path, f"id,spend\n{symbol},1\n"))[0] == [(symbol, 1)]


@pytest.mark.parametrize("pack", [bytes, gzip.compress])
def test_text_past_the_limit_is_refused(tmp_path, monkeypatch, pack):
    monkeypatch.setattr(text, "MOST_BYTES", 1000)
    with pytest.raises(InputError, match="Convert it to Parquet"):
        stage(write(tmp_path, pack(b"id,spend\n" + b"1,1\n" * 1000)))


def test_a_missing_file_is_named(tmp_path):
    with pytest.raises(InputError, match=r"absent\.csv: the file cannot be read"):
        read_edges(tmp_path / "absent.csv")


@pytest.mark.parametrize(
    "content",
    [
        "1 2\n2 3\n",
        "1\t2\n2  3 \n",
        "a,b\n1,2\n2,3\n",
        "node_1;node_2\n1;2\n2;3\n",
        "#Nodes: 3\n#Edges: 2\n1 2\n2 3\n",
        "% sym unweighted\n% 2 3 3\n1 2\n% note\n2 3\n",
        "1 2 0,5\n2 3 1,5\n",
        "1.0,2.0\n2.0,3.0\n",
        "The friendship network\n1 2\n2 3\n",
        "Export 2024\nsource target\n1 2\n2 3\n",
        "Friends, by school\n\nfrom,to\n1,2\n2,3\n",
        ",source,target\n0,1,2\n1,2,3\n",
    ],
)
def test_an_edge_list_needs_no_column_names(tmp_path, content):
    network = read_edges(write(tmp_path, content)).network
    assert list(network.ids) == ["1", "2", "3"]
    assert list(ties(network)) == [("1", "2"), ("2", "3")]


@pytest.mark.parametrize("header", ["", "source,target\n", "Person A,Person B\n", "u,v\n"])
@pytest.mark.parametrize(
    "rows",
    [
        [("Ann Lee", "Bob Ray"), ("Bob Ray", "Cy Young")],
        [("w1", "w2"), ("w3", "w4")],
        [("#go", "#rust"), ("#go", "c#")],
        [("NA", "null"), ("NA", "target")],
    ],
)
def test_a_first_tie_with_text_ids_is_not_taken_for_a_header(tmp_path, header, rows):
    content = header + "".join(f"{source},{target}\n" for source, target in rows)
    assert list(ties(read_edges(write(tmp_path, content)).network)) == rows


@pytest.mark.parametrize("content", ["ann,bob\ncy,dee\ndee,eve\n", "user1,user2\nuser3,user4\nuser4,user5\n"])
def test_a_line_that_could_be_a_header_or_a_tie_is_for_the_spec_to_settle(tmp_path, content):
    path = write(tmp_path, content)
    with pytest.raises(InputError, match=r"line 1 .* could be a header or a tie"):
        read_edges(path)
    assert read_edges(path, header=False).network.edges == 3
    assert read_edges(path, header=True).network.edges == 2


def test_columns_without_a_header_go_by_position(tmp_path):
    assert ties(read_edges(write(tmp_path, "1 2 0.5\n"), weight="column3").network) == {("1", "2"): 0.5}


def test_a_table_of_one_column(tmp_path):
    population = read_units(write(tmp_path, 'id\nAnn Lee\n\n"Ray, Bob"\n7\n'))
    assert list(population.network.ids) == ["7", "Ann Lee", "Ray, Bob"]
    assert population.accounts[0].left_out == {"blank": 1}


@pytest.mark.parametrize("kind", ["TINYINT", "BIGINT", "UBIGINT", "DOUBLE", "DECIMAL(9, 2)", "VARCHAR"])
def test_parquet_of_any_type(tmp_path, kind):
    query = f"SELECT a::{kind} AS ID, b::{kind} AS spend FROM (VALUES (10, 1), (NULL, 2), (9, NULL)) AS t(a, b)"
    rows, account = stage(write_parquet(tmp_path, query, "named.csv"))
    assert rows == [("9", None), ("10", 1)]
    assert account.left_out == {"blank id": 1}


def test_parquet_refusals_name_the_row(tmp_path):
    with pytest.raises(InputError, match="row 2: column 'spend' has 'many'"):
        stage(write_parquet(tmp_path, "FROM (VALUES (1, '2'), (2, 'many')) AS t(id, spend)"))
    with pytest.raises(InputError, match=r"column 'id'.*too large to be exact"):
        stage(write_parquet(tmp_path, "SELECT 1e17::DOUBLE AS id, 1 AS spend"))


def test_parquet_damaged_in_the_middle(tmp_path):
    path = write_parquet(tmp_path, "SELECT range AS id, random() AS spend FROM range(5000)")
    path.write_bytes(path.read_bytes()[:4] + b"\xff" * 200 + path.read_bytes()[204:])
    with pytest.raises(InputError, match="damaged"):
        stage(path)


def test_paths_and_column_names_stay_text(tmp_path):
    name = """x"); DROP TABLE cells; --'"""
    folder = tmp_path / "o'neil [1]" / "id=5"
    folder.mkdir(parents=True)
    quoted = name.replace('"', '""')
    write_parquet(folder, f'SELECT 2 AS id, 9 AS "{quoted}"', "ab.parquet")
    parquet = write_parquet(folder, f'SELECT 1 AS id, 3 AS "{quoted}"', "a*.parquet")
    for path in parquet, write(folder, f'id,"{quoted}"\n1,3\n', "a?.csv"):
        assert stage(path, [name])[0] == [("1", 3)]


@settings(max_examples=25, deadline=None, derandomize=True, database=None)
@given(
    st.dictionaries(
        st.text("abé ,;|\"'#\\", max_size=5).map(lambda middle: f"x{middle}y"),
        st.floats(allow_nan=False, allow_infinity=False),
        min_size=1,
        max_size=6,
    ),
    st.sampled_from(",;\t| "),
    st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
)
def test_what_the_csv_module_writes_comes_back(tmp_path_factory, spend, separator, quoting):
    saved = io.StringIO()
    csv.writer(saved, delimiter=separator, quoting=quoting).writerows([("id", "spend"), *spend.items()])
    assert dict(stage(write(tmp_path_factory.mktemp("saved"), saved.getvalue()), decimal=".")[0]) == spend
