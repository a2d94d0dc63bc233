"""Where state lives, and how a file gets there whole or not at all."""

import errno
import hashlib
import os
import shutil
import uuid
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from filelock import FileLock, Timeout

from netexp_core.errors import InputError

DEFAULT_NAME = "netexp-data"

# Python and DuckDB quote the operating system. SQLite has two phrases of its own, the second for its log's index.
_NO_ROOM = (
    *map(os.strerror, (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)),
    "database or disk is full",
    "disk I/O error",
)


class StorageError(OSError):
    """A disk has no room for what must be written."""


@contextmanager
def plain_storage_errors(home: Path) -> Iterator[None]:
    """Give a full disk one message, whichever library meets it."""
    try:
        yield
    except StorageError:
        raise
    except Exception as error:
        if cause := next((phrase for phrase in _NO_ROOM if phrase in str(error)), None):
            raise StorageError(
                f"Writing failed ({cause}): the disk of {home}, or of the file being written, seems to be full. "
                "What was stored before is whole. Free some space, and give the command again."
            ) from error
        raise


def find_home(given: str | Path | None = None, spec: Path | None = None) -> Path:
    """The folder given, or else NETEXP_HOME, or else `netexp-data` beside the spec or in the current folder."""
    beside = spec.parent if spec else Path()
    return Path(given or os.environ.get("NETEXP_HOME") or beside / DEFAULT_NAME).expanduser().resolve()


def create_home(home: Path) -> None:
    """A new home holds copies of personal data, so only its owner can read it, and git passes over it."""
    try:
        home.mkdir(mode=0o700, parents=True)
    except OSError as error:
        if not home.is_dir():
            raise InputError(f"{home} cannot be made a folder: {error.strerror}. Choose another with --home.") from None
    else:
        (home / ".gitignore").write_text("*\n", encoding="utf-8")


@dataclass(frozen=True)
class Experiment:
    """The paths of one experiment within a home."""

    home: Path
    name: str

    @property
    def folder(self) -> Path:
        return self.home / "experiments" / self.name

    @property
    def draft(self) -> Path:
        return self.folder / "draft"

    @property
    def lock(self) -> Path:
        return self.folder / "lock"

    @property
    def export(self) -> Path:
        return self.folder / "assignment.csv"

    @property
    def scratch(self) -> Path:
        return self.folder / "scratch"

    @property
    def database(self) -> Path:
        return self.home / f"{self.name}.duckdb"

    @contextmanager
    def turn(self, on_wait: Callable[[], None]) -> Iterator[None]:
        """Hold the experiment against every other command, with an empty scratch folder.

        The operating system lets go when the process ends, however it ends.
        """
        self.folder.mkdir(parents=True, exist_ok=True)
        guard = FileLock(self.folder / "turn.lock")
        try:
            guard.acquire(blocking=False)
        except Timeout:
            on_wait()
            guard.acquire()
        try:
            shutil.rmtree(self.scratch, ignore_errors=True)  # left by a command that was killed
            with plain_storage_errors(self.home):
                self.scratch.mkdir()
                yield
        finally:
            shutil.rmtree(self.scratch, ignore_errors=True)
            guard.release()

    def temporary(self, suffix: str = "") -> Path:
        """A new path in the scratch folder, from which `commit` can move a file into place."""
        return self.scratch / f"{uuid.uuid4().hex}{suffix}"

    def write(self, destination: Path, text: str) -> None:
        written = self.temporary()
        written.write_text(text, encoding="utf-8")
        commit(written, destination)


def commit(written: Path, destination: Path) -> None:
    """Flush a file, or a folder of files, to disk and give it its final name in one step."""
    for path in [*written.glob("*"), written]:
        _flush(path)
    destination.parent.mkdir(parents=True, exist_ok=True)
    written.replace(destination)
    _flush(destination.parent)


def sha256(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _flush(path: Path) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
