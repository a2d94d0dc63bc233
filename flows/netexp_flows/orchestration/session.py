"""Running a command's flow: on the user's Prefect server, or else the home's served one, or else a temporary one."""

import logging
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import asdict

import httpx
from prefect.client.orchestration import get_client
from prefect.client.schemas.filters import FlowRunFilter, FlowRunFilterId
from prefect.events.worker import EventsWorker
from prefect.logging.handlers import APILogWorker, PrefectConsoleHandler
from prefect.settings import get_current_settings, temporary_settings

from netexp_core.errors import InputError
from netexp_registry.served import find_served

from ..job import Job, Options
from ..progress import progress_bar
from . import flows
from .server import DEFAULTS, temporary_server, using

SETTLE_SECONDS = 15


def run_as_flow(job: Job) -> None:
    """Run the flow of a job that is already on record."""
    given = {key: value for key, value in asdict(job.options).items() if value is not getattr(Options, key)}
    options = {key: value if isinstance(value, (int, float)) else str(value) for key, value in given.items()}
    flow = getattr(flows, f"{job.command}_flow")
    _quieten()
    token = flows.opened_job.set(job)
    try:
        with temporary_settings(set_defaults=DEFAULTS), _server(job):
            flow(str(job.spec_path), str(job.home), **options)
    finally:
        flows.opened_job.reset(token)


def _quieten() -> None:
    """The command reports its own errors. Prefect's log still reaches the server, and the console if it was asked."""
    if "level" not in get_current_settings().logging.model_fields_set:
        for handler in logging.getLogger().handlers:
            if isinstance(handler, PrefectConsoleHandler):
                handler.addFilter(lambda record: False)


@contextmanager
def _server(job: Job) -> Iterator[None]:
    settings = get_current_settings()
    if settings.api.url:
        check_health("Start it, correct PREFECT_API_URL and its credentials, or use --direct.")
        yield
        return
    if (served := find_served(job.home)) and served.secret:
        with using(served):
            check_health("Check on `netexp serve`, or use --direct.")
            yield
        return
    if not settings.server.ephemeral.enabled:
        raise InputError("Prefect has no server, and its profile forbids a temporary one. Set one, or use --direct.")
    with ExitStack() as stack:
        with progress_bar("Starting Prefect (--direct skips this)"):
            stack.enter_context(temporary_server())
        stack.callback(_settle, job)
        yield


def public_address() -> str:
    """The server's address, without any password in it."""
    return str(httpx.URL(get_current_settings().api.url or "").copy_with(userinfo=b"")).rstrip("/")


def check_health(remedy: str) -> None:
    with temporary_settings(updates={"client.max_retries": 0}), get_client(sync_client=True) as client:
        try:
            client.hello().raise_for_status()
        except httpx.HTTPError as error:
            cause = error.response.reason_phrase if isinstance(error, httpx.HTTPStatusError) else error
            raise ConnectionError(
                f"The Prefect server at {public_address()} cannot be used ({cause}). {remedy}"
            ) from None


def _settle(job: Job) -> None:
    """Wait for the records of the tasks, which reach the server late, and are lost if it stops first."""
    for worker in (EventsWorker, APILogWorker):
        worker.drain_all(timeout=SETTLE_SECONDS, at_exit=False)
    run = job.read()
    if not run["flow_run_id"]:
        return
    chosen = FlowRunFilter(id=FlowRunFilterId(any_=[run["flow_run_id"]]))
    deadline = time.monotonic() + SETTLE_SECONDS
    with get_client(sync_client=True) as client:
        while time.monotonic() < deadline:
            tasks = client.read_task_runs(flow_run_filter=chosen)
            if sum(bool(task.state and task.state.is_final()) for task in tasks) >= len(run.get("steps", ())):
                return
            time.sleep(0.05)
