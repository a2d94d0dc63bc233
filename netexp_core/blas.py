"""Keeping linear algebra on one thread where its matrices are small.

In a simulated draw or a bound's pieces, waking other threads costs several times what it saves. One thread also makes
the last bits of a sum the same on a machine with any number of cores.
"""

import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

from threadpoolctl import threadpool_limits

_guard, _limit = threading.Lock(), ExitStack()
_users = 0


@contextmanager
def one_blas_thread() -> Iterator[None]:
    """The limit is the whole process's, so the first block to begin sets it, and the last to end lifts it."""
    global _users
    with _guard:
        if not _users:
            _limit.enter_context(threadpool_limits(1, user_api="blas"))
        _users += 1
    try:
        yield
    finally:
        with _guard:
            _users -= 1
            if not _users:
                _limit.close()
