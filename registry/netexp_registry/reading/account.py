"""What became of each row of a file."""

from dataclasses import dataclass


@dataclass(frozen=True)
class FileAccount:
    """`rows` is `used` + `merged` + all of `left_out`, which counts rows by reason. The header is not a row."""

    role: str  # "network", "units" or "outcomes"
    path: str
    rows: int
    used: int
    merged: int
    left_out: dict[str, int]
