"""Work that can be shared out: done here, unless the flow has a cluster for it."""

from collections.abc import Callable, Iterable, Sequence
from contextvars import ContextVar
from typing import Any, TypeVar

from netexp_core.blas import one_blas_thread

Shared = TypeVar("Shared")
Item = TypeVar("Item")
Result = TypeVar("Result")

Mapper = Callable[[Callable[[Any, Any], Any], Any, Sequence[Any]], Iterable[Any]]

# Set by a flow for as long as its steps run, so that they need not know Prefect.
cluster: ContextVar[Mapper | None] = ContextVar("cluster", default=None)


def spread(work: Callable[[Shared, Item], Result], shared: Shared, items: Sequence[Item]) -> list[Result]:
    """`work(shared, item)` for each item, in order. The results are the same wherever it is done."""
    return list((cluster.get() or map_here)(work, shared, items)) if items else []


def map_here(work: Callable[[Shared, Item], Result], shared: Shared, items: Sequence[Item]) -> list[Result]:
    with one_blas_thread():
        return [work(shared, item) for item in items]
