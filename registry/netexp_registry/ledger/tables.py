"""The ledger's tables. A change here needs a migration, and `REVISION` set to it.

Times are ISO 8601 text in UTC. Paths of stored files are relative to the home, so that it can be moved.
"""

from sqlalchemy import JSON, BigInteger, Column, ForeignKey, Integer, MetaData, Table, Text

REVISION = "0001"

metadata = MetaData()

experiments = Table(
    "experiments",
    metadata,
    Column("name", Text, primary_key=True),
    Column("created_at", Text, nullable=False),
    Column("default_seed", BigInteger, nullable=False),  # for a spec that gives none
    Column("locked_at", Text),
    Column("concluded_at", Text),
    Column("conclusion", Text),
    Column("published", Text),  # a digest of what the DuckDB file was last built from
)

runs = Table(
    "runs",
    metadata,
    Column("number", Integer, primary_key=True),
    Column("run_id", Text, nullable=False, unique=True),
    Column("experiment", Text, ForeignKey("experiments.name"), nullable=False),
    Column("command", Text, nullable=False),
    Column("trigger", Text, nullable=False),
    Column("status", Text, nullable=False, index=True),
    Column("started_at", Text, nullable=False),
    Column("finished_at", Text),
    Column("turn", Integer, index=True),  # the order in which runs had their experiment, once they have waited
    Column("flow_run_id", Text, index=True),
    Column("error", Text),
    Column("spec_path", Text, nullable=False),
    Column("spec", JSON, nullable=False),
    Column("versions", JSON, nullable=False),
    Column("results", JSON, nullable=False),  # what the steps recorded: seed, inputs, design, estimates, report
)

batches = Table(
    "batches",
    metadata,
    Column("number", Integer, primary_key=True),
    Column("experiment", Text, ForeignKey("experiments.name"), nullable=False, index=True),
    Column("source", Text, nullable=False),  # the user's file, relative to the spec
    Column("sha256", Text, nullable=False),
    Column("pattern", Text, nullable=False),  # the spec's `table`, which matched the file
    Column("reading", JSON, nullable=False),  # the settings that it was read with
    Column("stored", Text, nullable=False),
    Column("account", JSON, nullable=False),
    Column("loaded_by", Text, ForeignKey("runs.run_id"), nullable=False),
    Column("loaded_at", Text, nullable=False),
    Column("retired_by", Text, ForeignKey("runs.run_id")),
    Column("retired_at", Text),
)
