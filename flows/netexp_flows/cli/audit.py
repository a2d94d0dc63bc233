"""The commands that read the registry as an audit trail, and the one that closes it."""

import json as json_text
from collections.abc import Iterator
from typing import Annotated, Any

import typer

from . import output
from .commands import Home, Json, Name, Run

app = typer.Typer()


@app.command()
def status(
    name: Annotated[str | None, typer.Argument(metavar="NAME", help="The experiment. Default: list them all.")] = None,
    home: Home = None,
    json: Json = False,
) -> None:
    """Show where an experiment stands, and its history."""
    from netexp_registry import audit

    if name is None:
        found = audit.experiments(home)
        rows = [
            [item["experiment"], item["state"], *map(item["last_run"].get, ("started_at", "status"))] for item in found
        ]
        output.show(found, output.table(["experiment", "state", "last run", "status"], rows), json)
    else:
        state = audit.status(name, home)
        rows = [[item["at"], item["run_id"] or "", item["event"], item["detail"]] for item in state["history"]]
        output.show(state, [*_state(state), "", *output.table(["at", "run", "event", "detail"], rows)], json)


@app.command()
def diff(first: Run, second: Run, home: Home = None, json: Json = False) -> None:
    """Show how two runs differ in spec, inputs, versions and results."""
    from netexp_registry import audit

    found = audit.diff(first, second, home)
    lines = _differences(found["differences"], found["first"], found["second"])
    output.show(found, lines or ["The runs have the same spec, inputs, versions and results."], json)


@app.command()
def reproduce(run_id: Run, home: Home = None, json: Json = False) -> None:
    """Analyse a run's stored inputs again, and say whether the results agree."""
    from ..reproduction import reproduce

    found = reproduce(run_id, home)
    lines = [f"Run {found['run_id']}: the results {'agree' if found['agrees'] else 'do not agree'}."]
    lines += _differences([*found["changed_versions"], *found["differences"]], "recorded", "now")
    output.show(found, lines, json)
    if not found["agrees"]:
        raise typer.Exit(1)


@app.command()
def conclude(
    name: Name,
    reason: Annotated[str | None, typer.Option(metavar="TEXT", help="What was decided, for the record.")] = None,
    home: Home = None,
    json: Json = False,
) -> None:
    """End an experiment, and with it its schedule."""
    from netexp_registry import audit
    from netexp_registry.home import find_home

    from ..index import refresh_index

    state = audit.conclude(name, home, reason)
    refresh_index(find_home(home))
    output.show(state, list(_state(state)), json)


def _state(state: dict[str, Any]) -> Iterator[str]:
    yield f"{state['experiment']}: {state['state']}"
    labels = {"locked_at": "Locked", "concluded_at": "Concluded", "conclusion": "Reason"}
    yield from (f"{label}: {state[key]}" for key, label in labels.items() if state[key])
    if analysis := state["last_analysis"]:
        yield f"Last analysis: run {analysis['run_id']}, {analysis['report']}"


def _differences(differences: list[dict[str, Any]], first: str, second: str) -> list[str]:
    lines = []
    for item in differences:
        lines.append(item["key"])
        for label, value in ((first, item["first"]), (second, item["second"])):
            lines.append(f"  {label:<{max(len(first), len(second))}}  {json_text.dumps(value, ensure_ascii=False)}")
    return lines
