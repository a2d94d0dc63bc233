"""The commands that come before an experiment: writing its spec, and checking it."""

import os
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated, Any

import typer

from netexp_core.errors import InputError

from . import output
from .commands import Home, Json, Spec

app = typer.Typer()


@app.command()
def init(
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="Where to look, if no file is named.")] = Path(),
    edges: Annotated[Path | None, typer.Option(metavar="FILE", help="The edge list.")] = None,
    units: Annotated[Path | None, typer.Option(metavar="FILE", help="The table of units.")] = None,
    outcomes: Annotated[Path | None, typer.Option(metavar="FILE", help="The outcomes, or a quoted pattern.")] = None,
    out: Annotated[
        Path | None, typer.Option(metavar="FILE", help="The new spec. Default: DIR/experiment.toml.")
    ] = None,
    json: Json = False,
) -> None:
    """Write a commented spec from your own files."""
    from netexp_registry.spec.experiment import FILE_NAME
    from netexp_registry.starter.draft import write_draft
    from netexp_registry.starter.roles import find_files, named_files

    if not folder.is_dir():
        raise InputError(f"{folder} is not a folder. Name one, or name files with --edges, --units and --outcomes.")
    path = out or folder / "experiment.toml"
    files = named_files(edges, units, outcomes) if edges or units or outcomes else find_files(folder)
    text = write_draft(files, path, path.stem if FILE_NAME.fullmatch(path.stem) else "experiment")
    written = {"spec_path": str(path.absolute()), "text": text, "notes": files.unused}
    output.show(written, [text, *files.unused, f"Wrote {path}."], json)


@app.command()
def check(spec: Spec, home: Home = None, json: Json = False) -> None:
    """Check the spec and its data. Records nothing."""
    from ..checking import check

    found = check(spec, home)
    output.show(found, list(_findings(found)), json)


@app.command()
def schema(json: Json = False) -> None:
    """Print the spec's JSON Schema."""
    from netexp_registry.spec.schema import spec_schema

    output.show(spec_schema(), [], as_json=True)


def _findings(found: dict[str, Any]) -> Iterator[str]:
    yield f"{found['experiment']}: the spec and its files can be read."
    yield f"{found['units']:,} units with {found['edges']:,} ties."
    if found["covariates"]:
        yield f"Covariates: {', '.join(f'{name} ({kind})' for name, kind in found['covariates'].items())}."
    rows = [
        [
            os.path.relpath(account["path"]),
            account["role"],
            *(f"{account[key]:,}" for key in ("rows", "used", "merged")),
            "; ".join(f"{count:,} {reason}" for reason, count in account["left_out"].items()) or "0",
        ]
        for account in found["accounts"]
    ]
    yield from ["", *output.table(["file", "role", "rows", "used", "merged", "left out"], rows)]
    if not found["outcome_files"]:
        yield "\nThere are no outcome files yet, so the metrics' columns are not checked."
