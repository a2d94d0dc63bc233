"""Sharing work out through Prefect's Dask task runner."""

import pickle
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from typing import TYPE_CHECKING, Any

from prefect import task, unmapped
from prefect.cache_policies import NO_CACHE

from netexp_core.errors import InputError

from ..spreading import cluster, map_here

if TYPE_CHECKING:
    from prefect_dask import DaskTaskRunner

CONNECT_SECONDS = 10
WORKER_SECONDS = 120
SHARES_A_THREAD = 2  # enough to even out the load; each share carries a copy of the experiment


@contextmanager
def on_cluster(address: str | None) -> Iterator[None]:
    """Within the block, work that can be spread goes to the Dask scheduler at the address, if there is one."""
    if not address:
        yield
        return
    try:
        from prefect_dask import DaskTaskRunner
    except ImportError:
        raise InputError("--dask needs prefect-dask. Install netexp with its `dask` extra.") from None
    with DaskTaskRunner(address=address, client_kwargs={"timeout": CONNECT_SECONDS}) as runner:
        try:
            runner.client.wait_for_workers(1, timeout=WORKER_SECONDS)
        except ValueError as error:
            raise InputError(f"{address!r} is no Dask address ({error}). Write it as tcp://HOST:PORT.") from None
        except OSError as error:
            raise ConnectionError(
                f"The Dask cluster cannot be used ({error}). Start it, or leave out --dask."
            ) from None
        token = cluster.set(partial(_map, runner))
        try:
            yield
        finally:
            cluster.reset(token)


def _map(runner: "DaskTaskRunner", work: Callable[[Any, Any], Any], shared: Any, items: Sequence[Any]) -> list[Any]:
    threads = max(1, sum(runner.client.nthreads().values()))
    size = -(-len(items) // (threads * SHARES_A_THREAD))
    # As bytes, because Prefect and Dask would each search the objects for futures, and rebuild them.
    shares = [pickle.dumps(items[first : first + size]) for first in range(0, len(items), size)]
    futures: Sequence[Any] = runner.map(share, {"common": unmapped(pickle.dumps((work, shared))), "items": shares})
    return [result for future in futures for result in pickle.loads(future.result())]


@task(cache_policy=NO_CACHE, persist_result=False)
def share(common: bytes, items: bytes) -> bytes:
    work, shared = pickle.loads(common)
    return pickle.dumps(map_here(work, shared, pickle.loads(items)))
