"""Products with a Gram matrix of any size, which is held in tiles as far as memory allows."""

from collections.abc import Callable
from functools import cached_property
from weakref import WeakSet

import numpy as np

from spectral import limits
from spectral.arrays import Array
from spectral.eigen.matrices.accelerator import HeldGram, accelerator_for
from spectral.eigen.matrices.entries import ROWS, Entries, entry_work, on_all_cores, strips
from spectral.kernels.base import Kernel

_LENGTH = 4 * ROWS
"""A tile is this long and one strip wide, so that it stays in cache for both of its products."""
_PRODUCTS_WORK = 2000
"""The usual hundred products take as long, for each entry, as this many multiplications."""
_LEVELS = 2**31 - 1
_SHARE_OF_FREE_MEMORY = 0.6
_SHARE_IN_FLOATS = 0.25
"""Tiles are float64 if they then take at most this share of the room, and otherwise int32."""

_holders: WeakSet[TiledGram] = WeakSet()
"""The matrices that hold tiles. They share one allowance, and the newest has first claim."""


class TiledGram:
    """The Gram matrix K. Only the tiles on one side of the diagonal are ever computed.

    A large matrix's tiles are rounded to 32-bit whole numbers, which halves their size and is 100
    times as accurate as float32. Tiles that still do not fit are computed again for each product.
    An accelerator that takes the matrix holds all of it, in float64.

    Attributes:
        error: How far an entry may be off, which bounds the effect on the eigenvalues of K/n.
        products: How many products have been taken. One with several columns counts once.
    """

    def __init__(self, kernel: Kernel, points: Array) -> None:
        self.kernel, self.points, self.size = kernel, points, len(points)
        limits.require_integer("The number of points", self.size, 1, limits.POINTS)
        self._entries = Entries(kernel, self.size**2 / 2)
        self._rounded = 4 * self.size**2 > _SHARE_IN_FLOATS * _room()
        self.error, self.products = self._entries.error, 0
        self._tiles: dict[tuple[int, int], tuple[Array, float]] = {}
        self._stored_rows = 0

    def __reduce__(self) -> tuple[type[TiledGram], tuple[Kernel, Array]]:
        return TiledGram, (self.kernel, self.points)

    def __matmul__(self, vectors: Array) -> Array:
        """Multiply by one vector, or by several in columns."""
        self.products += 1
        if self._on_card:
            return self._on_card.times(vectors, squared=False)
        return self._sum(np.ascontiguousarray(vectors), lambda tile, unit: (tile, unit))

    def row_squares(self) -> Array:
        """Give the sum of the squares in each row."""
        if self._on_card:
            return self._on_card.times(np.ones(self.size), squared=True)
        return self._sum(np.ones(self.size), lambda tile, unit: (tile**2, unit**2))

    @cached_property
    def _on_card(self) -> HeldGram | None:
        card = accelerator_for(self.size**2 / 2 * (entry_work(self.points) + _PRODUCTS_WORK))
        return card.hold(self._entries, self.points) if card else None

    def _sum(self, vectors: Array, change: Callable[[Array, float], tuple[Array, float]]) -> Array:
        is_new = self not in _holders
        if is_new:
            self._claim_room()

        def multiply(strip: slice) -> Array:
            part = np.zeros((strip.stop, *vectors.shape[1:]))
            for start in range(0, strip.start, _LENGTH):
                earlier = slice(start, min(start + _LENGTH, strip.start))
                tile, unit = change(*self._tile(earlier, strip))
                # Square pieces are small enough for BLAS to multiply without first copying them.
                squares = tile.reshape(-1, ROWS, tile.shape[1])
                own = vectors[earlier].reshape(len(squares), ROWS, -1)
                part[earlier] = (unit * (squares @ vectors[strip])).reshape(part[earlier].shape)
                part[strip] += unit * (squares.mT @ own).sum(axis=0).reshape(part[strip].shape)
            tile, unit = change(*self._tile(strip, strip))
            part[strip] += unit * (tile @ vectors[strip])
            return part

        label = "Kernel values" if is_new or self._stored_rows < self.size else None
        total = np.zeros(vectors.shape)
        for part in on_all_cores(multiply, strips(self.size)[::-1], label):
            total[: len(part)] += part
        return total

    def _tile(self, rows: slice, strip: slice) -> tuple[Array, float]:
        """Give a tile as floats, and the unit that they count."""
        found = self._tiles.get((rows.start, strip.start))
        if found is None:
            found = self._entries.block(self.points[rows], self.points[strip]), 1.0
            if strip.stop <= self._stored_rows:
                found = self._round(found[0]) if self._rounded else found
                self._tiles[rows.start, strip.start] = found
        return found[0].astype(float, copy=False), found[1]

    def _round(self, tile: Array) -> tuple[Array, float]:
        unit = float(max(tile.max(), -tile.min())) / _LEVELS or 1.0
        if tile.any():
            self.error = max(self.error, self._entries.error + unit / 2)
        tile /= unit
        return np.rint(tile, out=tile).astype(np.int32), unit

    def _claim_room(self) -> None:
        """Decide how many rows' tiles are kept, and empty other matrices if that helps."""
        bytes_in_entry, room = 4 if self._rounded else 8, _room()
        rows = int(np.sqrt(2 * room / bytes_in_entry)) - ROWS
        self._stored_rows = max(0, min(self.size, rows))
        if _held() + bytes_in_entry * self._stored_rows**2 / 2 > room:
            for other in list(_holders):
                other._tiles, other._stored_rows = {}, 0
            _holders.clear()
        _holders.add(self)


def _held() -> int:
    return sum(tile.nbytes for own in list(_holders) for tile, _ in list(own._tiles.values()))


def _room() -> float:
    """Give the bytes that all tiles together may take."""
    return min(
        limits.GRAM_TILE_BYTES, _SHARE_OF_FREE_MEMORY * (limits.available_memory() + _held())
    )
