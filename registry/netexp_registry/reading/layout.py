"""Settling a text file's separator and header from its first lines.

DuckDB's own guesses lose rows in silence, so nothing is left to them.
"""

import csv
import re
from collections import Counter
from dataclasses import dataclass
from typing import NamedTuple

from netexp_core.errors import InputError

from ..spec import column_key
from .table import Request

SEPARATORS = ("\t", ";", ",", "|", " ")  # the likelier a character is to be part of a value, the later it comes
SAMPLE_LINES = 1000
TITLE_LINES = 100

_POSITIONAL = re.compile(r"column\d+")
_END_NAME = re.compile(
    "source|target|src|dst|node|vertex|user|person|member|friend|contact|follow|neighbo|sender|receiver|recipient"
    "|(?<![a-z])(id|from|to|ego|alter|name|peer|left|right)(?![a-z])"
)
SPREADSHEET_ERROR = re.compile(r"#(N/A|DIV/0!|VALUE!|REF!|NAME\?|NUM!|NULL!)")
_SERIAL = re.compile(r"[a-f]{0,32}[0-9][0-9a-f]*(\.0+)?", re.IGNORECASE)  # a number or a hexadecimal key


class Line(NamedTuple):
    number: int  # from 0
    cells: list[str]


@dataclass(frozen=True)
class Layout:
    separator: str  # a space stands for any run of spaces and tabs
    names: list[str]
    body: int  # how many lines come before the first row
    header: bool
    numbered: bool  # every row starts with a number


def split(line: str, separator: str) -> list[str]:
    """The cells of one line."""
    line = " ".join(line.split()) if separator == " " else line.replace("\n", " ")
    return [cell.strip() for cell in next(csv.reader([line], delimiter=separator, skipinitialspace=True), [])]


def is_comment(line: str, separator: str, width: int) -> bool:
    """A line that starts with `#` is a comment, unless it reads as a row whose first value does, such as a hashtag."""
    if not line.startswith(("#", "% ")) or SPREADSHEET_ERROR.match(line):
        return False
    return line[1:2] in "# \t" or len(split(line, separator)) != width


def find_layout(lines: list[str], request: Request) -> Layout:
    """The header is the line with the most of the wanted columns. Where there is none, the values decide."""
    if not any(line.strip('"' + "".join(SEPARATORS)).strip() for line in lines):
        raise request.refusal("the file is empty. Export it again.")
    separators = [request.options.separator] if request.options.separator else list(SEPARATORS)
    parsed = {sep: [Line(i, split(line, sep)) for i, line in enumerate(lines)] for sep in separators}
    parsed = {sep: [line for line in rows if any(line.cells)] or rows for sep, rows in parsed.items()}
    if request.header is not False and (layout := _by_names(parsed, request)):
        return layout
    return _by_values(parsed, lines, request)


def _by_names(parsed: dict[str, list[Line]], request: Request) -> Layout | None:
    wanted = set(map(column_key, request.wanted))
    best, found = (0, True, True), None
    for separator, rows in parsed.items():
        for at, (number, cells) in enumerate(rows[:TITLE_LINES]):
            commented = _marked(cells) and column_key(cells[0]) not in wanted
            names = _uncommented(cells) if commented else cells
            matches = len(wanted.intersection(map(column_key, names)))
            if not matches:
                continue
            body = [line.cells for line in rows[at + 1 :] if not _marked(line.cells)]
            if cells[0] == "#" and body and len(cells) == len(body[0]):
                names = cells  # "#" heads a column of row numbers
            # A comment or a title may mention the columns too, but is seldom as wide as the row after it.
            fits = not body or (len(_filled(body[0])) <= len(names) and len(_filled(names)) <= len(body[0]))
            if (rank := (matches, fits, not commented)) > best:
                best, found = rank, Layout(separator, _fitted(names, body), number + 1, True, _numbered(body))
    return found


def _by_values(parsed: dict[str, list[Line]], lines: list[str], request: Request) -> Layout:
    unmarked = {sep: [line for line in rows if not _marked(line.cells)] or rows for sep, rows in parsed.items()}
    separator = max(unmarked, key=lambda sep: _fit(unmarked[sep]))
    later = [line.cells for line in unmarked[separator][len(unmarked[separator]) // 2 :]]
    width = Counter(map(len, reversed(later))).most_common(1)[0][0]
    rows = unmarked[separator]
    if not _numbered(later):
        rows = [line for line in parsed[separator] if not is_comment(lines[line.number], separator, width)] or rows
    header = request.header
    if header is None and any(not _POSITIONAL.fullmatch(column_key(name)) for name in request.wanted):
        header = True
    fitting = [line for line in rows if len(_filled(line.cells)) <= width and len(line.cells) >= min(2, width)] or rows
    if header is None and separator != " " and _numbers_columns(rows[0]):
        # Beside a column of row numbers, or above ids that are words, it can only be a header.
        if rows[0].cells[0] and (
            len(rows) == 1 or any(line.cells[0].removesuffix(".0").isdigit() for line in rows[1:])
        ):
            raise request.refusal(
                f"{request.line} 1 ({', '.join(rows[0].cells)[:80]}) could be a tie, or the header that pandas gives "
                "to columns without names. Under [network], set `header = false` for a tie, or `header = true`."
            )
        first, header = rows[0], True
    elif header is None:
        first, header = _start_of_edge_list(fitting, request)
    else:
        least = min(2, width) if header else 1
        first = next((line for line in fitting if sum(map(bool, line.cells)) >= least), rows[0])
    body = [line.cells for line in rows if line.number >= first.number + header and not _marked(line.cells)]
    names = _fitted(first.cells, body) if header else [f"column{i + 1}" for i in range(width)]
    return Layout(separator, names, first.number + header, header, _numbered(body))


def _numbers_columns(line: Line) -> bool:
    """Whether this is the file's first line, and counts 0, 1 and so on."""
    cells = line.cells if line.cells[0] else line.cells[1:]
    return line.number == 0 and len(cells) > 1 and cells == [str(i) for i in range(len(cells))]


def names_ends(cells: list[str]) -> bool:
    """Whether two or more of the cells are such words as head the ends of a tie."""
    return sum(bool(_END_NAME.search(cell.casefold())) for cell in cells) > 1


def _start_of_edge_list(rows: list[Line], request: Request) -> tuple[Line, bool]:
    """The line that the table starts on, and whether it is a header rather than a tie.

    Ids recur, or share a pattern as "u17" and "u204" do. The names of columns do neither.
    """
    ends = [tuple(cell for cell in line.cells if cell)[:2] for line in rows]
    seen = Counter(pattern for pair in set(ends) for pattern in set(map(_pattern, pair)))
    id_like = [[seen[pattern] > 1 or pattern == "0" for pattern in map(_pattern, pair)] for pair in ends]
    first_tie = next((at for at, alike in enumerate(id_like) if any(alike)), len(rows))
    above = [at for at in range(first_tie) if len(ends[at]) == 2]

    def serial_after(at: int) -> bool:
        return at + 1 < len(rows) and all(_SERIAL.search("".join(pair)) for pair in ends[at + 1 :])

    for at, pair in enumerate(ends[:TITLE_LINES]):
        if not names_ends(list(pair)):
            continue
        if not all(id_like[at]) and (at <= first_tie or (at == first_tie + 1 and serial_after(at))):
            return rows[at], True
        if at == first_tie and pair[0].endswith("1") and pair[1] == pair[0][:-1] + "2":
            raise _header_or_tie(rows[at], request)
    if not above:
        return rows[first_tie if first_tie < len(rows) else 0], False
    initials = all(len(cell) == 1 for cell in ends[above[0]]) and sum(len(pattern) == 1 for pattern in seen) == 2
    if len(above) == 1 and first_tie < len(rows) and (serial_after(above[0]) or initials):
        return rows[above[0]], True
    raise _header_or_tie(rows[above[0]], request)


def _header_or_tie(line: Line, request: Request) -> InputError:
    return request.refusal(
        f"{request.line} {line.number + 1} ({', '.join(line.cells)[:80]}) could be a header or a tie. Under "
        "[network], name the columns in `source` and `target`, or set `header = false` if there is no header."
    )


def _pattern(cell: str) -> str:
    return _SERIAL.sub("0", cell)


def _fit(rows: list[Line]) -> tuple[bool, int]:
    """Whether a separator splits most lines, and how many of them into two whole numbers."""
    pairs = [line.cells[:2] for line in rows if len(line.cells) > 1]
    return 2 * len(pairs) >= len(rows), sum(first.isdigit() and second.isdigit() for first, second in pairs)


def _marked(cells: list[str]) -> bool:
    return bool(cells) and cells[0].startswith(("#", "%"))


def _uncommented(cells: list[str]) -> list[str]:
    first = cells[0].lstrip("#% ")
    return [first, *cells[1:]] if first else cells[1:]


def _filled(cells: list[str]) -> list[str]:
    """Without the empty cells that separators at the end of a line make."""
    return cells[: max((i + 1 for i, cell in enumerate(cells) if cell), default=0)]


def _fitted(names: list[str], body: list[list[str]]) -> list[str]:
    return names[: max([1, len(_filled(names)), *(len(_filled(cells)) for cells in body)])]


def _numbered(body: list[list[str]]) -> bool:
    return bool(body) and all(cells[0][:1].isdigit() for cells in body if cells)
