"""A temporary Prefect server, in a process that cannot outlive the command that started it.

Prefect's own temporary server asks for no password, and runs for ever if its parent is killed.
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
from typing import Any

import httpx
from filelock import FileLock
from prefect.settings import get_current_settings, temporary_settings

HOST = "127.0.0.1"
STOP_SECONDS = 10

# Defaults, so the user's profile and environment win.
DEFAULTS: dict[Any, Any] = {
    "server.analytics_enabled": False,
    "server.ephemeral.enabled": True,
    "server.ephemeral.startup_timeout_seconds": 180,
    "server.services.task_run_recorder.flush_interval": 0.2,
}


@contextmanager
def temporary_server() -> Iterator[None]:
    """Start a server on Prefect's usual database, and direct Prefect to it for the length of the block."""
    settings, secret = get_current_settings(), f"netexp:{secrets.token_urlsafe()}"
    environment = os.environ | settings.to_environment_variables(exclude_unset=True)
    environment |= {"PREFECT_SERVER_API_AUTH_STRING": secret, "PREFECT_UI_ENABLED": "false"}
    # A proxy for outside traffic must not be sent this machine's own.
    os.environ["no_proxy"] = ",".join(filter(None, [os.environ.get("no_proxy", os.environ.get("NO_PROXY")), HOST]))
    with socket.create_server((HOST, 0)) as listener:
        url = f"http://{HOST}:{listener.getsockname()[1]}/api"
        # -P keeps the user's folder off the import path. In its own session, the server is spared a Ctrl-C that the
        # flow still has to report to it.
        process = subprocess.Popen(
            [sys.executable, "-P", "-m", __name__, str(listener.fileno())],
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            env=environment,
            pass_fds=[listener.fileno()],
            start_new_session=True,
        )
    with process:  # closes its input, which stops it, and waits
        try:
            # The socket is already listening, so the request waits until the server answers or has died.
            httpx.get(f"{url}/health", timeout=settings.server.ephemeral.startup_timeout_seconds).raise_for_status()
        except httpx.HTTPError as error:
            raise ConnectionError(f"A temporary Prefect server did not start ({error}). Use --direct.") from None
        with temporary_settings(updates={"api.url": url, "api.auth_string": secret}):
            yield


def _serve(listener: socket.socket) -> None:
    import uvicorn
    from prefect.server.api.server import create_app

    home = get_current_settings().home
    home.mkdir(mode=0o700, parents=True, exist_ok=True)
    starting = FileLock(home / "netexp-server.lock")  # servers that start together race in their migrations

    class Server(uvicorn.Server):
        async def startup(self, sockets: list[socket.socket] | None = None) -> None:
            with starting:
                await super().startup(sockets)

    Server(uvicorn.Config(create_app(ephemeral=True, final=True), log_level="error", lifespan="on")).run([listener])


def _stop_with_parent() -> None:
    while os.read(sys.stdin.fileno(), 1):  # the pipe closes when the parent ends, however it ends
        pass
    signal.alarm(STOP_SECONDS)  # fatal, should the orderly stop hang
    os.kill(os.getpid(), signal.SIGTERM)


if __name__ == "__main__":
    threading.Thread(target=_stop_with_parent, daemon=True).start()
    _serve(socket.socket(fileno=int(sys.argv[1])))
