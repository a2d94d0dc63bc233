"""A file's text, whatever its encoding and line ends, plain or gzipped."""

import codecs
import gzip
import io
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from typing import IO, cast

import charset_normalizer

from .table import Request

MOST_BYTES = 8 * 1024**3
BLOCK = 2**24
LONGEST_LINE = 100_000
LONG_LINE = f"a line is over {LONGEST_LINE:,} characters long. Save it as CSV, one row a line."
_NOT_TEXT = (
    "this is in no format that netexp knows, and as text it has NUL bytes or is not in UTF-8, UTF-16 or Windows-1252. "
    "Save it as CSV, or give its `encoding` in the spec."
)


def beginning(request: Request) -> bytes:
    """Enough of the text to tell its format by, with its ASCII characters as one byte each."""
    with _opened(request) as file:
        return file.read(2**16).replace(b"\0", b"").lstrip(codecs.BOM_UTF8 + codecs.BOM_UTF16)


@contextmanager
def _opened(request: Request) -> Iterator[IO[bytes]]:
    with request.path.open("rb") as file:
        try:
            yield cast(IO[bytes], gzip.GzipFile(fileobj=file)) if file.peek(2).startswith(b"\x1f\x8b") else file
        except (gzip.BadGzipFile, EOFError, zlib.error) as error:
            raise request.damaged(error) from None


def _encoding(request: Request, most: int) -> str:
    """The spec's, or else that of the first block which is not plain ASCII. A file past the limit is refused."""
    sample, size = b"", request.path.stat().st_size
    with _opened(request) as file:
        while size <= most and (block := file.read(BLOCK)):
            if not sample and not block.isascii():
                wide = block.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
                sample = block if wide else block + file.readline(BLOCK)  # so as not to end within a letter
            size = max(size, file.tell())
    if size > most:
        raise request.too_large(most)
    if request.options.encoding or not sample:
        return request.options.encoding or "utf_8"
    readings = charset_normalizer.from_bytes(
        sample, cp_isolation=["utf_8", "utf_16", "cp1252"], threshold=float("inf"), preemptive_behaviour=False
    )
    if not readings:
        raise request.refusal(_NOT_TEXT)
    # Its own ranking goes by how much the text reads like prose, and can turn a UTF-8 "£" into "Â£".
    return min((reading.encoding for reading in readings), key=lambda encoding: encoding == "cp1252")


def text_blocks(request: Request, most: int | None = None) -> Iterator[str]:
    """The text in runs of whole lines, each ending in a plain line break."""
    encoding = _encoding(request, most or MOST_BYTES)
    with _opened(request) as file, io.TextIOWrapper(file, encoding, newline="") as reader:
        try:
            while text := reader.read(BLOCK) + (rest := reader.readline(BLOCK + LONGEST_LINE)):
                if "\0" in text:
                    raise request.refusal(_NOT_TEXT)
                if len(rest) == BLOCK + LONGEST_LINE:
                    raise request.refusal(LONG_LINE)
                text = text.lstrip("\ufeff").replace("\r\r\n", "\n").replace("\r\n", "\n").replace("\r", "\n")
                yield text if text.endswith("\n") else text + "\n"
        except UnicodeError as error:
            raise request.refusal(f"the file is not in {encoding} ({error}). Correct `encoding`.") from None
