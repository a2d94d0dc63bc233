"""The looks that have been taken at an experiment. Later ones are adjusted for them."""

from datetime import datetime

from pydantic import BaseModel

from ..home import Experiment


class StoredLook(BaseModel):
    as_of: datetime
    end: datetime | None  # as planned at the time
    spent: float
    directions: dict[str, list[list[float]]]  # by family of estimates
    values: list[float]  # of every estimate, to recognise a look at unchanged data
    trend: list[dict[str, str | float]]  # the primary metric's adjusted interval, for each arm


def save_look(experiment: Experiment, look: StoredLook) -> None:
    """Store a look. It replaces one at the same moment."""
    experiment.write(experiment.folder / "looks" / f"{look.as_of:%Y%m%dT%H%M%S}.json", look.model_dump_json())


def keep_looks(copy: Experiment, moments: set[datetime]) -> None:
    """In a copy of an experiment, keep only the looks at these moments."""
    names = {f"{moment:%Y%m%dT%H%M%S}" for moment in moments}
    for path in list((copy.folder / "looks").glob("*.json")):
        if path.stem not in names:
            path.unlink()


def looks_before(experiment: Experiment, moment: datetime) -> list[StoredLook]:
    """In order. Every moment is in UTC, so the names sort by time."""
    paths = sorted((experiment.folder / "looks").glob("*.json"))
    return [
        StoredLook.model_validate_json(path.read_bytes()) for path in paths if path.stem < f"{moment:%Y%m%dT%H%M%S}"
    ]
