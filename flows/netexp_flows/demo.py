"""A worked example: a simulated network, its spec, and outcomes whose true effect is known."""

import csv
import io
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from netexp_core.errors import InputError
from netexp_core.simulation.graphs import social_network
from netexp_core.simulation.outcomes import simulate_outcomes
from netexp_registry.home import Experiment, find_home
from netexp_registry.store.designs import load_design, load_draw

from .lifecycle import execute

UNITS, DIRECT, SPILLOVER = 8_000, 0.2, 0.3
NAME = "invites"
SPEC = f"""\
name = "{NAME}"

[network]
edges = "friends.csv"

[units]
table = "users.csv"
id = "user_id"
covariates = ["spend_before"]

[design]
spillover = {SPILLOVER}     # the most that treating all of a user's friends could move their spend
outcome_sd = 1.0    # of spend, after adjusting for the covariates
seed = 7

[outcomes]
table = "outcomes/*.csv"
id = "user_id"

[metrics.spend]
column = "spend"
"""


def run_demo(folder: Path, home: Path | None, *, direct: bool) -> dict[str, Any]:
    """Write the example, randomise it, simulate its outcomes and analyse them. Gives the last run's record."""
    network = social_network(UNITS, degree=12, mixing=0.15, seed=1)
    model = simulate_outcomes(network, direct=DIRECT, spillover=SPILLOVER, seed=2)
    ties = [(int(a), int(b)) for a, b in zip(*network.adjacency.nonzero(), strict=True) if a < b]
    spec = folder / f"{NAME}.toml"
    _write_new(
        {
            spec: SPEC,
            folder / "friends.csv": _csv(("user_id", "friend_id"), ties),
            folder / "users.csv": _csv(("user_id", "spend_before"), enumerate(model.before.round(4).tolist())),
        }
    )
    # The outcomes depend on the assignment, so it comes first. Only the whole run is worth Prefect's start-up.
    design = execute("design", spec, home, direct=True)
    execute("assign", spec, home, direct=True)
    lock = Experiment(find_home(home, spec), NAME).lock
    spend = model.respond(load_draw(lock, load_design(lock).design).treated)
    _write_new({folder / "outcomes" / "spend.csv": _csv(("user_id", "spend"), enumerate(spend.round(4).tolist()))})
    run = execute("run", spec, home, direct=direct)
    return run | {"design_report": design["report"], "true_effect": model.launch_effect}


def _csv(header: Iterable[str], rows: Iterable[Iterable[object]]) -> str:
    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerows([header, *rows])
    return text.getvalue()


def _write_new(files: dict[Path, str]) -> None:
    """Write all the files, or none if that would overwrite something else."""
    for path, text in files.items():
        if path.exists() and path.read_bytes() != text.encode():
            raise InputError(f"{path} already exists, and is not the demo's. Name another folder: netexp demo DIR.")
    for path, text in files.items():
        try:
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(text.encode())
        except OSError as error:
            raise InputError(f"{path} cannot be written: {error.strerror}. Name another folder.") from None
