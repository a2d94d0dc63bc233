"""`netexp serve` and `netexp trigger`, on a real server that the tests here share."""

import json
import signal
import stat
import subprocess
import sys
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from zoneinfo import ZoneInfo

import httpx
import psutil
import pytest

from netexp_registry.home import Experiment
from netexp_registry.ledger.runs import list_runs, read_run
from netexp_registry.served import find_served
from trials import Trial, finish, netexp, start, wait_until

SCHEDULE = '\n[schedule]\ncron = "{}"\ntimezone = "Asia/Kathmandu"\n'
FAR_HOUR = (datetime.now(ZoneInfo("Asia/Kathmandu")).hour + 12) % 24
FAR_OFF = f"30 {FAR_HOUR} * * *"


@dataclass
class Service:
    process: subprocess.Popen
    env: dict
    url: str
    secret_file: Path
    api: httpx.Client

    def post(self, path, **body):
        return self.api.post(path, json=body).raise_for_status().json()

    def deployment(self, name):
        return next((item for item in self.post("/deployments/filter") if item["name"][:-7] == name), None)

    def upcoming(self, name):
        chosen = {"deployment_id": {"any_": [self.deployment(name)["id"]]}, "state": {"type": {"any_": ["SCHEDULED"]}}}
        return self.post("/flow_runs/filter", flow_runs=chosen)

    def command(self, *arguments):
        return finish(start(*arguments, env=self.env))

    def stop(self, how=signal.SIGTERM):
        """Stop it, and see every process of its own end."""
        family = psutil.Process(self.process.pid).children(recursive=True)
        self.process.send_signal(how)
        result = finish(self.process)
        wait_until(lambda: all(not p.is_running() or p.status() == psutil.STATUS_ZOMBIE for p in family), seconds=5)
        return result


@contextmanager
def serving(folder, *arguments, env=None):
    env = {"PREFECT_API_URL": None, "PREFECT_PROFILE": None, "PREFECT_HOME": folder / "prefect", **(env or {})}
    process = start("serve", *arguments, "--port", 0, "--json", env=env)
    try:
        text = "".join(iter(lambda: process.stdout.readline() or "}\n", "}\n"))
        assert text, finish(process).err
        server = json.loads(text + "}")
        file = server["secret_file"] and Path(server["secret_file"])
        secret = file.read_text() if file else env["PREFECT_API_AUTH_STRING"]
        with httpx.Client(
            base_url=server["api_url"], auth=tuple(secret.split(":")), trust_env=False, timeout=60
        ) as api:
            yield Service(process, env, server["api_url"], file, api)
    finally:
        if process.poll() is None:
            process.terminate()
            finish(process)


def live_trial(folder, cron=FAR_OFF):
    trial = Trial.in_villages(folder)
    trial.write_outcomes(trial.respond())
    trial.spec.write_text(trial.spec.read_text() + SCHEDULE.format(cron))
    return trial


def ended(trial, trigger):
    runs = [run for run in list_runs(trial.home) if run["trigger"] == trigger and run["status"] != "running"]
    return runs and read_run(trial.home, runs[0]["run_id"])


@pytest.fixture(scope="module")
def live(tmp_path_factory):
    return live_trial(tmp_path_factory.mktemp("live") / "Ann's [1] arm=50%")


@pytest.fixture(scope="module")
def service(live):
    """It serves a spec that is not TOML too, and another whose files are missing."""
    (live.folder / "garbled.toml").write_text("name = ")
    (live.folder / "lost.toml").write_text('name = "lost"\n[units]\ntable = "nowhere.csv"\nid = "id"\n')
    with serving(live.folder, live.folder / "garbled.toml", live.folder / "lost.toml", live.spec) as running:
        yield running


def test_the_server_is_private(live, service):
    assert httpx.URL(service.url).host == "127.0.0.1"
    assert httpx.post(f"{service.url}/deployments/filter", trust_env=False).status_code == 401
    assert service.api.post("/deployments/filter", auth=("netexp", "guess")).status_code == 401
    assert stat.S_IMODE(service.secret_file.stat().st_mode) == 0o600
    assert stat.S_IMODE(service.secret_file.parent.stat().st_mode) == 0o700
    asking = {"Origin": "http://elsewhere.example", "Access-Control-Request-Method": "POST"}
    preflight = service.api.options("/deployments/filter", headers=asking)
    assert preflight.status_code == 400
    for response in (preflight, service.api.get("/health", headers=asking)):
        assert "access-control-allow-origin" not in response.headers


def test_a_trigger_completes_after_a_passing_fault_and_publishes_its_summary(live, service):
    reports = live.home / "experiments" / "trial" / "reports"
    reports.write_text("A file is in the folder's way.")
    waiting = start("trigger", "trial", "--wait", "--home", live.home, "--json", env=service.env)
    wait_until(lambda: read_run(live.home, list_runs(live.home)[0]["run_id"]).get("faults"))
    reports.unlink()
    result = finish(waiting)
    assert result.code == 0, result.err
    run = json.loads(result.out)
    assert (run["status"], run["trigger"]) == ("completed", "on_demand")
    assert Path(run["report"]).is_file()
    (artifact,) = service.post("/artifacts/filter", artifacts={"flow_run_id": {"any_": [run["flow_run_id"]]}})
    assert f"{run['estimates'][0]['value']:.4g}" in artifact["data"]


def test_a_scheduled_run_is_planned_in_its_time_zone_and_completes(live, service):
    planned = wait_until(lambda: service.upcoming("trial"), seconds=70)[0]
    moment = datetime.fromisoformat(planned["expected_start_time"]).astimezone(ZoneInfo("Asia/Kathmandu"))
    assert (moment.hour, moment.minute) == (FAR_HOUR, 30)
    now = {"type": "SCHEDULED", "state_details": {"scheduled_time": datetime.now().astimezone().isoformat()}}
    service.post(f"/flow_runs/{planned['id']}/set_state", state=now, force=True)
    run = wait_until(lambda: ended(live, "schedule"))
    assert (run["status"], run["flow_run_id"]) == ("completed", planned["id"])
    assert Path(run["report"]).is_file()


@pytest.mark.slow
def test_a_refusal_is_not_retried_and_a_wrong_name_is_refused(live, service):
    result = service.command("trigger", "lost", "--wait", "--home", live.home)
    assert (result.code, result.err.count("\n")) == (2, 1)
    assert "nowhere.csv" in result.err
    assert "faults" not in read_run(live.home, list_runs(live.home, "lost")[0]["run_id"])
    assert service.command("trigger", "trail", "--home", live.home).code == 2
    assert "already being served" in service.command("serve", live.spec).err


@pytest.mark.slow
def test_a_plain_command_finds_the_server_and_its_secret(live, service):
    run = json.loads(service.command("analyze", live.spec, "--json").out)
    assert run["trigger"] == "command"
    assert service.api.get(f"/flow_runs/{run['flow_run_id']}").json()["state_type"] == "COMPLETED"


@pytest.mark.slow
def test_the_ui_starts_a_run(live, service, browser):
    earlier, page = len(list_runs(live.home)), browser.new_page()
    page.set_default_timeout(60_000)
    page.goto(f"{service.url.removesuffix('/api')}/deployments")
    page.locator("input[type=password]").fill(service.secret_file.read_text())
    page.keyboard.press("Enter")
    page.get_by_role("link", name=service.deployment("trial")["name"]).click()
    page.get_by_role("button", name="Run", exact=True).click()
    page.get_by_role("menuitem", name="Quick run").click()
    page.get_by_role("dialog").get_by_role("button", name="Run", exact=True).click()
    wait_until(lambda: len(list_runs(live.home)) > earlier)
    wait_until(lambda: list_runs(live.home)[0]["status"] != "running")
    assert [list_runs(live.home)[0][key] for key in ("status", "trigger")] == ["completed", "on_demand"]


def test_a_mended_spec_is_picked_up(live, service):
    (live.folder / "garbled.toml").write_text(live.spec.read_text().replace('"trial"', '"mended"'))
    assert wait_until(lambda: service.deployment("mended"))["schedules"][0]["schedule"]["cron"] == FAR_OFF


def test_concluding_ends_the_schedule_of_a_running_server(live, service):
    assert service.deployment("trial")["schedules"]
    live.do("conclude", "trial")
    wait_until(lambda: not service.deployment("trial")["schedules"] and not service.upcoming("trial"), seconds=30)


def test_it_stops_with_no_process_left(live, service):
    result = service.stop()
    assert result.code == 0, result.err
    assert result.err.count("garbled.toml: this is not valid TOML") == 1
    assert not service.secret_file.exists()
    assert find_served(live.home) is None


@pytest.mark.slow
def test_it_needs_a_spec_that_loads(tmp_path):
    result = finish(start("serve", tmp_path / "none.toml", "--port", 0, env={"PREFECT_HOME": tmp_path / "prefect"}))
    assert (result.code, result.err.count("\n")) == (2, 1)
    assert not (tmp_path / "netexp-data").exists()


@pytest.mark.slow
def test_the_clock_starts_a_run_and_serving_survives_its_server_and_a_kill(tmp_path):
    trial = live_trial(tmp_path / "trial", "* * * * *")
    with serving(tmp_path, trial.spec) as service:
        assert wait_until(lambda: ended(trial, "schedule"), seconds=180)["status"] == "completed"
        (server,) = [p for p in psutil.Process(service.process.pid).children() if "full" in p.cmdline()]
        first = find_served(trial.home)
        server.kill()
        wait_until(lambda: find_served(trial.home) not in (None, first), seconds=240)
        assert service.command("trigger", "trial", "--wait", "--home", trial.home).code == 0
        wait_until(lambda: all(run["status"] != "running" for run in list_runs(trial.home)))
        service.stop(signal.SIGKILL)
    assert find_served(trial.home) is None
    assert "Nothing of yours is serving" in netexp("trigger", "trial", "--home", trial.home).err


@pytest.mark.slow
def test_a_configured_server_is_used_and_a_stop_ends_the_run_in_flight(tmp_path):
    host, guest = live_trial(tmp_path / "host"), live_trial(tmp_path / "guest")
    with serving(tmp_path, host.spec) as theirs:
        configured = {"PREFECT_API_URL": theirs.url, "PREFECT_API_AUTH_STRING": theirs.secret_file.read_text()}
        with serving(tmp_path, guest.spec, env=configured) as ours:
            assert (ours.url, ours.secret_file) == (theirs.url, None)
            assert ours.command("trigger", "trial", "--wait", "--home", guest.home).code == 0
            assert not ended(host, "on_demand")
            with Experiment(guest.home, "trial").turn(on_wait=pytest.fail):
                assert ours.command("trigger", "trial", "--home", guest.home).code == 0
                wait_until(lambda: list_runs(guest.home)[0]["status"] == "running")
                assert ours.stop(signal.SIGINT).code == 0
        assert list_runs(guest.home)[0]["status"] == "crashed"


@pytest.mark.slow
def test_a_work_pool_runs_the_flow_as_the_manual_deploys_it(tmp_path):
    trial = live_trial(tmp_path / "pooled")
    page = (Path(__file__).parents[2] / "docs" / "serving.md").read_text()
    script = page.split("```python\n")[1].split("```")[0]
    script = script.replace('"/srv/invites/invites.toml"', repr(str(trial.spec)))
    script = script.replace('"/srv/invites/netexp-data"', repr(str(trial.home)))
    with serving(tmp_path, live_trial(tmp_path / "host").spec) as service:
        env = {"PREFECT_API_URL": service.url, "PREFECT_API_AUTH_STRING": service.secret_file.read_text()}
        env |= {
            "PREFECT_HOME": str(tmp_path / "prefect"),
            "DO_NOT_TRACK": "1",
            "PATH": str(Path(sys.executable).parent),
        }
        for command in (
            ["-m", "prefect", "work-pool", "create", "experiments", "--type", "process"],
            ["-c", script],
            ["-m", "prefect", "deployment", "run", "netexp-run/invites"],
            ["-m", "prefect", "worker", "start", "--pool", "experiments", "--run-once"],
        ):
            subprocess.run([sys.executable, *command], env=env, cwd=tmp_path, check=True, timeout=200)
    assert wait_until(lambda: ended(trial, "on_demand"), seconds=30)["status"] == "completed"
