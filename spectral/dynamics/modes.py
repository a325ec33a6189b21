"""A problem in its kernel's eigenbasis, which is all that predictions need."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from spectral.arrays import Array
from spectral.errors import InputError
from spectral.kernels.base import Kernel

_NODES_PER_POOL = 4
"""This many modes stand in for a pool, which is an octave of eigenvalues or a part of one."""
_POOL_TOLERANCE = 3e-7
"""The error allowed in one pool, as a share of all that is left unlearned at any time."""
_BANDS_PER_RADIAN = 4
_NEGLIGIBLE = 1e-40
_BARELY_MOVED = 0.25
"""Modes with eigenvalue·horizon below this respond almost linearly, and so share one pool."""


@dataclass(frozen=True)
class Modes:
    """Groups of eigenfunctions, each with its eigenvalue β, trace β·N and starting energy.

    The first len(counts) are true eigenspaces, of those multiplicities N: the degrees in order on
    the sphere, or a data set's eigenvectors. Any others stand in for many degrees at once.
    """

    eigenvalues: Array
    traces: Array
    energies: Array
    counts: Sequence[int] = ()
    doubtful_energy: float = 0.0
    """The energy in modes whose eigenvalue could not be told from 0, and is given as 0."""
    fades_out: bool = False
    """Whether the eigenvalues sink into rounding gradually, so that those given as 0 are not."""


def joined(first: Modes, *others: Modes) -> Modes:
    """Put further modes, which are not true eigenspaces, after the first ones."""
    parts = (first, *others)
    return Modes(
        np.concatenate([part.eigenvalues for part in parts]),
        np.concatenate([part.traces for part in parts]),
        np.concatenate([part.energies for part in parts]),
        first.counts,
        first.doubtful_energy,
        first.fades_out,
    )


def pooled(modes: Modes, kept: Sequence[int], horizon: float, momentum: float = 0.0) -> Modes:
    """Put the modes at the `kept` indices first, and replace the others by a few stand-ins.

    Up to a sum of step sizes of `horizon`, the error is a smooth function of each eigenvalue, and
    is linear in its energy and in its trace. So a Gauss rule can replace either of those sums.
    """
    # An estimate or a correction can be negative, and a Gauss rule needs positive weights.
    negative = np.setdiff1d(np.flatnonzero((modes.energies < 0) | (modes.traces < 0)), kept)
    alone = np.concatenate([kept, negative]).astype(int)
    noise_nodes, noise_weights = _Pools(modes.eigenvalues, modes.traces, horizon, momentum).rule(
        alone
    )
    energy_nodes, energy_weights = _Pools(
        modes.eigenvalues, modes.energies, horizon, momentum
    ).rule(alone)
    return joined(
        Modes(modes.eigenvalues[alone], modes.traces[alone], modes.energies[alone]),
        Modes(noise_nodes, noise_weights, np.zeros_like(noise_nodes)),
        Modes(energy_nodes, np.zeros_like(energy_nodes), energy_weights),
    )


class _Pools:
    """Weights on eigenvalues, to be replaced by a few nodes that decay just as they do.

    An octave is usually narrow enough for one rule. Where the weights fall steeply, as a narrow
    bump's do, what is left late in a run comes from one edge of an octave, which is then halved.
    """

    def __init__(self, eigenvalues: Array, weights: Array, horizon: float, momentum: float) -> None:
        self.momentum = momentum
        self.eigenvalues, self.weights, self.horizon = eigenvalues, weights, horizon
        self.fastest = float(eigenvalues.max())
        doublings = math.ceil(math.log2(max(horizon * self.fastest, 1)))
        self.times = horizon * 2.0 ** -np.arange(doublings + 1)
        sizes = np.abs(weights[weights != 0])
        left = self._left(eigenvalues[weights != 0], sizes)
        self.allowed = _POOL_TOLERANCE * left + _NEGLIGIBLE * sizes.sum()

    def rule(self, left_out: Array) -> tuple[Array, Array]:
        """Give nodes and weights that stand in for every mode but those at these indices."""
        chosen = np.setdiff1d(np.flatnonzero(self.weights > 0), left_out)
        floored = np.maximum(self.eigenvalues[chosen], _BARELY_MOVED / self.horizon)
        octaves = np.floor(np.log2(floored))
        rules = [(np.empty(0), np.empty(0))]
        # Both labels rise with the eigenvalue, so their sum changes wherever either does.
        labels = octaves + self._bands(self.eigenvalues[chosen])
        for label in np.unique(labels):
            rules.extend(self._rules(chosen[labels == label]))
        nodes, masses = zip(*rules, strict=True)
        return np.concatenate(nodes), np.concatenate(masses)

    def _bands(self, points: Array) -> Array:
        """Tell apart modes that momentum could swing out of phase before their swings die down.

        At the largest stable step, a mode turns through about this angle in each step.
        """
        if not self.momentum:
            return np.zeros_like(points)
        angles = 2 * np.arcsin(np.sqrt(points / self.fastest))
        return np.asarray(np.floor(_BANDS_PER_RADIAN * angles / (1 - self.momentum)))

    def _rules(self, pool: Array) -> Iterator[tuple[Array, Array]]:
        points, weights = self.eigenvalues[pool], self.weights[pool]
        rule = _gauss_rule(points, weights)
        lower = points < (points.min() + points.max()) / 2
        error = np.abs(self._left(*rule) - self._left(points, weights))
        if lower.any() and np.any(error > self.allowed):
            yield from self._rules(pool[lower])
            yield from self._rules(pool[~lower])
        else:
            yield rule

    def _left(self, points: Array, weights: Array) -> Array:
        """Give the weight that is left at each time, under a small step and under the largest.

        A step at the limit of stability overshoots, so the fastest modes are the last to go.
        """
        under_small = np.exp(-2 * np.outer(self.times, points)) @ weights
        under_largest = np.exp(-2 * np.outer(self.times, self.fastest - points)) @ weights
        return np.concatenate([under_small, under_small + under_largest])


def _gauss_rule(points: Array, weights: Array) -> tuple[Array, Array]:
    """Give the Gauss rule of a discrete measure, from its Jacobi matrix."""
    if len(points) <= _NODES_PER_POOL:
        return points, weights
    centre, radius = (points.max() + points.min()) / 2, np.ptp(points) / 2 or 1.0
    scaled, mass = (points - centre) / radius, weights.sum()
    powers = np.vander(scaled, _NODES_PER_POOL, increasing=True)
    basis = np.linalg.qr(np.sqrt(weights / mass)[:, None] * powers)[0]
    nodes, vectors = np.linalg.eigh((basis.T * scaled) @ basis)
    return np.clip(centre + radius * nodes, points.min(), points.max()), mass * vectors[0] ** 2


def require_definite(kernel: Kernel, indefinite: bool) -> None:
    """Refuse a kernel that has a negative eigenvalue."""
    if indefinite:
        raise InputError(f"{kernel} is indefinite, so gradient descent on it diverges.")
