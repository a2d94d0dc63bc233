"""Stata's .dta files. Value labels stand for their codes, and every missing code is missing."""

import struct
from collections import Counter
from typing import Any

from ..duck import Connection
from .table import Request, Table, numbered_row

MOST_BYTES = 4 * 1024**3


def open_stata(connection: Connection, request: Request) -> Table:
    from pandas.io.stata import StataReader  # slow to import, and most runs need none

    if request.path.stat().st_size > MOST_BYTES:
        raise request.too_large(MOST_BYTES)
    try:
        with request.path.open("rb") as file, StataReader(file, convert_categoricals=False) as reader:
            frame, label_sets = reader.read(), reader.value_labels()
            # pandas has no public way to tell a column's set, and its own conversion rejects repeated labels.
            set_names = reader._lbllist if request.options.value_labels else []
    except (ValueError, struct.error, LookupError, OSError, OverflowError, StopIteration) as error:
        raise request.damaged(error) from None
    names = list(frame.columns)
    frame.columns = [f"c{i}" for i in range(len(names))]
    labelled = set()
    for i, set_name in enumerate(set_names):
        if frame[f"c{i}"].isin(list(labels := label_sets.get(set_name, {}))).any():
            frame[f"c{i}"] = _with_labels(frame[f"c{i}"], labels)
            labelled.add(i)
    # By way of text, a single-precision 0.1 stays 0.1. Whole numbers keep the type, which shows if ids were rounded.
    columns = (
        f"{name}::VARCHAR::DOUBLE AS {name}" if values.dtype == "float32" and (values % 1 > 0).any() else name
        for name, values in frame.items()
    )
    selected = ", ".join(columns)
    connection.register("stata", frame.rename_axis("row").reset_index())
    connection.execute(f"CREATE VIEW cells AS SELECT row, {selected} FROM stata")
    return Table(connection, request, names, numbered_row, labelled=labelled)


def _with_labels(codes: Any, labels: dict[int, str]) -> Any:
    """Two codes that share a label, as two villages may share a name, stay apart."""
    uses = Counter(labels.values())
    texts = {code: label if uses[label] == 1 else f"{label} ({code})" for code, label in labels.items() if label}
    return codes.map({code: texts.get(code, str(code).removesuffix(".0")) for code in codes.dropna().unique()})
