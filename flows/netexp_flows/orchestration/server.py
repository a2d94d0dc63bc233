"""A Prefect server of our own, in a process that cannot outlive the command that started it.

Prefect's own temporary server asks for no password, takes calls from any web page, and runs for ever if its parent is
killed.
"""

import os
import secrets
import signal
import socket
import subprocess
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import httpx
from filelock import FileLock
from prefect.settings import get_current_settings, temporary_settings

from netexp_registry.served import Served

HOST = "127.0.0.1"
STOP_SECONDS = 10

# Defaults, so the user's profile and environment win.
DEFAULTS: dict[Any, Any] = {
    "server.analytics_enabled": False,
    "server.ephemeral.enabled": True,
    "server.ephemeral.startup_timeout_seconds": 180,
    "server.services.task_run_recorder.flush_interval": 1,  # Prefect rounds it down, and with 0 its loop never rests
}


@contextmanager
def temporary_server() -> Iterator[None]:
    """Start a server on Prefect's usual database, and direct Prefect to it for the length of the block."""
    with (
        _started(socket.create_server((HOST, 0)), {"PREFECT_SERVER_UI_ENABLED": "false"}, None) as served,
        using(served),
    ):
        yield


@contextmanager
def full_server(listener: socket.socket, folder: Path) -> Iterator[Served]:
    """Start a server with a scheduler and the UI. Its database is in the folder, where no other server finds it."""
    own = {
        # Relative, because a URL cannot hold every path.
        "PREFECT_SERVER_DATABASE_CONNECTION_URL": "sqlite+aiosqlite:///prefect.db",
        "PREFECT_SERVER_MEMO_STORE_PATH": str(folder / "memo_store.toml"),
        "PREFECT_SERVER_UI_API_URL": "/api",
        # By default Prefect writes the UI's files into its own package, which may be read-only.
        "PREFECT_SERVER_UI_STATIC_DIRECTORY": str(get_current_settings().home.absolute() / "netexp-ui"),
    }
    with _started(listener, own, folder) as served:
        yield served


@contextmanager
def using(served: Served) -> Iterator[None]:
    """Direct Prefect to a server that we started."""
    _spare_proxy()
    with temporary_settings(updates={"api.url": served.url, "api.auth_string": served.secret}):
        yield


@contextmanager
def _started(listener: socket.socket, own: dict[str, str], folder: Path | None) -> Iterator[Served]:
    """Run a server on the socket. Without a folder of its own it is a temporary one, which schedules nothing."""
    settings, secret = get_current_settings(), f"netexp:{secrets.token_urlsafe()}"
    url = f"http://{HOST}:{listener.getsockname()[1]}/api"
    _spare_proxy()
    environment = os.environ | settings.to_environment_variables(exclude_unset=True) | own
    environment |= {"PREFECT_SERVER_API_AUTH_STRING": secret, "PREFECT_SERVER_API_CORS_ALLOWED_ORIGINS": ""}
    with listener:
        # -P keeps the user's folder off the import path. In its own session, the server is spared a Ctrl-C that the
        # flow still has to report to it.
        process = subprocess.Popen(
            [sys.executable, "-P", "-m", __name__, str(listener.fileno()), "full" if folder else "temporary"],
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            cwd=folder,
            env=environment,
            pass_fds=[listener.fileno()],
            start_new_session=True,
        )
    with process:  # closes its input, which stops it, and waits
        try:
            # The socket is already listening, so the request waits until the server answers or has died.
            httpx.get(f"{url}/health", timeout=settings.server.ephemeral.startup_timeout_seconds).raise_for_status()
        except httpx.HTTPError as error:
            remedy = "Its own error is above." if folder else "Use --direct."
            raise ConnectionError(f"A Prefect server did not start ({error}). {remedy}") from None
        yield Served(url, secret)


def _spare_proxy() -> None:
    """A proxy for outside traffic must not be sent this machine's own."""
    spared = os.environ.get("no_proxy", os.environ.get("NO_PROXY", "")).split(",")
    os.environ["no_proxy"] = ",".join(filter(None, dict.fromkeys([*spared, HOST])))


def _serve(listener: socket.socket, temporary: bool) -> None:
    import uvicorn
    from prefect.server.api.server import create_app

    home = get_current_settings().home
    home.mkdir(mode=0o700, parents=True, exist_ok=True)
    starting = FileLock(home / "netexp-server.lock")  # servers that start together race in their migrations

    class Server(uvicorn.Server):
        async def startup(self, sockets: list[socket.socket] | None = None) -> None:
            with starting:
                await super().startup(sockets)

    app = create_app(ephemeral=temporary, final=True)
    Server(uvicorn.Config(app, log_level="error", lifespan="on", timeout_graceful_shutdown=2)).run([listener])


def _stop_with_parent() -> None:
    while os.read(sys.stdin.fileno(), 1):  # the pipe closes when the parent ends, however it ends
        pass
    signal.alarm(STOP_SECONDS)  # fatal, should the orderly stop hang
    os.kill(os.getpid(), signal.SIGTERM)


if __name__ == "__main__":
    threading.Thread(target=_stop_with_parent, daemon=True).start()
    _serve(socket.socket(fileno=int(sys.argv[1])), sys.argv[2] == "temporary")
