"""How `netexp serve` tells the other commands of a home where its Prefect server is."""

import os
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from pathlib import Path

from filelock import FileLock, Timeout

from netexp_core.errors import InputError

from .home import create_home

ADDRESS, SECRET = "address", "secret"


@dataclass(frozen=True)
class Served:
    url: str
    secret: str | None = field(default=None, repr=False)  # None for the user's own server, which has its own


def server_folder(home: Path) -> Path:
    return home / "server"


@contextmanager
def serving(home: Path) -> Iterator[None]:
    """Be the one process that serves this home. Its folder stays private even if the home is shared."""
    create_home(home)
    folder = server_folder(home)
    folder.mkdir(mode=0o700, exist_ok=True)
    folder.chmod(0o700)
    with ExitStack() as stack:
        with _looking(home):
            try:
                stack.enter_context(_held_by_server(home))
            except Timeout:
                raise InputError(f"{home} is already being served. Stop that, and serve every spec at once.") from None
            _withdraw(home)  # left by a server that was killed
        yield


@contextmanager
def announced(home: Path, served: Served) -> Iterator[None]:
    """Within `serving`, say where the server is for the length of the block."""
    with _looking(home):
        for name, text in {SECRET: served.secret, ADDRESS: served.url}.items():
            if text:
                path = server_folder(home) / name
                path.touch(mode=0o600)
                path.write_text(text, encoding="utf-8")
    try:
        yield
    finally:
        with _looking(home):
            _withdraw(home)


def find_served(home: Path) -> Served | None:
    """The home's server, if it is running and this user may know of it. A killed one's address is never given."""
    address, secret = (server_folder(home) / name for name in (ADDRESS, SECRET))
    if not os.access(address, os.R_OK):
        return None
    with _looking(home):
        try:
            with _held_by_server(home):
                return None
        except Timeout:
            texts = [path.read_text(encoding="utf-8") for path in (address, secret) if path.exists()]
            return Served(*texts) if texts else None


def _held_by_server(home: Path) -> FileLock:
    return FileLock(server_folder(home) / "serving.lock", blocking=False)


def _looking(home: Path) -> FileLock:
    """Without this, one command's test of the server's lock would pass for a server to another."""
    return FileLock(server_folder(home) / "looking.lock")


def _withdraw(home: Path) -> None:
    for name in (ADDRESS, SECRET):
        (server_folder(home) / name).unlink(missing_ok=True)
