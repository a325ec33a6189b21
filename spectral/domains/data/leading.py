"""The leading eigenpairs of a large Gram matrix, and an estimate of all its other eigenvalues.

Both come from one Krylov space of random vectors z. Since E⟨u, z⟩² = 1 for a unit vector u, the
mean of ⟨Ritz vector, z⟩² counts the eigenvectors that a Ritz pair stands for.
"""

import math
from functools import cached_property

import numpy as np

from spectral.arrays import Array
from spectral.dynamics.modes import Modes
from spectral.eigen.matrices.krylov import Eigenbasis, Krylov
from spectral.eigen.matrices.tiles import TiledGram

ROUGH, FINE = 3e-3, 1e-4
"""An eigenpair's residual over its eigenvalue: for SGD's noise, and for Theorem 3."""
_PROBES = 14
_LARGEST_RESIDUAL = 1e-9
_TRACE_TOLERANCE = 5e-4
_MARGIN = 1.4
"""The bound is flat near its best r, so this many times more eigenvalues are looked at."""
_SAYS_NOTHING = 0.95
"""No eigenvalues are sought for the sake of a bound above this share of the starting error."""


class Leading:
    """The spectrum of Gram/n, as far as products with random vectors have shown it."""

    def __init__(self, gram: TiledGram) -> None:
        self.gram = gram

    @cached_property
    def krylov(self) -> Krylov:
        """The Krylov space of the random vectors. Their seed is fixed, so results repeat."""
        signs = np.random.default_rng(0).choice([-1.0, 1.0], (self.gram.size, _PROBES))
        return Krylov(self.gram, signs)

    def halved(self) -> Leading:
        """Give what half as many products would have shown, or the same if it is exact."""
        half = Leading(self.gram)
        half.krylov = self.krylov if self.krylov.is_complete else self.krylov.halved()
        return half

    def largest(self) -> float:
        """Give the largest eigenvalue, for which one vector is enough."""
        # A kernel with positive values has its first eigenvector near the constant one.
        start = 1 + np.random.default_rng(0).standard_normal((self.gram.size, 1))
        krylov = Krylov(self.gram, start)
        while krylov.residuals[0] > _LARGEST_RESIDUAL * abs(krylov.gauss.values[0]):
            krylov.grow()
        return float(krylov.gauss.values[0])

    def pairs(self, count: int) -> tuple[Array, Array]:
        """Give up to so many first Ritz values, and their vectors."""
        found = self.krylov.gauss
        return found.values[:count], found.combine(np.eye(len(found.values))[:, :count])

    def resolved(self, tolerance: float) -> int:
        """Count the first Ritz pairs that are eigenpairs, with no eigenvalue missed among them."""
        return min(self._converged(tolerance), self._first_crowd(tolerance))

    def can_resolve_more(self, tolerance: float) -> bool:
        """Say whether a larger space would raise that count."""
        crowd_is_real = self._first_crowd(tolerance) + _PROBES <= self._converged(tolerance)
        return not self.krylov.is_complete and not crowd_is_real

    def _converged(self, tolerance: float) -> int:
        values = self.krylov.gauss.values
        is_open = (self.krylov.residuals > tolerance * values) | (values <= 0)
        return int(np.append(is_open, True).argmax())

    def _first_crowd(self, tolerance: float) -> int:
        """Find the first eigenvalue with as many copies as there are probes. It may have more."""
        values = self.krylov.gauss.values
        first, last = values[: 1 - _PROBES], values[_PROBES - 1 :]
        crowded = np.flatnonzero(first - last <= 10 * tolerance * first)
        return int(crowded[0]) if len(crowded) else len(values)

    def counts(self, basis: Eigenbasis, *, shifted_at: float | None = None) -> Array:
        """Estimate how many eigenvectors each Ritz pair stands for.

        Those that have converged are one each. The others are scaled to give the trace, which is
        known. With `shifted_at`, the counts are moved by two standard errors of the noise that
        they gather until the step sizes add up to that.
        """
        exact = self.resolved(ROUGH)
        values, by_probe = basis.values[exact:], basis.parts[exact:] ** 2
        rest = max(0.0, self.gram.kernel.trace - basis.values[:exact].sum())
        traces = values @ by_probe
        if not traces.all():
            return np.append(np.ones(exact), by_probe.mean(axis=1))
        by_probe, weights = by_probe * (rest / traces), traces / traces.sum()
        if shifted_at is not None:
            gathered = (-np.expm1(-shifted_at * values) * values) @ by_probe
            offsets = gathered - gathered.mean()
            if spread := np.linalg.norm(offsets):
                weights = weights + 2 * offsets / spread / math.sqrt(_PROBES * (_PROBES - 1))
        return np.append(np.ones(exact), np.maximum(by_probe @ weights, 0))

    def head_counts(self, basis: Eigenbasis) -> Array:
        """Give the same counts, but scaled to add up to the number of points."""
        exact, counts = self.resolved(ROUGH), np.mean(basis.parts**2, axis=1)
        counts[:exact] = 1
        if estimated := counts[exact:].sum():
            counts[exact:] *= (self.gram.size - exact) / estimated
        return np.asarray(counts)

    def stand_ins(self, shifted_at: float | None) -> tuple[Array, Array]:
        """Give the Ritz vectors and their `counts`, scaled to give h(1) at every single point."""
        found, exact = self.krylov.gauss, self.resolved(ROUGH)
        vectors, counts = found.vectors.copy(), self.counts(found, shifted_at=shifted_at)
        traces = counts * found.values
        wanted = self.gram.kernel.trace / self.gram.size - vectors[:, :exact] ** 2 @ traces[:exact]
        estimated = vectors[:, exact:] ** 2 @ traces[exact:]
        if wanted.min() > 0 and estimated.min() > 0:
            vectors[:, exact:] *= np.sqrt(wanted / estimated)[:, None]
        lengths = np.linalg.norm(vectors, axis=0)
        return vectors / lengths, counts * lengths**2

    def covers(self, horizon: float) -> bool:
        """Say whether the noise that SGD gathers up to this sum of step sizes is resolved."""
        times = horizon * 0.5 ** np.arange(24)

        def gathered(basis: Eigenbasis) -> Array:
            shares = -np.expm1(-2 * np.outer(times, basis.values))
            return np.asarray(shares @ (basis.values * basis.energies) / _PROBES)

        allowed = _TRACE_TOLERANCE * self.gram.kernel.trace
        return np.allclose(gathered(self.krylov.gauss), gathered(self.krylov.radau), 0, allowed)


def needs_more_for_theorem3(leading: Modes, stand_ins: Modes, horizon: float) -> bool:
    """Say whether an eigenvalue beyond the leading ones may give a lower bound than they do.

    The stand-ins are a Gauss rule for the labels' energy. The energy in those below one of them is
    less than the true energy below it, so they flatter the eigenvalues that are not yet known.
    """
    known = len(leading.counts)
    if not known:
        return True
    times = horizon * 0.7 ** np.arange(48)

    def bounds(modes: Modes) -> Array:
        below = np.cumsum(modes.energies[::-1])[::-1] - modes.energies
        residuals = np.sqrt(np.maximum(below, 0) / modes.energies.sum())
        return np.asarray(np.exp(-np.outer(times, modes.eigenvalues)) + residuals)

    found = bounds(leading)[:, :known]
    best = found.min(axis=1)
    if np.any((best < _SAYS_NOTHING) & (_MARGIN * (1 + found.argmin(axis=1)) > known)):
        return True
    beyond = stand_ins.eigenvalues < (1 - 1e-6) * leading.eigenvalues[known - 1]
    possible = bounds(stand_ins)[:, beyond].min(axis=1, initial=np.inf)
    return bool(np.any(possible < np.minimum(best - 1e-6, _SAYS_NOTHING)))
