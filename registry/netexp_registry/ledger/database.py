"""Opening the ledger: its creation, its migrations, and transactions that several processes can share."""

from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, datetime
from functools import cache
from pathlib import Path

import sqlalchemy as sa
from filelock import FileLock

from netexp_core.errors import InputError

from ..home import create_home, plain_storage_errors
from .tables import REVISION

FILE_NAME = "registry.sqlite"
MIGRATIONS = Path(__file__).with_name("migrations")
BUSY_SECONDS = 60


def has_ledger(home: Path) -> bool:
    return (home / FILE_NAME).is_file()


def now() -> str:
    return datetime.now(UTC).isoformat(timespec="seconds")


def open_ledger(home: Path) -> sa.Connection:
    """A connection, for a `with` statement. While any is open, closing another costs SQLite no checkpoint."""
    create_home(home)
    # SQLite's switch to write-ahead logging fails, without waiting, if another process is making it too.
    with plain_storage_errors(home), FileLock(home / "registry.lock"):
        return _engine(home).connect()


@contextmanager
def transaction(home: Path) -> Iterator[sa.Connection]:
    """A connection to an up-to-date ledger. Its changes are kept together, or not at all."""
    with plain_storage_errors(home), open_ledger(home) as connection, connection.begin():
        # Without IMMEDIATE, a transaction that reads and then writes fails when it meets another.
        connection.exec_driver_sql("BEGIN IMMEDIATE")
        _migrate(connection, home)
        yield connection


@cache
def _engine(home: Path) -> sa.Engine:
    engine = sa.create_engine(
        sa.URL.create("sqlite", database=str(home / FILE_NAME)),
        poolclass=sa.NullPool,
        connect_args={"timeout": BUSY_SECONDS, "isolation_level": None},
    )
    # The last is only a read, without which an idle connection would not hold the log open.
    pragmas = "PRAGMA journal_mode = wal; PRAGMA synchronous = full; PRAGMA foreign_keys = on; PRAGMA schema_version"
    sa.event.listen(engine, "connect", lambda connection, _: connection.executescript(pragmas))
    return engine


def _migrate(connection: sa.Connection, home: Path) -> None:
    created = sa.inspect(connection).has_table("alembic_version")
    found = connection.exec_driver_sql("SELECT version_num FROM alembic_version").scalar_one() if created else ""
    if found > REVISION:
        raise InputError(f"{home / FILE_NAME} was written by a later version of netexp. Upgrade netexp to open it.")
    if found < REVISION:
        from alembic import command, config  # a slow import that most commands never need

        settings = config.Config(attributes={"connection": connection})
        settings.set_main_option("script_location", str(MIGRATIONS).replace("%", "%%"))
        command.upgrade(settings, REVISION)
