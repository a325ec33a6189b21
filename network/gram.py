"""Large Gram matrices on a GPU: their entries, their products and their eigenpairs."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cache

import numpy as np
import torch
from torch import Tensor

from network.steps import devices
from spectral import Architecture, ntk, sample_sphere
from spectral.arrays import Array
from spectral.eigen.matrices.accelerator import accelerated_by
from spectral.eigen.matrices.entries import NEAR_POLE, Entries, read_cubics
from spectral.runtime.cancellation import stop_if_cancelled
from spectral.runtime.progress import progress_bar

_ENTRIES_AT_ONCE = 2**26
_WORKING_BLOCKS = 6
"""This many arrays of a block's size exist while its entries are computed."""
_WORKING_MATRICES = 6
"""The same for diagonalising a matrix."""
_USABLE_SHARE = 0.6
"""A Gram matrix leaves the rest of the card's free memory to training."""
_TRIAL_POINTS, _TRIAL_DIM, _TRIAL_TOLERANCE = 200, 5, 1e-12


@contextmanager
def gram_device(device: str = "auto") -> Iterator[None]:
    """Let a GPU compute the Gram matrices of the theory within this block, in float64.

    Args:
        device: "auto" uses the current card for matrices that are large enough to gain, "cuda" or
            "cuda:1" uses a card for all, and "cpu" for none. What does not fit stays on the CPU.

    Returns:
        A context manager.

    >>> from spectral import gram_spectrum
    >>> with gram_device("auto"):
    ...     gram_spectrum("1 + t", [[1, 0], [0, 1]]).eigenvalues.round(9).tolist()
    [1.5, 0.5]
    """
    with accelerated_by(start_card, device):
        yield


def start_card(device: str) -> GramCard | None:
    """Give the card that `device` means, once it has passed a trial, or None for the CPU."""
    return devices.on_gpu_if_usable(device, lambda: _tried(devices.chosen_card(device)), "compute")


@cache
def _tried(name: str) -> GramCard:
    card, rng = GramCard(name), np.random.default_rng(0)
    points = sample_sphere(_TRIAL_POINTS, dim=_TRIAL_DIM, rng=rng)
    entries = Entries(ntk(Architecture()), count=np.inf)
    found = card.block(entries, card.put(points), points, points).cpu().numpy()
    if not np.abs(found - entries.block(points, points)).max() <= _TRIAL_TOLERANCE:
        raise devices.UnusableGpuError(f"A trial on {name} gave other numbers than the CPU.")
    return card


class GramCard:
    """The `Accelerator` on one of torch's devices."""

    def __init__(self, name: str) -> None:
        self.name = name

    def put(self, array: Array) -> Tensor:
        """Copy an array to the card."""
        return torch.tensor(np.ascontiguousarray(array), dtype=torch.float64, device=self.name)

    def _has_room(self, floats: float) -> bool:
        return 8 * floats < _USABLE_SHARE * devices.free_memory(self.name)

    def hold(self, entries: Entries, points: Array) -> CardGram | None:
        """Keep the lower triangle as strips of rows, if it fits."""
        size = len(points)
        working = _WORKING_BLOCKS * min(_ENTRIES_AT_ONCE, size**2) + points.size
        with suppress(torch.OutOfMemoryError):
            if self._has_room(size**2 / 2 + working):
                columns = self.put(points)
                strips = [
                    self.block(entries, columns[: own.stop], points[own], points[: own.stop])
                    for own in _strips(size, size)
                ]
                return CardGram(self, strips)
        return None

    def times(self, entries: Entries, rows: Array, columns: Array, weights: Array) -> Array | None:
        """Multiply a strip at a time, if the kernel has a table."""
        working = _WORKING_BLOCKS * _ENTRIES_AT_ONCE + columns.size + weights.size
        with suppress(torch.OutOfMemoryError):
            if entries.cubics is not None and self._has_room(working):
                right, factors = self.put(columns), self.put(weights)
                parts = [
                    (self.block(entries, right, rows[own], columns) @ factors).cpu().numpy()
                    for own in _strips(len(rows), len(columns))
                ]
                return np.concatenate(parts)
        return None

    def eigenpairs(self, upper: Array, *, vectors: bool) -> tuple[Array, Array | None] | None:
        """Diagonalise with cuSOLVER, if the matrix and its working arrays fit."""
        with suppress(torch.OutOfMemoryError):
            if self._has_room(_WORKING_MATRICES * upper.size):
                lower = self.put(upper.T)
                if not vectors:
                    return torch.linalg.eigvalsh(lower).flip(0).cpu().numpy(), None
                values, basis = torch.linalg.eigh(lower)
                return values.flip(0).cpu().numpy(), basis.flip(1).contiguous().cpu().numpy()
        return None

    def block(self, entries: Entries, right: Tensor, rows: Array, columns: Array) -> Tensor:
        """Give the entries between `rows` and `columns`, whose copy on the card is `right`."""
        if entries.cubics is None:
            return self.put(entries.matrix(rows, columns, label=None))
        cosines = self.put(rows) @ right.T
        near = (cosines.abs() > 1 - NEAR_POLE).view(-1).nonzero().view(-1)
        values = read_cubics(self.put(entries.cubics), cosines.clamp_(-1, 1), torch)
        exact = entries.near_poles(rows, columns, near.cpu().numpy())
        values.view(-1)[near] = self.put(exact)
        return values


class CardGram:
    """A Gram matrix on a card. Each strip of rows ends at the diagonal's square."""

    def __init__(self, card: GramCard, strips: list[Tensor]) -> None:
        self._card, self._strips = card, strips

    def times(self, vectors: Array, *, squared: bool) -> Array:
        """Multiply the matrix, or the squares of its entries, by one vector or several."""
        right = self._card.put(vectors)
        total = torch.zeros_like(right)
        for strip in self._strips:
            values, stop = strip.square() if squared else strip, strip.shape[1]
            start = stop - len(strip)
            total[start:stop] += values @ right[:stop]
            total[:start] += values[:, :start].T @ right[start:stop]
        return total.cpu().numpy()


def _strips(rows: int, columns: int) -> Iterator[slice]:
    length = max(1, _ENTRIES_AT_ONCE // columns)
    for start in progress_bar(range(0, rows, length), desc="Kernel values", shown=True):
        stop_if_cancelled()
        yield slice(start, min(start + length, rows))
