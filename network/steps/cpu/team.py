"""Share one run's compiled step among several threads.

Every member takes the same steps, on its own rows or columns of each product, and the members meet
between layers. No sum is split between them, so the result is the same bit for bit at any size.
"""

import threading
import time
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from network.compilation import compiled, inlined
from network.steps.cpu.simd import atomic_increment, atomic_read, yield_core
from spectral.arrays import Array

_SPINS_BEFORE_YIELDING = 2000
_CALLS_BETWEEN_TRIALS = 32


class Member(NamedTuple):
    """One of a team of threads. `arrivals` counts all their meetings so far, in its one entry."""

    number: int
    size: int
    arrivals: Array


def alone() -> Member:
    """Give the member of a team of one."""
    return Member(0, 1, np.zeros(1, np.int64))


@inlined
def own_part(member: Member, length: int, unit: int) -> tuple[int, int]:
    """Give a member's stretch of `length` places. It starts at a multiple of `unit`."""
    if member.size == 1:
        return 0, length
    units = (length + unit - 1) // unit
    start, stop = units * member.number // member.size, units * (member.number + 1) // member.size
    return min(start * unit, length), min(stop * unit, length)


@inlined
def meet(member: Member) -> None:
    """Wait until every member has come here, and so has written all that comes before."""
    if member.size > 1:
        _wait(member.arrivals, member.size)


@compiled
def _wait(arrivals: Array, size: int) -> None:
    everyone, spins = (atomic_increment(arrivals) // size + 1) * size, 0
    while atomic_read(arrivals) < everyone:
        spins += 1
        if spins > _SPINS_BEFORE_YIELDING:
            yield_core()


def run_together(work: Callable[[Member], None], size: int) -> None:
    """Call compiled code as each member, with this thread as the first."""
    arrivals, gate = np.zeros(1, np.int64), threading.Barrier(size)

    def join(number: int) -> None:
        try:
            gate.wait()
        except threading.BrokenBarrierError:
            return
        work(Member(number, size, arrivals))

    others = [threading.Thread(target=join, args=(n,), daemon=True) for n in range(1, size)]
    try:
        for thread in others:
            thread.start()
    except BaseException:
        gate.abort()  # Nobody may begin unless all can, or the first meeting would never end.
        raise
    join(0)
    for thread in others:
        thread.join()


class Pace:
    """Chooses between one thread and a team, by which was faster when last tried.

    On a busy machine the members mostly wait for each other. The choice never changes a result.
    """

    def __init__(self, size: int) -> None:
        self._seconds = dict.fromkeys([1, size], 0.0)
        self._calls = 0

    def run(self, work: Callable[[int], None], steps: int) -> None:
        """Call `work` with the number of threads to use for this many steps."""
        fastest, *others = sorted(self._seconds, key=self._seconds.__getitem__)
        self._calls += 1
        size = others[0] if others and self._calls % _CALLS_BETWEEN_TRIALS == 0 else fastest
        start = time.perf_counter()
        work(size)
        # The first call may have had to compile, so it is not timed.
        if self._calls > 1:
            self._seconds[size] = (time.perf_counter() - start) / steps
