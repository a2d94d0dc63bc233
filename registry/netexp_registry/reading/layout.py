"""Settling a text file's separator and header from its first lines.

DuckDB's own guesses lose rows in silence, so nothing is left to them.
"""

import csv
import re
from collections import Counter
from dataclasses import dataclass
from typing import NamedTuple

from ..spec import column_key
from .table import Request

SEPARATORS = ("\t", ";", ",", "|", " ")  # the likelier a character is to be part of a value, the later it comes
SAMPLE_LINES = 1000
TITLE_LINES = 100

_POSITIONAL = re.compile(r"column\d+")
_END_NAME = re.compile(
    r"([ab]|u|v|i|j)$|.*(source|target|src|dst|node|vertex|user|friend|sender|receiver|(?<![a-z])(id|from|to|ego|alter)"
    r"(?![a-z]))"
)
_SERIAL = re.compile(r"[0-9a-f]*[0-9][0-9a-f]*(\.0+)?", re.IGNORECASE)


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
    line = " ".join(line.split()) if separator == " " else line
    return [cell.strip() for cell in next(csv.reader([line], delimiter=separator, skipinitialspace=True), [])]


def is_comment(line: str, separator: str, width: int, numbered: bool) -> bool:
    """A line that starts with `#` is a comment, unless it reads as a row whose first value does, such as a hashtag."""
    return line.startswith("#") and (numbered or line[1:2] in "# \t" or len(split(line, separator)) != width)


def find_layout(lines: list[str], request: Request) -> Layout:
    """The header is the line with the most of the wanted columns. Where there is none, the values decide."""
    if not any(line.strip() for line in lines):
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
            if matches := len(wanted.intersection(map(column_key, _uncommented(cells) if commented else cells))):
                body = [line.cells for line in rows[at + 1 :] if line.cells and not _marked(line.cells)]
                # A comment or a title may mention the columns too, but is seldom as wide as the row after it.
                names = _uncommented(cells) if commented else cells
                if cells[0] == "#" and body and len(cells) == len(body[0]):
                    names = cells
                rank = matches, not body or len(_filled(body[0])) <= len(names) <= len(body[0]), not commented
                if rank > best:
                    best, found = rank, Layout(separator, _fitted(names, body), number + 1, True, _numbered(body))
    return found


def _by_values(parsed: dict[str, list[Line]], lines: list[str], request: Request) -> Layout:
    unmarked = {sep: [line for line in rows if not _marked(line.cells)] or rows for sep, rows in parsed.items()}
    separator = max(unmarked, key=lambda sep: _fit(unmarked[sep]))
    width = _usual_width(unmarked[separator])
    later = [line.cells for line in unmarked[separator][len(unmarked[separator]) // 2 :]]
    numbered = _numbered(later) or not any(cell.startswith("#") for cells in later for cell in cells)
    rows = [line for line in parsed[separator] if not is_comment(lines[line.number], separator, width, numbered)]
    rows = [line for line in rows if not lines[line.number].startswith("% ")] or parsed[separator]
    named = any(not _POSITIONAL.fullmatch(column_key(name)) for name in request.wanted)
    has_header = True if named and request.header is None else request.header
    if has_header is None:
        first, header = _first_of_edge_list(rows, request)
    else:
        least = min(2, width) if has_header else 1
        full = (line for line in rows if len(line.cells) >= width and sum(map(bool, line.cells)) >= least)
        first, header = next(full, rows[0]), has_header
    body = [line.cells for line in rows if line.number >= first.number + header]
    names = _fitted(first.cells, body) if header else [f"column{i + 1}" for i in range(width)]
    return Layout(separator, names, first.number + header, header, _numbered(later))


def _first_of_edge_list(rows: list[Line], request: Request) -> tuple[Line, bool]:
    """The line that the table starts on, and whether it is a header rather than a tie."""
    ends = [[cell for cell in line.cells if cell][:2] for line in rows]
    # Ids recur, or share a pattern such as "u17" and "u204". The names of columns do neither.
    patterns = [{_SERIAL.sub("0", cell) if "0" in _SERIAL.sub("0", cell) else cell for cell in pair} for pair in ends]
    seen = Counter(p for pair, found in zip(ends, patterns, strict=True) if pair != ends[0] for p in found)
    is_tie = [
        any(seen[p] > (pair != ends[0]) or p == "0" for p in found) for pair, found in zip(ends, patterns, strict=True)
    ]
    pairs = [at for at in range(min(len(rows), TITLE_LINES)) if len(ends[at]) == 2]
    first_tie = next((at for at, tie in enumerate(is_tie) if tie and len(rows[at].cells) > 1), len(rows))
    above = [at for at in pairs if at < first_tie and len(rows[at].cells) >= len(_filled(rows[-1].cells))]
    for at in above:
        if all(_END_NAME.match(cell.casefold()) for cell in ends[at]):
            return rows[at], True
    if not above:
        return rows[first_tie if first_tie < len(rows) else 0], False
    serial = all(any(map(str.isdigit, "".join(pair))) for pair in ends[above[-1] + 1 :])
    if serial and len(above) == 1 and first_tie < len(rows):
        return rows[above[0]], True
    number, cells = rows[above[0]]
    raise request.refusal(
        f"line {number + 1} ({', '.join(cells)[:80]}) could be a header or a tie. Under [network], name the "
        "columns in `source` and `target`, or set `header = false` if there is no header."
    )


def _fit(rows: list[Line]) -> tuple[bool, int]:
    """Whether a separator splits most lines, and how many of them into two whole numbers."""
    pairs = [line.cells[:2] for line in rows if len(line.cells) > 1]
    return 2 * len(pairs) >= len(rows), sum(first.isdigit() and second.isdigit() for first, second in pairs)


def _usual_width(rows: list[Line]) -> int:
    return Counter(len(line.cells) for line in reversed(rows)).most_common(1)[0][0]


def _marked(cells: list[str]) -> bool:
    return bool(cells) and cells[0].startswith(("#", "%"))


def _uncommented(cells: list[str]) -> list[str]:
    first = cells[0].lstrip("#% ")
    return [first, *cells[1:]] if first else cells[1:]


def _filled(cells: list[str]) -> list[str]:
    """Without the empty cells that separators at the end of a line make."""
    return cells[: max((i + 1 for i, cell in enumerate(cells) if cell), default=0)]


def _fitted(names: list[str], body: list[list[str]]) -> list[str]:
    return names[: max([len(_filled(names)), *(len(_filled(cells)) for cells in body)])]


def _numbered(body: list[list[str]]) -> bool:
    return bool(body) and all(cells[0][:1].isdigit() for cells in body if cells)
