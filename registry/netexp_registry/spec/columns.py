"""How the spec's names for columns are compared."""

import unicodedata


def column_key(name: str) -> str:
    """What identifies a column: its name without letter case or stray spaces, and with `_` for a space."""
    return "_".join(unicodedata.normalize("NFC", name).split()).casefold()


def refuse_repeats(columns: list[str], keys: str) -> None:
    seen = set()
    for name in columns:
        if column_key(name) in seen:
            raise ValueError(f"the column {name!r} is named twice among {keys}. Give each a column of its own.")
        seen.add(column_key(name))
