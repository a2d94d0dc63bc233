"""One command on one experiment: what a step is given, and how it reports."""

from dataclasses import dataclass, field
from datetime import datetime
from functools import cached_property
from pathlib import Path
from typing import Any, Literal

from netexp_registry.home import Experiment
from netexp_registry.ledger.runs import read_run, update_run
from netexp_registry.spec import Spec
from netexp_registry.store.designs import StoredDesign, load_design

Command = Literal["design", "power", "assign", "enrol", "ingest", "analyze", "run"]


@dataclass(frozen=True)
class Options:
    out: Path | None = None  # where to export the assignment
    drop_missing: bool = False  # retire outcome files that have left the user's folder
    as_of: datetime | str | None = None  # the moment of the analysis, or a day in ISO 8601, if it is not now
    record_look: bool = True  # off for a run that only repeats an earlier one
    effect: float | None = None  # the launch effect to simulate
    draws: int | None = None  # simulations for each design and spillover
    dask: str | None = None  # the address of a Dask scheduler


@dataclass(frozen=True)
class Job:
    """The spec as it stood when the run began, with ids and paths. Steps pass data through the home folder."""

    command: Command
    spec: Spec
    spec_path: Path
    home: Path
    run_id: str
    options: Options = Options()
    _results: dict[str, Any] = field(default_factory=dict, repr=False)

    @property
    def experiment(self) -> Experiment:
        return Experiment(self.home, self.spec.name)

    @cached_property
    def stored(self) -> StoredDesign:
        """The locked design, or else the draft, which must be up to date. The steps of a run read it once."""
        experiment = self.experiment
        return load_design(experiment.lock if experiment.lock.exists() else experiment.draft)

    def record(self, **results: Any) -> None:
        """Put results in the registry at once, so that a run which goes no further still has them."""
        for key, value in results.items():
            self._results[key] = value.relative_to(self.home).as_posix() if isinstance(value, Path) else value
        update_run(self.home, self.run_id, results=self._results)

    def forget(self, *keys: str) -> None:
        for key in keys:
            self._results.pop(key, None)
        self.record()

    def append(self, key: str, *items: Any) -> None:
        self.record(**{key: [*self._results.get(key, []), *items]})

    def note(self, sentence: str) -> None:
        """Tell the user something, in the command's output and in the report."""
        if sentence not in self._results.get("notes", []):
            self.append("notes", sentence)

    def read(self) -> dict[str, Any]:
        return read_run(self.home, self.run_id)
