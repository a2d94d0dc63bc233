"""Who is in an experiment, and since when: the lock, and the rounds of enrolment after it, as records and as SQL."""

import shutil
from collections.abc import Container
from dataclasses import dataclass
from pathlib import Path

from pydantic import BaseModel

from netexp_core.errors import DesignError

from ..duck import literal
from ..home import Experiment, commit
from ..spec import EnrolmentSpec
from .basis import Input
from .columns import parquet
from .designs import ASSIGNMENT, UNITS
from .lock import RECORD, Lock

ROUND, WAVES = "round.json", "waves.parquet"


class Round(BaseModel):
    """One raising of the ramp, one batch of arrivals, or both."""

    at: str
    run_id: str
    reached: float
    inputs: list[Input]  # the files that arrivals were last looked for in
    outcomes: list[str]  # the hashes of the outcome files that already existed
    arrivals: int = 0
    layers: list[str] = []


@dataclass(frozen=True)
class Roster:
    """Rounds are numbered from 1, and the lock counts as round 0."""

    experiment: Experiment
    lock: Lock
    rounds: tuple[Round, ...]

    @property
    def settings(self) -> EnrolmentSpec:
        """As they were locked."""
        return EnrolmentSpec.model_validate(self.lock.spec["enrolment"])

    @property
    def steps(self) -> list[float]:
        """How far the ramp had reached after each round."""
        return [self.settings.step, *(each.reached for each in self.rounds)]

    @property
    def times(self) -> list[str]:
        return [self.lock.locked_at, *(each.at for each in self.rounds)]

    @property
    def is_plain(self) -> bool:
        """Whether everyone was enrolled at the lock."""
        return not (self.settings.has_waves or self.rounds)

    @property
    def folders(self) -> dict[int, Path]:
        """The rounds that brought units, and where those are stored."""
        later = {n: round_folder(self.experiment, n) for n, each in enumerate(self.rounds, 1) if each.arrivals}
        return {0: self.experiment.lock, **later}

    def rounds_before(self, sha256: str) -> int:
        """How many rounds an outcome file can reflect: those from before it existed."""
        return next((n for n, each in enumerate(self.rounds) if sha256 in each.outcomes), len(self.rounds))

    def stacked(self, file: str, selection: str = "*") -> str:
        """SQL for one file of every round that brought units, in order. `selection` may use `round` and `row`."""
        return " UNION ALL ".join(
            f"SELECT {selection} FROM (SELECT * EXCLUDE (file_row_number), {number} AS round, file_row_number AS row "
            f"FROM {parquet(folder / file, ', file_row_number = true')})"
            for number, folder in self.folders.items()
        )

    def members(self) -> str:
        """SQL for every unit: `unit_id`, `position`, `status`, and the round `since` which it has had that status."""
        units = self.stacked(UNITS, "unit_id, coin, round, row")
        position = "row_number() OVER (ORDER BY round, row) - 1" if len(self.folders) > 1 else "row"
        units = f"SELECT unit_id, coin, round, {position} AS position FROM ({units})"
        if not self.settings.has_waves:
            return f"SELECT unit_id, position, 'enrolled' AS status, round AS since FROM ({units})"
        ramp = self.settings.ramp
        opened = [next((n for n, step in enumerate(self.steps) if step >= share), -1) for share in ramp]
        return f"""
            SELECT unit_id, position, greatest(round, opened) AS since,
                if(opened >= 0, 'enrolled', if(wave < {len(ramp)}, 'waiting', 'holdout')) AS status
            FROM ({units}) JOIN (SELECT *, {opened}[wave + 1] AS opened FROM ({self.stacked(WAVES, "coin, wave")}))
            USING (coin)
        """

    def assignment(self) -> str:
        """SQL for the assignment as users see it. A unit that is not enrolled shows nothing of its draw."""
        times = f"[{', '.join(map(literal, self.times))}][since + 1]::TIMESTAMP"
        if self.is_plain:
            stored = parquet(self.experiment.lock / ASSIGNMENT)
            return f"SELECT *, 'enrolled' AS status, {literal(self.times[0])}::TIMESTAMP AS enrolled_at FROM {stored}"
        return f"""
            SELECT unit_id, cluster,
                if(status = 'enrolled', arm, NULL) AS arm, if(status = 'enrolled', probability, NULL) AS probability,
                status, if(status = 'enrolled', {times}, NULL) AS enrolled_at
            FROM ({self.stacked(ASSIGNMENT)}) JOIN ({self.members()}) USING (unit_id) ORDER BY position
        """


def round_folder(experiment: Experiment, number: int) -> Path:
    return experiment.folder / "rounds" / f"{number:04d}"


def read_roster(experiment: Experiment) -> Roster:
    """The roster of a locked experiment. A round that has gone is refused, so that no second draw follows."""
    tally = experiment.folder / "rounds.txt"
    numbers = [int(path.name) for path in experiment.folder.glob("rounds/[0-9]*")]
    rounds = []
    for number in range(1, max(0, *numbers, int(tally.read_text()) if tally.exists() else 0) + 1):
        folder = round_folder(experiment, number)
        if not (folder / ROUND).exists():
            raise DesignError(f"{experiment.name!r} enrolled units in {folder}, which is gone. Restore that folder.")
        rounds.append(Round.model_validate_json((folder / ROUND).read_bytes()))
    return Roster(experiment, Lock.model_validate_json((experiment.lock / RECORD).read_bytes()), tuple(rounds))


def rewind_rounds(copy: Experiment, run_ids: Container[str]) -> None:
    """In a copy of an experiment, keep only the rounds of these runs."""
    rounds = read_roster(copy).rounds
    (copy.folder / "rounds.txt").unlink(missing_ok=True)
    for number, each in enumerate(rounds, 1):
        if each.run_id not in run_ids:
            shutil.rmtree(round_folder(copy, number))


def add_round(roster: Roster, folder: Path, record: Round) -> None:
    """Make a scratch folder the next round. The rename fails if that round exists, so it can happen only once."""
    experiment, number = roster.experiment, len(roster.rounds) + 1
    (folder / ROUND).write_text(record.model_dump_json(indent=2), encoding="utf-8")
    commit(folder, round_folder(experiment, number))
    experiment.write(experiment.folder / "rounds.txt", f"{number}\n")
