"""Telling an adjacency matrix from an edge list, and turning it into one. Only its ties are kept in memory."""

import csv
import itertools
import re
from collections.abc import Iterator
from typing import NamedTuple

from netexp_core.labels import as_text, encode

from ..duck import Connection
from .layout import SEPARATORS, TITLE_LINES, names_ends, split
from .table import Graph, Request, Table, load_columns
from .text import LONG_LINE, beginning, text_blocks

MOST_UNITS = 20_000
_NO_TIE = re.compile(r"(0+([.,]0*)?(e[-+]?\d+)?|false|na|nan|-)?", re.IGNORECASE)
_AMOUNT = re.compile(r"[-+]?[\d.,]+(e[-+]?\d+)?|true", re.IGNORECASE)
_ONE = re.compile(r"1([.,]0*)?(e[-+]?0+)?|true", re.IGNORECASE)


class Row(NamedTuple):
    first: str
    width: int
    entries: dict[int, str]  # by column, without the zeros


def matrix_in_text(connection: Connection, request: Request) -> Table | None:
    """The ties, if ties are wanted and the text is a matrix."""
    if not _possible(request):
        return None
    sample = beginning(request).splitlines()
    widest = max((len(re.findall(rb"[\t;,| ]", line)) for line in sample), default=0)
    if not _declared(request) and widest < 3 and len(sample) > TITLE_LINES:
        return None
    lines = (line for block in text_blocks(request) for line in block.split("\n"))
    lines = (line for line in lines if line.strip(' \t,;|"') and not line.startswith(("# ", "% ")))
    if not (head := list(itertools.islice(lines, 10))):
        return None
    separators = (request.options.separator,) if request.options.separator else SEPARATORS
    try:
        separator = next((each for each in separators if len(split(head[-1], each)) > 1), ",")
        width = len(split(head[-1], separator))
        rows = (split(line, separator) for line in itertools.chain(head, lines))
        untitled = itertools.dropwhile(lambda cells: len(cells) < width - 1 or sum(map(bool, cells)) < 2, rows)
        return _ties(connection, request, untitled, headed=False)
    except csv.Error:  # a value of enormous length
        raise request.refusal(LONG_LINE) from None


def matrix_in_table(table: Table) -> Table | None:
    """The ties, if ties are wanted and a file with typed columns is a matrix."""
    if not _possible(table.request) or (len(table.names) < 3 and not _declared(table.request)):
        return None
    # pandas stores the names of the rows last.
    order = sorted(range(len(table.names)), key=lambda i: table.names[i] != "__index_level_0__")
    texts = ", ".join(f"coalesce(c{i}::VARCHAR, '')" for i in order)
    result = table.connection.execute(f"SELECT {texts} FROM cells LIMIT {len(order) + 2}")
    rows = itertools.chain([[table.names[i] for i in order]], map(list, iter(result.fetchone, None)))
    return _ties(table.connection, table.request, rows, headed=True)


def _possible(request: Request) -> bool:
    return bool(request.network and not request.network.columns and request.network.matrix is not False)


def _declared(request: Request) -> bool:
    return bool(request.network and (request.network.matrix or request.network.first_id is not None))


def _ties(connection: Connection, request: Request, lines: Iterator[list[str]], *, headed: bool) -> Table | None:
    section, declared = request.network, _declared(request)
    assert section
    top = next(lines, [])
    if len(top) > MOST_UNITS + 1:
        raise request.refusal(f"a matrix may have {MOST_UNITS:,} columns. Write it as an edge list, one row a tie.")
    rows = [_row(cells) for cells in itertools.islice(itertools.chain([top], lines), len(top) + 3)]
    body, width = rows[1:], rows[-1].width
    ids, beside = _ids(top[-len(body) :]), _ids([row.first for row in body])
    labelled = len(body) == width - 1 > 1 and sorted(ids) == sorted(beside) and len(set(ids)) == len(ids)
    # A data frame of two or three ties, with its rows and columns numbered, looks just the same.
    if labelled and (declared or width > 4 or sorted(ids) != [str(i) for i in range(len(ids))]):
        rows, skip, sources = body, 1, beside
    elif not declared:
        if _resembles_matrix(top, rows):
            raise request.refusal(
                "this could be an adjacency matrix or an edge list. Under [network], set `matrix = false` for an "
                "edge list. For a matrix without ids, set `first_id` to the id of its first row, usually 0 or 1; "
                "for one with ids, set `matrix = true`."
            )
        return None
    elif len(body) == width == len(top):
        rows, skip, sources = body, 0, ids
    elif len(rows) == width - 1 > 1 and not headed:
        skip, sources = 1, (ids := _ids([row.first for row in rows]))
    elif len(rows) == width and not headed and top[0]:
        if section.first_id is None:
            raise request.refusal("the matrix has no ids. Set `first_id` to the id of its first row, usually 0 or 1.")
        skip, sources, ids = 0, [], []
    else:
        raise request.refusal(
            "the matrix is not square, or its rows and columns have different ids. Give each unit one row and one "
            "column, and remove any totals."
        )
    if section.first_id is not None:
        if skip:
            raise request.refusal("the matrix has ids of its own. Remove `first_id`.")
        sources = ids = [str(section.first_id + i) for i in range(len(rows))]
    if len(set(ids) - {""}) < len(ids) or any(row.width != width for row in rows):
        raise request.refusal("the matrix has a blank or repeated id, or rows of different lengths. Correct it.")
    entries = {
        (source, ids[column - skip]): value
        for source, row in zip(sources, rows, strict=True)
        for column, value in row.entries.items()
        if column >= skip
    }
    return _as_table(connection, request, ids, entries)


def _as_table(connection: Connection, request: Request, ids: list[str], entries: dict[tuple[str, str], str]) -> Table:
    assert request.network
    symmetric = all(_same(value, entries.get(pair[::-1], "")) for pair, value in entries.items())
    if symmetric and not request.network.directed:  # or each weight would count twice
        entries = {pair: value for pair, value in entries.items() if pair[0] <= pair[1]}
    elif request.network.directed is None and not any(pair[::-1] in entries for pair in entries):
        raise request.refusal(
            "no tie is returned, so this could be a directed matrix or half of a symmetric one. Set `directed`."
        )
    pairs, weighted = list(entries), not all(map(_ONE.fullmatch, entries.values()))
    connection.execute("CREATE SCHEMA ties; USE ties")  # the file's own `cells` may exist already
    load_columns(connection, [[pair[0] for pair in pairs], [pair[1] for pair in pairs], list(entries.values())])
    return Table(
        connection,
        request,
        ["source", "target", "weight"],
        lambda row: f"the entry for {pairs[row][0]!r} and {pairs[row][1]!r}",
        graph=Graph(ids, not symmetric, "weight" if weighted else None),
    )


def _same(first: str, second: str) -> bool:
    """A data frame writes 2 in one column and 2.0 in another."""
    return first == second or re.sub("[.,]0$", "", first) == re.sub("[.,]0$", "", second)


def _row(cells: list[str]) -> Row:
    empty = set(filter(_NO_TIE.fullmatch, set(cells)))
    return Row("".join(cells[:1]), len(cells), {i: cell for i, cell in enumerate(cells) if cell not in empty})


def _ids(cells: list[str]) -> list[str]:
    codes, levels = encode(cells)
    texts = [*as_text(levels), ""]
    return [texts[code] for code in codes]


def _resembles_matrix(top: list[str], rows: list[Row]) -> bool:
    """Numbers in a square or nearly so, or mostly zeros where an edge list would have its targets."""
    body, width = rows[1:], rows[-1].width
    if not body or not all(_AMOUNT.fullmatch(value) for row in body for i, value in row.entries.items() if i):
        return False
    # Words such as "user" may head the ends of ties, or be the stem of all of a matrix's ids.
    if names_ends(top) and (width < 3 or len({re.sub(r"\d+", "", cell) for cell in top if cell}) > 1):
        return False
    if width <= 3:  # as small as many an edge list
        square = [part for part in (rows, body) if len(part) == width]
        return any(len({row.entries.get(i) for i, row in enumerate(part)}) == 1 for part in square)
    return abs(len(rows) - width) <= 1 or 2 * sum(1 not in row.entries for row in body) > len(body)
