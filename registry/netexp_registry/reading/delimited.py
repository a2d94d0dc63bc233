"""CSV, TSV and whitespace-separated text, plain or gzipped.

The text is tidied into a UTF-8 copy in which every row keeps its line, and DuckDB reads that strictly, as text.
It passes through memory one block of lines at a time.
"""

import csv
import io
import itertools
import re
import tempfile
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

import duckdb

from netexp_core.errors import InputError

from ..duck import Connection, file_literal, literal
from .layout import SAMPLE_LINES, SPREADSHEET_ERROR, Layout, find_layout, is_comment
from .table import BLANK, Request, Table
from .text import LONG_LINE, LONGEST_LINE, text_blocks

_NOT_DATA = "title or comment"
_LINE = re.compile(r'((?:(?<![^\n\t,;|])"(?:[^"]|""){0,2000}+"|.)*+)\n')  # it runs on inside a quoted value


def open_delimited(connection: Connection, request: Request) -> Table:
    layout, body, skipped = _tidied(request)
    columns = ", ".join(f"c{i}: 'VARCHAR'" for i in range(len(layout.names)))
    with tempfile.TemporaryDirectory(prefix="netexp-") as scratch:
        copy = Path(scratch, "body.csv")
        with copy.open("w", encoding="utf-8", newline="") as file:
            file.writelines(body)
        # With one column DuckDB takes an empty line for a row.
        keep = "c0 IS NOT NULL" if len(layout.names) == 1 else "true"
        try:
            connection.execute(
                f"""CREATE TABLE loaded AS FROM read_csv(
                    {file_literal(copy)}, auto_detect = false, header = false, strict_mode = true,
                    columns = {{{columns}}}, delim = {literal(layout.separator)}, quote = '"', escape = '"',
                    new_line = '\\n', allow_quoted_nulls = false, hive_partitioning = false
                ) WHERE {keep};
                CREATE VIEW cells AS SELECT rowid AS row, * FROM loaded"""
            )
        except duckdb.InvalidInputException:
            raise _malformed(request) from None

    def place(row: int) -> str:
        line, _ = next(itertools.islice(_records(request), row, None))
        return f"{request.line} {line:,}"

    return Table(connection, request, layout.names, place, dict(+skipped), decimal_points=layout.separator != ";")


def _tidied(request: Request) -> tuple[Layout, Iterator[str], Counter[str]]:
    """The layout; the text with every line but the rows left empty; and how many such lines there are, by reason.

    The counts are complete once the text has been read.
    """
    blocks = text_blocks(request)
    first = next(blocks, "\n")
    head = list(itertools.islice(_lines(first, request), SAMPLE_LINES))
    layout = find_layout(head, request)
    separator, titles = layout.separator, head[: layout.body - layout.header]
    skipped = Counter(_NOT_DATA if line.strip(f" \t{separator}") else BLANK for line in titles)
    start = sum(len(line) + 1 for line in head[: layout.body])
    # A header of numbers, such as 0,1, may come again as a real row.
    repeatable = layout.header and not all(name.isdigit() for name in layout.names)
    header = head[layout.body - 1] if repeatable else None

    def body() -> Iterator[str]:
        above, quoted = first.count("\n", 0, start), False
        yield "\n" * (above + 1)
        for block in itertools.chain([first[start:]], blocks):
            # Every line follows a line break, the first one too, so that patterns can look for that one character.
            text, quoted = _without_other_lines("\n" + block, request, layout, header, skipped, above, quoted)
            if separator == " ":
                text = _single_spaced(text)
            elif '  "' in text:
                text = re.sub(f'([\n{separator}]) +"', r'\1"', text)
            yield text[1:]
            above += block.count("\n")

    return layout, body(), skipped


def _lines(text: str, request: Request) -> Iterator[str]:
    start = 0
    while start < len(text):
        line = _LINE.match(text, start, start + LONGEST_LINE + 1)
        if not line:
            raise request.refusal(LONG_LINE)
        yield line[1]
        start = line.end()


def _without_other_lines(
    text: str, request: Request, layout: Layout, header: str | None, skipped: Counter[str], above: int, quoted: bool
) -> tuple[str, bool]:
    """Empty the blank lines, comments and repeated headers, and count them in `skipped`.

    `above` lines come before the text. `quoted` says whether it starts within quotes, and the result if it ends so.
    """
    repeat = f"|\ufeff?{re.escape(header)}" if header else ""
    scanned = 0

    def emptied(match: re.Match[str]) -> str:
        nonlocal scanned, quoted
        quoted ^= text.count('"', scanned, match.start()) % 2 == 1
        scanned, line = match.start(), match[1]
        if line.lstrip("\ufeff") == header:
            reason = "repeated header"
        elif not line.startswith(("#", "%")):
            reason = BLANK
        elif not quoted and is_comment(line[:LONGEST_LINE], layout.separator, len(layout.names)):
            reason = _NOT_DATA
        elif not quoted and layout.numbered and not SPREADSHEET_ERROR.match(line):
            number = above + text.count("\n", 0, match.end())
            raise InputError(
                f"{request.shown}, {request.line} {number:,}: {line[:80]!r} could be a row or a comment. "
                "Put its first value in quotes if it is a row, or a space after the # if it is a comment."
            )
        else:
            return match[0]
        skipped[reason] += 1
        scanned = match.end()
        return "\n"

    other = re.compile(f'\n(#.*|% .*|(?:[ \t\x1a\u00a0{layout.separator}]|"")*+{repeat})(?=\n)')
    tidied = other.sub(emptied, text)
    return tidied, quoted ^ (text.count('"', scanned) % 2 == 1)


def _single_spaced(text: str) -> str:
    text = text.replace("\t", " ")
    if "  " in text:
        text = re.sub(r'("[^"\n]*")| ( )+', r"\1\2", text) if '"' in text else re.sub("  +", " ", text)
    return text.replace("\n ", "\n").replace(" \n", "\n")


def _records(request: Request) -> Iterator[tuple[int, list[str]]]:
    """Each row with its line number. The file is read again, slowly, so this serves only to word a refusal."""
    layout, body, _ = _tidied(request)
    reader = csv.reader(
        itertools.chain.from_iterable(map(io.StringIO, body)), delimiter=layout.separator, skipinitialspace=True
    )
    line = 0
    try:
        for cells in reader:
            if cells:
                yield line, cells
            line = reader.line_num
    except csv.Error:
        yield line, ["\n"]


def _malformed(request: Request) -> InputError:
    layout = _tidied(request)[0]
    width = len(layout.names)
    for line, cells in _records(request):
        if len(cells) < width or any(cells[width:]) or cells[-1].endswith("\n"):
            if cells[-1].endswith("\n"):
                problem = "a quotation mark is opened and never closed. Close it or remove it."
            else:
                problem = (
                    f"expected {width} values but found {len(cells)} in {layout.separator.join(cells)[:80]!r}. "
                    "Give every row the same columns, put quotes around a value that holds the separator, and start "
                    "a note with '# '."
                )
            return InputError(f"{request.shown}, {request.line} {line:,}: {problem}")
    return request.refusal('a quoted value has text after its closing mark. Write a mark inside quotes twice ("").')
