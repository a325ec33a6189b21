"""Worker threads that stop when their caller does.

Ctrl-C interrupts only Python's main thread. Work on any other thread has to ask whether it is
still wanted, by calling `stop_if_cancelled` every second or so.
"""

import threading
from collections.abc import Callable, Iterator
from concurrent.futures import CancelledError, ThreadPoolExecutor
from contextlib import contextmanager
from contextvars import ContextVar

from spectral.runtime.progress import silenced

Check = Callable[[], bool]

_checks: ContextVar[tuple[Check, ...]] = ContextVar("checks", default=())


def stop_if_cancelled() -> None:
    """Raise `CancelledError` if nobody waits for this thread's work any more."""
    if any(is_cancelled() for is_cancelled in _checks.get()):
        raise CancelledError


@contextmanager
def cancelled_when(is_cancelled: Check) -> Iterator[None]:
    """Cancel the work in this block, and in the pools that it starts, once a check says so."""
    token = _checks.set((*_checks.get(), is_cancelled))
    try:
        yield
    finally:
        _checks.reset(token)


@contextmanager
def cancellable_pool(
    count: int, prepare: Callable[[], None] = lambda: None
) -> Iterator[ThreadPoolExecutor]:
    """Give threads whose work is cancelled when the block ends, or when its caller is cancelled.

    Args:
        count: The number of threads.
        prepare: What each thread does before its first task.

    Yields:
        The pool. Collect all results inside the block.
    """
    ended = threading.Event()
    checks = (*_checks.get(), ended.is_set)
    is_silenced = silenced.get()

    def start_thread() -> None:
        _checks.set(checks)
        silenced.set(is_silenced)
        prepare()

    pool = ThreadPoolExecutor(count, "run", start_thread)
    try:
        yield pool
    finally:
        ended.set()
        pool.shutdown(cancel_futures=True)
