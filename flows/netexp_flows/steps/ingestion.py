"""Loading new and changed outcome files."""

from collections.abc import Mapping

from netexp_core.errors import InputError, listing
from netexp_registry.ingestion import Changes, find_changes, load_changes
from netexp_registry.ledger.experiments import Batch, all_batches, current
from netexp_registry.observed import joint_accounts
from netexp_registry.outcomes import outcome_files

from ..job import Job
from ..progress import progress_bar
from .locked import require_lock


def ingest(job: Job) -> None:
    changes = outcome_changes(job)
    with progress_bar("Loading outcomes") as bar:
        drop = job.options.drop_missing
        added = load_changes(job.experiment, job.spec, changes, job.run_id, drop_missing=drop, progress=bar)
    retired = [*changes.superseded, *(changes.missing if drop else [])]
    files = {"loaded": added, "unchanged": changes.unchanged, "retired": retired}
    job.record(ingested={fate: [batch.source for batch in batches] for fate, batches in files.items()})
    if not drop:
        note_missing(job, changes)
    if not record_batches(job):
        job.note(f"No outcomes are loaded: nothing matches {changes.pattern}.")


def has_outcomes(job: Job) -> bool:
    return bool(job.spec.outcomes and (outcome_files(job.spec) or current(all_batches(job.experiment))))


def outcome_changes(job: Job) -> Changes:
    if not job.spec.outcomes:
        raise InputError(f"{job.spec_path}: the spec names no outcomes. Add [outcomes] with `table` and `id`.")
    require_lock(job)
    return find_changes(job.experiment, job.spec, job.spec_path.parent.resolve())


def note_missing(job: Job, changes: Changes) -> None:
    if changes.missing:
        job.note(
            f"Outcomes from files that are no longer there still count: {listing(b.source for b in changes.missing)}. "
            "`netexp ingest --drop-missing` withdraws them."
        )


def record_batches(job: Job, chosen: list[Batch] | None = None, merged: Mapping[str, int] | None = None) -> list[Batch]:
    """Add the chosen outcome files, or else those in use, to the run's inputs and accounts, and give them."""
    batches, run = chosen or current(all_batches(job.experiment)), job.read()
    inputs = [{"role": "outcomes", "path": batch.source, "sha256": batch.sha256} for batch in batches]
    for key, items in {"inputs": inputs, "accounts": joint_accounts(job.experiment, batches, merged)}.items():
        job.record(**{key: [item for item in run[key] if item["role"] != "outcomes"] + items})
    return batches
