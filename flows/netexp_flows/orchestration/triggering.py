"""`netexp trigger`: asking a served experiment to run now."""

import time
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from typing import Any
from uuid import UUID

import httpx
from prefect.client.orchestration import SyncPrefectClient, get_client
from prefect.exceptions import ObjectNotFound
from prefect.settings import get_current_settings

from netexp_core.errors import InputError
from netexp_registry.home import Experiment
from netexp_registry.ledger.runs import read_run, run_of_flow
from netexp_registry.served import find_served

from .deployments import deployment_name
from .flows import run_flow
from .server import using
from .session import check_health, public_address

POLL_SECONDS = 0.25


def trigger(experiment: Experiment, *, wait: bool = False) -> dict[str, Any]:
    """Ask for a run. With `wait`, give its record once it has ended, whether or not it succeeded."""
    with _client(experiment) as client:
        try:
            deployment = client.read_deployment_by_name(f"{run_flow.name}/{deployment_name(experiment)}")
        except (ObjectNotFound, ValueError):
            deployment = None
        if deployment is None or deployment.paused:
            raise InputError(
                f"{experiment.name!r} is not being served from {experiment.home}, or is paused in Prefect. "
                "Check the name, and give its spec to `netexp serve`."
            )
        flow_run = client.create_flow_run_from_deployment(deployment.id)
        if wait:
            return _await_run(client, experiment, flow_run.id)
    return {"experiment": experiment.name, "status": "requested", "flow_run_id": str(flow_run.id)}


@contextmanager
def _client(experiment: Experiment) -> Iterator[SyncPrefectClient]:
    served = find_served(experiment.home)
    if not served:
        raise InputError(
            f"Nothing of yours is serving {experiment.home}. Start `netexp serve`, or say where with --home."
        )
    if not (served.secret or (get_current_settings().api.url and public_address() == served.url)):
        raise InputError(
            f"{experiment.home} is served on {served.url}. Set PREFECT_API_URL and its credentials to that."
        )
    with using(served) if served.secret else nullcontext():
        check_health("Check on `netexp serve`.")
        try:
            with get_client(sync_client=True) as client:
                yield client
        except httpx.HTTPError as error:
            raise ConnectionError(f"The server stopped answering ({error}). Check on `netexp serve`.") from None


def _await_run(client: SyncPrefectClient, experiment: Experiment, flow_run_id: UUID) -> dict[str, Any]:
    """The registry says how the run ended. Prefect is asked only about one that has not got that far."""
    while not (run_id := run_of_flow(experiment.home, str(flow_run_id))):
        state = client.read_flow_run(flow_run_id).state
        if state and state.is_final() and not run_of_flow(experiment.home, str(flow_run_id)):
            raise (InputError if state.is_failed() else OSError)(f"The run did not begin. {state.message}")
        if not find_served(experiment.home):
            raise ConnectionError("`netexp serve` stopped before the run began. It will run once that starts again.")
        time.sleep(POLL_SECONDS)
    while (run := read_run(experiment.home, run_id))["status"] == "running":
        time.sleep(POLL_SECONDS)
    return run
