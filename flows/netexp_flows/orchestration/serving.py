"""`netexp serve`: a server, a deployment for each spec, and a runner that starts their flow runs."""

import asyncio
import multiprocessing
import os
import signal
import socket
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path

import httpx
from prefect.client.orchestration import get_client
from prefect.runner import Runner
from prefect.settings import get_current_settings, temporary_settings

from netexp_core.errors import InputError, NetexpError
from netexp_registry.home import find_home
from netexp_registry.served import SECRET, Served, announced, server_folder, serving

from .deployments import Deployments, wanted
from .server import DEFAULTS, HOST, full_server, using
from .session import check_health, public_address

USUAL_PORT = 4200
POLL_SECONDS = 1
RESTART_SECONDS = 10
STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)


@dataclass
class _Service:
    homes: dict[Path, Path]  # by spec
    port: int | None
    dask: str | None
    say: Callable[[str], None]
    on_ready: Callable[[dict[str, str | None]], None]
    began: bool = False
    stopping: bool = False


def serve(
    specs: Sequence[Path],
    home: Path | None,
    port: int | None,
    dask: str | None,
    say: Callable[[str], None],
    on_ready: Callable[[dict[str, str | None]], None],
) -> None:
    """Serve until a signal says to stop. `on_ready` is told once where the server is, and `say` all other news."""
    homes = {path.absolute(): find_home(home, path.absolute()) for path in specs}
    _require_a_spec(homes)
    service = _Service(homes, port, dask, say, on_ready)
    with ExitStack() as stack:
        for folder in dict.fromkeys(homes.values()):
            stack.enter_context(serving(folder))
        stack.enter_context(temporary_settings(set_defaults=DEFAULTS))
        while not service.stopping:
            _on_stop(lambda: sys.exit(0))
            try:
                _serve_once(service)
            except Exception as error:
                if not service.began:
                    raise
                if not service.stopping:  # a server that restarts or dies must not end a month of schedules
                    say(f"Serving broke off ({error!r}). It starts again in {RESTART_SECONDS} seconds.")
                    _on_stop(lambda: sys.exit(0))
                    time.sleep(RESTART_SECONDS)


def _require_a_spec(homes: dict[Path, Path]) -> None:
    refusals = []
    for path, home in homes.items():
        try:
            wanted(path, home)
        except NetexpError as error:
            refusals.append(str(error))
    if len(refusals) == len(homes):
        raise InputError(" ".join(refusals))


def _on_stop(action: Callable[[], object]) -> None:
    for number in STOP_SIGNALS:
        if signal.getsignal(number) != signal.SIG_IGN:  # as under nohup
            signal.signal(number, lambda *_: action())


def _serve_once(service: _Service) -> None:
    with _server(service) as served:
        asyncio.run(_run(service, served))


@contextmanager
def _server(service: _Service) -> Iterator[Served]:
    if get_current_settings().api.url:
        if service.port is not None and not service.began:
            service.say("Note: --port is not used, because Prefect is set to use a server of your own.")
        check_health("Start it, or correct PREFECT_API_URL and its credentials.")
        yield Served(public_address())
        return
    listener = _listen(service.port)
    service.port = listener.getsockname()[1]
    with full_server(listener, server_folder(next(iter(service.homes.values())))) as served, using(served):
        # The runner lets the environment override its settings in each run's process.
        for name in ("PREFECT_API_URL", "PREFECT_API_AUTH_STRING"):
            os.environ.pop(name, None)
        yield served


def _listen(port: int | None) -> socket.socket:
    try:
        return socket.create_server((HOST, USUAL_PORT if port is None else port))
    except OSError as error:
        if port is None:
            return _listen(0)
        raise InputError(f"Port {port} cannot be used: {os.strerror(error.errno or 0)}. Give another --port.") from None


async def _run(service: _Service, served: Served) -> None:
    # A place for each experiment's one scheduled run, so that one which hangs holds up no other, and some for triggers.
    runner = Runner("netexp", query_seconds=POLL_SECONDS, prefetch_seconds=0, limit=len(service.homes) + 4)
    async with get_client() as client:
        deployments = Deployments(runner, client, service.homes, service.dask, service.say)
        await deployments.update()
        with ExitStack() as stack:
            for home in dict.fromkeys(service.homes.values()):
                stack.enter_context(announced(home, served))
            running = asyncio.create_task(runner.start())
            while not (runner.started or running.done()):
                await asyncio.sleep(0.01)
            _on_stop(lambda: setattr(service, "stopping", True))  # after the runner has set its own handler
            _greet(service, served)
            try:
                while not (service.stopping or running.done()):
                    if served.secret and not _listening(served):
                        await _abandon(runner, running)
                        raise ConnectionError("The Prefect server has died.")
                    await deployments.update()
                    await asyncio.wait([running], timeout=POLL_SECONDS)
            finally:
                stack.close()
                if runner.started and not running.done():
                    await runner.astop()
                if not running.cancelled():
                    await running


async def _abandon(runner: Runner, running: asyncio.Task[None]) -> None:
    """Stop without a word to the server, which the runner and its runs would spend minutes trying to reach."""
    runner.pause_on_shutdown = False
    for process in multiprocessing.active_children():
        process.kill()
    while not running.done():
        running.cancel()
        await asyncio.wait([running], timeout=POLL_SECONDS)


def _listening(served: Served) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex((HOST, httpx.URL(served.url).port)) == 0


def _greet(service: _Service, served: Served) -> None:
    if not service.began:
        service.began = True
        own = served.secret is not None
        service.on_ready(
            {
                "api_url": served.url,
                "ui_url": str(httpx.URL(served.url).copy_with(path="/")) if own else get_current_settings().ui_url,
                "secret_file": str(server_folder(next(iter(service.homes.values()))) / SECRET) if own else None,
            }
        )
