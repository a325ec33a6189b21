"""The seam through which a GPU takes over large Gram matrices, since this package has no torch."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Protocol

from spectral import limits
from spectral.arrays import Array
lazy from spectral.eigen.matrices.entries import Entries


class HeldGram(Protocol):
    """A Gram matrix in an accelerator's memory."""

    def times(self, vectors: Array, *, squared: bool) -> Array:
        """Multiply the matrix, or the squares of its entries, by one vector or several."""


class Accelerator(Protocol):
    """Works in float64. Each method gives None for a job that it leaves to the CPU."""

    def hold(self, entries: Entries, points: Array) -> HeldGram | None:
        """Compute the Gram matrix of these points, and keep it for products."""

    def times(self, entries: Entries, rows: Array, columns: Array, weights: Array) -> Array | None:
        """Do as `Entries.times` does."""

    def eigenpairs(self, upper: Array, *, vectors: bool) -> tuple[Array, Array | None] | None:
        """Do as `all_eigenpairs` does."""


_WORTHWHILE_WORK = 2e11
"""Less work than this is done on the CPU before a GPU has even started."""

Starter = Callable[[str], Accelerator | None]
"""Gives the accelerator that a device's name means, or None if the CPU must do."""

_offer: ContextVar[tuple[Starter, str] | None] = ContextVar("accelerator", default=None)


@contextmanager
def accelerated_by(start: Starter, device: str) -> Iterator[None]:
    """Offer this block's jobs to a device. It is started only when one of them needs it."""
    limits.require_device(device)
    token = _offer.set(None if device == "cpu" else (start, device))
    try:
        yield
    finally:
        _offer.reset(token)


def accelerator_for(work: float) -> Accelerator | None:
    """Give the accelerator, if a job that costs the CPU so many multiplications should go there."""
    offer = _offer.get()
    if offer is None:
        return None
    start, device = offer
    return None if device == "auto" and work < _WORTHWHILE_WORK else start(device)
