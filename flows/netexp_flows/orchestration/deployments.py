"""Keeping one Prefect deployment in step with each served spec."""

import hashlib
from collections.abc import Callable
from dataclasses import dataclass, field
from datetime import UTC
from pathlib import Path
from typing import NamedTuple
from uuid import UUID

from prefect.client.orchestration import PrefectClient
from prefect.client.schemas import filters
from prefect.client.schemas.objects import StateType
from prefect.client.schemas.schedules import CronSchedule
from prefect.runner import Runner
from prefect.types import DateTime
from prefect.types.entrypoint import EntrypointType

from netexp_core.errors import InputError, NetexpError
from netexp_registry.home import Experiment
from netexp_registry.ledger.experiments import concluded_at
from netexp_registry.spec import load_spec

from .flows import run_flow


class Wanted(NamedTuple):
    """What a spec asks of the server."""

    experiment: Experiment
    schedule: CronSchedule | None
    summary: str


def deployment_name(experiment: Experiment) -> str:
    """It has a digest of the home, because two homes on one server may use the same name."""
    return f"{experiment.name}-{hashlib.sha256(bytes(experiment.home)).hexdigest()[:6]}"


def wanted(path: Path, home: Path) -> Wanted:
    spec = load_spec(path)
    experiment = Experiment(home, spec.name)
    if concluded_at(experiment):
        return Wanted(experiment, None, "concluded, so on demand only")
    if not spec.schedule:
        return Wanted(experiment, None, "on demand only")
    cron, timezone = spec.schedule.cron, spec.schedule.timezone
    try:
        return Wanted(experiment, CronSchedule(cron=cron, timezone=timezone), f"{cron} ({timezone})")
    except ValueError:
        raise InputError(
            f"{path}: Prefect cannot follow {cron!r} in {timezone}. Write [schedule] another way."
        ) from None


@dataclass
class Deployments:
    """The deployments of one runner. `homes` gives each spec's home."""

    runner: Runner
    client: PrefectClient
    homes: dict[Path, Path]
    dask: str | None
    say: Callable[[str], None]
    _deployed: dict[Path, tuple[Wanted, UUID]] = field(default_factory=dict)
    _said: dict[Path, str] = field(default_factory=dict)

    async def update(self) -> None:
        """Follow what has changed. A spec that cannot be read keeps what it had, and is tried again the next time."""
        for path, home in self.homes.items():
            try:
                asked = wanted(path, home)
                await self._deploy(path, asked)
                news = f"Serving {asked.experiment.name}: {asked.summary}."
            except (NetexpError, OSError) as error:
                news = f"Error: {error}"
            if self._said.get(path) != news:
                self._said[path] = news
                self.say(news)

    async def _deploy(self, path: Path, asked: Wanted) -> None:
        before, earlier_id = self._deployed.get(path, (None, None))
        if asked == before:
            return
        for other, (taken, _) in self._deployed.items():
            if other != path and taken.experiment == asked.experiment:
                raise InputError(f"{path} and {other} are both named {asked.experiment.name!r}. Rename one.")
        deployment_id = await self.runner.aadd_flow(
            run_flow,
            name=deployment_name(asked.experiment),
            schedules=[asked.schedule] if asked.schedule else [],
            parameters={"spec": str(path), "home": str(asked.experiment.home), "dask": self.dask},
            entrypoint_type=EntrypointType.MODULE_PATH,
        )
        if earlier_id and earlier_id != deployment_id:  # the spec has a new name
            await self.client.pause_deployment(earlier_id)
        await self._drop_missed(deployment_id)
        # Left to itself, Prefect's scheduler can take a minute to notice, and pass over the first time.
        await self.client.request("POST", "/deployments/{id}/schedule", path_params={"id": deployment_id})
        self._deployed[path] = asked, deployment_id

    async def _drop_missed(self, deployment_id: UUID) -> None:
        """Times that passed while nothing was serving would otherwise all run now, on the same data."""
        missed = filters.FlowRunFilter(
            deployment_id=filters.FlowRunFilterDeploymentId(any_=[deployment_id]),
            state=filters.FlowRunFilterState(type=filters.FlowRunFilterStateType(any_=[StateType.SCHEDULED])),
            expected_start_time=filters.FlowRunFilterExpectedStartTime(before_=DateTime.now(UTC)),
        )
        for flow_run in await self.client.read_flow_runs(flow_run_filter=missed):
            if flow_run.auto_scheduled:
                await self.client.delete_flow_run(flow_run.id)
