"""Work shared out on a real Dask cluster of two processes."""

import json

import pytest

from trials import finish, netexp, start, write_csv


def test_direct_cannot_use_a_cluster(trial):
    result = netexp("power", trial.spec, "--direct", "--dask", "nowhere")
    assert (result.code, "only one of them" in result.err) == (2, True)


@pytest.mark.slow
def test_a_cluster_of_two_workers_gives_the_results_of_a_local_run(trial, tmp_path, monkeypatch):
    from distributed import Client, LocalCluster

    monkeypatch.setenv("PREFECT_HOME", str(tmp_path / "prefect"))
    monkeypatch.setenv("DO_NOT_TRACK", "1")
    monkeypatch.delenv("PREFECT_API_URL", raising=False)
    rows = [(unit, value, value**2, abs(value)) for unit, value in trial.respond().items()]
    write_csv(trial.folder / "outcomes" / "day1.csv", ["id", "spend", "square", "size"], rows)
    trial.spec.write_text(
        trial.spec.read_text() + '[metrics.square]\ncolumn = "square"\n[metrics.size]\ncolumn = "size"\n'
    )
    power = "power", "--effect", 1, "--draws", 40
    local = trial.do(*power)["power"], trial.do("run")

    private = {"host": "127.0.0.1", "dashboard_address": None, "scheduler_kwargs": {"dashboard_address": "127.0.0.1:0"}}
    with LocalCluster(n_workers=2, threads_per_worker=1, **private) as cluster, Client(cluster) as client:

        def shared_out(command, *options):
            before = client.run(lambda dask_worker: dask_worker.state.executed_count)
            result = finish(start(command, trial.spec, *options, "--dask", cluster.scheduler_address, "--json"))
            assert result.code == 0, result.err
            after = client.run(lambda dask_worker: dask_worker.state.executed_count)
            return json.loads(result.out), [after[worker] - before[worker] for worker in after]

        simulated, shares = shared_out(*power)
        assert simulated["power"] == local[0]
        assert len(shares) == 2
        assert min(shares) > 0
        analysed, shares = shared_out("analyze")
        assert analysed["estimates"] == local[1]["estimates"]
        assert analysed["results"]["effects"] == local[1]["results"]["effects"]
        assert sum(shares) == 2
