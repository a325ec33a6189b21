"""Estimate the energies of a function of many coordinates of the cube, from pairs of points.

Degree k holds N_k·E[f(x) f(x') Q_k(⟨x, x'⟩)]. The error grows as √N_k, so only the low degrees
can be told apart, and they are also the only ones that training reaches.
"""

import math

import numpy as np

from spectral.arrays import Array
from spectral.numerics import cube
from spectral.numerics.spaces import CUBE
from spectral.runtime.cancellation import stop_if_cancelled
from spectral.runtime.progress import progress_bar
from spectral.targets.function_target import FunctionTarget
from spectral.targets.great_circles import HIGHEST_DEGREE, CircleEstimates, Samples

_GROUPS, _GROUP = 64, 1024
"""Each group of so many points gives one estimate of every degree."""
_LAST_DEGREE = 12
"""From here on there are so many products of coordinates that no estimate would stand out."""
_FITTING_ROUNDS, _MOST_FITTED = 24, _GROUP // 4
_ROUNDING = 1e-15


class CubeFunction(FunctionTarget):
    """Any function of points of the cube."""

    space = CUBE

    def _estimates(self, rng: np.random.Generator, circles: int | None) -> CircleEstimates:
        count = len(self.axes or range(self.dim))
        mean, slopes = self._simple_part(count, rng)
        multiplicities = np.array(cube.multiplicities(_LAST_DEGREE, dim=count), dtype=float)
        weights = multiplicities[:, None] * cube.krawtchouk_table(_LAST_DEGREE, dim=count)
        energies, onwards = np.zeros((2, _GROUPS, HIGHEST_DEGREE + 1))
        for group in progress_bar(range(_GROUPS), desc="Splitting the target", shown=True):
            stop_if_cancelled()
            signs, even, odd = self._halves(count, rng)
            agreements = signs.astype(np.float32) @ signs.astype(np.float32).T
            apart = ((count - agreements) / 2).astype(np.intp).ravel()
            for parity, half, simple in ((0, even, mean), (1, odd, signs @ slopes)):
                # Taking out the known part keeps it from adding noise to every other degree.
                rest, own = half - simple, slice(parity, _LAST_DEGREE + 1, 2)
                products = np.outer(rest, rest)
                np.fill_diagonal(products, 0)
                by_distance = np.bincount(apart, products.ravel(), count + 1)
                found = weights[own] @ by_distance / (_GROUP * (_GROUP - 1))
                onwards[group, own] = np.mean(rest**2) - (np.cumsum(found) - found)
                energies[group, own] = found
                known = (slopes @ slopes if parity else mean**2) + 2 * np.mean(simple * rest)
                energies[group, parity] += known
                onwards[group, parity] += known
        total = onwards[:, :2].sum(axis=1).mean()
        rounding = np.full(HIGHEST_DEGREE + 1, _ROUNDING * total)
        # The last two degrees are given no digit, so that the energy beyond is left unplaced.
        unknown = np.where(np.arange(HIGHEST_DEGREE + 1) < _LAST_DEGREE - 1, rounding, total)
        return CircleEstimates(Samples(energies, unknown), Samples(onwards, rounding))

    def _halves(self, count: int, rng: np.random.Generator) -> tuple[Array, Array, Array]:
        """Draw a group of points as signs, with the function's even and odd parts there."""
        signs = np.sign(cube.sample_cube(_GROUP, dim=count, rng=rng))
        here, opposite = (self._checked(side * signs / math.sqrt(self.dim)) for side in (1, -1))
        return signs, (here + opposite) / 2, (here - opposite) / 2

    def _simple_part(self, count: int, rng: np.random.Generator) -> tuple[float, Array]:
        """Fit the mean and, unless they are too many, the slopes. A poor fit causes no bias."""
        means, slopes = [], np.zeros(count)
        for done in range(_FITTING_ROUNDS if count <= _MOST_FITTED else 1):
            signs, even, odd = self._halves(count, rng)
            means.append(even.mean())
            if count <= _MOST_FITTED:
                share = 1 / max(1, done - _FITTING_ROUNDS // 3)
                slopes += share * (odd - signs @ slopes) @ signs / _GROUP
        return float(np.mean(means)), slopes
