"""The commands. Each imports what it needs when it runs, which keeps `--help` and `runs` quick."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from . import output

if TYPE_CHECKING:
    from ..job import Command

app = typer.Typer(
    help="Experiments on connected people: design, randomise, and estimate the effect of treating everyone.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)

Spec = Annotated[Path, typer.Argument(metavar="SPEC", help="The experiment's TOML file.")]
Name = Annotated[str, typer.Argument(metavar="NAME", help="The experiment.")]
Run = Annotated[str, typer.Argument(metavar="RUN", help="A run's id, or the start of one.")]
Home = Annotated[
    Path | None,
    typer.Option(
        metavar="DIR", help="Where state lives. Default: NETEXP_HOME, or netexp-data beside the spec or here."
    ),
]
Out = Annotated[Path | None, typer.Option(metavar="FILE", help="Export to this .csv, .tsv or .parquet.")]
Direct = Annotated[bool, typer.Option("--direct", help="Take the same steps without starting Prefect.")]
Dask = Annotated[str | None, typer.Option(metavar="ADDRESS", help="Share the work out through this Dask scheduler.")]
AsOf = Annotated[str | None, typer.Option(metavar="WHEN", help="Analyse up to this time, or the close of this day.")]
Json = Annotated[bool, typer.Option("--json", help="Print one JSON value.")]


@app.command()
def demo(
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="Where to write the example.")] = Path("netexp-demo"),
    home: Home = None,
    direct: Direct = False,
    json: Json = False,
) -> None:
    """Write an example with simulated outcomes, and run it."""
    from ..demo import run_demo

    output.show_run(run_demo(folder, home, direct=direct), json)


@app.command()
def design(spec: Spec, home: Home = None, direct: Direct = False, json: Json = False) -> None:
    """Choose the design and write its report. Locks nothing."""
    _lifecycle("design", spec, home, direct, json)


@app.command()
def power(
    spec: Spec,
    effect: Annotated[float | None, typer.Option(metavar="SIZE", help="The launch effect; 0 is an A/A test.")] = None,
    draws: Annotated[int | None, typer.Option(metavar="N", help="Simulations for each row. Default: 500.")] = None,
    dask: Dask = None,
    home: Home = None,
    direct: Direct = False,
    json: Json = False,
) -> None:
    """Simulate power, bias and coverage. Locks nothing."""
    _lifecycle("power", spec, home, direct, json, effect=effect, draws=draws, dask=dask)


@app.command()
def assign(spec: Spec, out: Out = None, home: Home = None, direct: Direct = False, json: Json = False) -> None:
    """Lock the plan and randomise, once."""
    _lifecycle("assign", spec, home, direct, json, out=out and out.expanduser().resolve())


@app.command()
def enrol(spec: Spec, out: Out = None, home: Home = None, direct: Direct = False, json: Json = False) -> None:
    """Raise the ramp, and admit units that are new in the files."""
    _lifecycle("enrol", spec, home, direct, json, out=out and out.expanduser().resolve())


@app.command()
def ingest(
    spec: Spec,
    drop_missing: Annotated[bool, typer.Option("--drop-missing", help="Withdraw loaded files that are gone.")] = False,
    home: Home = None,
    direct: Direct = False,
    json: Json = False,
) -> None:
    """Load new and changed outcome files."""
    _lifecycle("ingest", spec, home, direct, json, drop_missing=drop_missing)


@app.command()
def analyze(
    spec: Spec, as_of: AsOf = None, dask: Dask = None, home: Home = None, direct: Direct = False, json: Json = False
) -> None:
    """Estimate the effects and write the report."""
    _lifecycle("analyze", spec, home, direct, json, as_of=as_of, dask=dask)


@app.command()
def run(
    spec: Spec, as_of: AsOf = None, dask: Dask = None, home: Home = None, direct: Direct = False, json: Json = False
) -> None:
    """Design, assign, ingest and analyze, as far as is due."""
    _lifecycle("run", spec, home, direct, json, as_of=as_of, dask=dask)


@app.command()
def runs(
    name: Annotated[str | None, typer.Argument(metavar="NAME", help="Only this experiment's.")] = None,
    home: Home = None,
    json: Json = False,
) -> None:
    """List the runs, newest first."""
    from netexp_registry.home import find_home
    from netexp_registry.ledger.runs import list_runs

    folder = find_home(home)
    output.show_runs(list_runs(folder, name), folder, json)


@app.command()
def show(
    run_id: Run,
    home: Home = None,
    json: Json = False,
) -> None:
    """Show one run: its results, inputs and versions."""
    from netexp_registry.home import find_home
    from netexp_registry.ledger.runs import read_run

    output.show_run(read_run(find_home(home), run_id), json, provenance=True)


@app.command()
def sql(
    name: Name,
    query: Annotated[str, typer.Argument(metavar="QUERY", help="Over assignment, outcomes, units, outcome_files.")],
    home: Home = None,
    json: Json = False,
) -> None:
    """Query an experiment's tables, read-only."""
    from netexp_registry import warehouse
    from netexp_registry.home import Experiment, find_home

    output.show_rows(*warehouse.query(Experiment(find_home(home), name), query), json)


def _lifecycle(command: "Command", spec: Path, home: Path | None, direct: bool, json: bool, **options: Any) -> None:
    from ..job import Options
    from ..lifecycle import execute

    output.show_run(execute(command, spec, home, Options(**options), direct=direct), json)
