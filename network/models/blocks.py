"""Cut a wide matrix product into blocks, which threads can share.

The blocks depend only on the matrix, so the rounding does not depend on the threads.
"""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Executor
from contextlib import ExitStack, contextmanager
from contextvars import ContextVar
from itertools import pairwise

import torch

from spectral.runtime.cancellation import cancellable_pool

_SHORTEST_BLOCK = 384
"""A thread with fewer rows or columns than this would mostly wait for the others."""
_ALIGNMENT = 16
"""Blocks start on a cache line."""

_pool: ContextVar[Executor | None] = ContextVar("pool", default=None)


def block_count(length: int) -> int:
    """Count the blocks of so many rows or columns. It is a power of 2, as cores often are."""
    return 1 << max(0, (length // _SHORTEST_BLOCK).bit_length() - 1)


@contextmanager
def shared_blocks(threads: int) -> Iterator[None]:
    """Let this many threads work on the blocks of the products that this thread asks for."""
    with ExitStack() as stack:
        if threads > 1:
            pool = stack.enter_context(cancellable_pool(threads, lambda: torch.set_num_threads(1)))
            stack.callback(_pool.reset, _pool.set(pool))
        yield


def in_blocks(work: Callable[[slice], None], length: int) -> None:
    """Call `work` on each block of so many rows or columns, and wait for them all."""
    count = block_count(length)
    starts = [length * block // count // _ALIGNMENT * _ALIGNMENT for block in range(count)]
    for_each(work, [slice(start, stop) for start, stop in pairwise([*starts, length])])


def for_each[Task](work: Callable[[Task], None], tasks: Sequence[Task]) -> None:
    """Call `work` on independent tasks, on the threads of `shared_blocks` if there are any."""
    pool = _pool.get()
    list(pool.map(work, tasks) if pool and len(tasks) > 1 else map(work, tasks))
