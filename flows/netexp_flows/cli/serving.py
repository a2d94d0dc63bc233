"""The commands for a live experiment."""

import sys
from pathlib import Path
from typing import Annotated

import typer

from . import output
from .commands import Dask, Home, Json, Name

app = typer.Typer()


@app.command()
def serve(
    specs: Annotated[list[Path], typer.Argument(metavar="SPEC...", help="The experiments' TOML files.")],
    port: Annotated[int | None, typer.Option(metavar="N", min=0, max=65535, help="Default: 4200, if free.")] = None,
    dask: Dask = None,
    home: Home = None,
    json: Json = False,
) -> None:
    """Run the schedules and accept triggers, until stopped."""
    from ..orchestration.serving import serve

    def say(news: str) -> None:
        print(output.printable(news), file=sys.stderr)

    def on_ready(server: dict[str, str | None]) -> None:
        password = [f"Its password is in {server['secret_file']}"] if server["secret_file"] else []
        output.show(server, [f"Prefect is at {server['ui_url']}", *password, "Stop with Ctrl-C."], json)
        sys.stdout.flush()

    serve(specs, home, port, dask, say, on_ready)


@app.command()
def trigger(
    name: Name,
    wait: Annotated[bool, typer.Option("--wait", help="Wait for the run, and print its results.")] = False,
    home: Home = None,
    json: Json = False,
) -> None:
    """Ask a served experiment to run now."""
    from netexp_core.errors import InputError
    from netexp_registry.home import Experiment, find_home

    from ..orchestration.triggering import trigger

    run = trigger(Experiment(find_home(home), name), wait=wait)
    if not wait:
        output.show(run, [f"{name}: run requested (Prefect flow run {run['flow_run_id']})"], json)
    elif run["status"] == "completed":
        output.show_run(run, json)
    else:
        raise (InputError if run.get("refused") else OSError)(f"Run {run['run_id']} {run['status']}. {run['error']}")
