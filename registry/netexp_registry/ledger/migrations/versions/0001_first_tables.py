"""Experiments, runs and batches of outcomes."""

from alembic import op
from sqlalchemy import JSON, BigInteger, Column, ForeignKey, Integer, Text

revision = "0001"
down_revision = None


def upgrade() -> None:
    op.create_table(
        "experiments",
        Column("name", Text, primary_key=True),
        Column("created_at", Text, nullable=False),
        Column("default_seed", BigInteger, nullable=False),
        Column("locked_at", Text),
        Column("concluded_at", Text),
        Column("conclusion", Text),
        Column("published", Text),
    )
    op.create_table(
        "runs",
        Column("number", Integer, primary_key=True),
        Column("run_id", Text, nullable=False, unique=True),
        Column("experiment", Text, ForeignKey("experiments.name"), nullable=False),
        Column("command", Text, nullable=False),
        Column("trigger", Text, nullable=False),
        Column("status", Text, nullable=False, index=True),
        Column("started_at", Text, nullable=False),
        Column("finished_at", Text),
        Column("turn", Integer, index=True),
        Column("flow_run_id", Text, index=True),
        Column("error", Text),
        Column("spec_path", Text, nullable=False),
        Column("spec", JSON, nullable=False),
        Column("versions", JSON, nullable=False),
        Column("results", JSON, nullable=False),
    )
    op.create_table(
        "batches",
        Column("number", Integer, primary_key=True),
        Column("experiment", Text, ForeignKey("experiments.name"), nullable=False, index=True),
        Column("source", Text, nullable=False),
        Column("sha256", Text, nullable=False),
        Column("pattern", Text, nullable=False),
        Column("reading", JSON, nullable=False),
        Column("stored", Text, nullable=False),
        Column("account", JSON, nullable=False),
        Column("loaded_by", Text, ForeignKey("runs.run_id"), nullable=False),
        Column("loaded_at", Text, nullable=False),
        Column("retired_by", Text, ForeignKey("runs.run_id")),
        Column("retired_at", Text),
    )
