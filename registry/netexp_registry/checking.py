"""Reading a spec's files as the lifecycle would, and keeping nothing."""

import tempfile
from dataclasses import asdict
from pathlib import Path
from typing import Any

from netexp_core.labels import as_text

from .duck import connect, identifier
from .events.staging import stage_events
from .home import Experiment
from .ingestion import count_unknown, files_to_read, refuse_conflicts
from .observed import written_ids
from .outcomes import stage_outcomes
from .population import Population
from .spec import Spec
from .store.columns import parquet


def check_outcomes(experiment: Experiment, spec: Spec, population: Population) -> list[dict[str, Any]]:
    """An account of each outcome file, against the units that the spec's files now have."""
    accounts: list[dict[str, Any]] = []
    paths, selections = files_to_read(experiment, spec), []
    values = ", ".join(f"{identifier(name)} AS value_{i}" for i, name in enumerate(spec.metric_columns))
    with tempfile.TemporaryDirectory(prefix="netexp-") as scratch, connect() as duck:
        duck.register("units", {"id": as_text(population.network.labels)})
        duck.execute(f"CREATE TEMP TABLE ids AS FROM {written_ids('SELECT id::VARCHAR AS unit_id FROM units')}")
        for place, path in enumerate(paths):
            staged = Path(scratch, f"{place}.parquet")
            account = asdict((stage_events if spec.has_events else stage_outcomes)(spec, path, staged))
            proven = spec.has_events and any(earlier["used"] for earlier in accounts)
            accounts.append(count_unknown(duck, staged, account, proven))
            selections.append(f"SELECT unit_id AS written, {place} AS file, {values} FROM {parquet(staged)}")
        if paths and not spec.has_events:
            rows = f"FROM ({' UNION ALL '.join(selections)}) JOIN ids USING (written)"
            refuse_conflicts(duck, rows, [str(path) for path in paths], spec.metric_columns)
    return accounts
