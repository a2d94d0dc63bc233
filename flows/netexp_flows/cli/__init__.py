"""The `netexp` command."""

import sys

from netexp_core.errors import NetexpError

from . import audit, serving, starting
from .commands import app
from .output import printable

app.add_typer(starting.app)
app.add_typer(serving.app)
app.add_typer(audit.app)


def main(arguments: list[str] | None = None) -> None:
    """Exit with 0 on success, 2 on bad input and 1 on any other failure."""
    try:
        app(arguments, prog_name="netexp")
    except (NetexpError, OSError) as error:
        print(f"Error: {printable(str(error))}", file=sys.stderr)
        sys.exit(2 if isinstance(error, NetexpError) else 1)
