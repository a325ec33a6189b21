"""A problem in its kernel's eigenbasis, which is all that predictions need."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from spectral.arrays import Array
from spectral.errors import InputError
from spectral.kernels.base import Kernel

_NODES_PER_OCTAVE = 4
"""This many modes stand in for an octave of eigenvalues, to about 1e-7 of its energy."""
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


def joined(first: Modes, *others: Modes) -> Modes:
    """Put further modes, which are not true eigenspaces, after the first ones."""
    parts = (first, *others)
    return Modes(
        np.concatenate([part.eigenvalues for part in parts]),
        np.concatenate([part.traces for part in parts]),
        np.concatenate([part.energies for part in parts]),
        first.counts,
    )


def pooled(modes: Modes, kept: Sequence[int], horizon: float) -> Modes:
    """Put the modes at the `kept` indices first, and replace the others by a few stand-ins.

    Up to a sum of step sizes of `horizon`, the error is a smooth function of each eigenvalue, and
    is linear in its energy and in its trace. So a Gauss rule can replace either of those sums.
    """
    # An estimate or a correction can be negative, and a Gauss rule needs positive weights.
    negative = np.setdiff1d(np.flatnonzero((modes.energies < 0) | (modes.traces < 0)), kept)
    alone = np.concatenate([kept, negative]).astype(int)
    eigenvalues, traces, energies = (
        np.delete(values, alone) for values in (modes.eigenvalues, modes.traces, modes.energies)
    )
    noise_nodes, noise_weights = _rule_by_octave(eigenvalues, traces, horizon)
    energy_nodes, energy_weights = _rule_by_octave(eigenvalues, energies, horizon)
    return joined(
        Modes(modes.eigenvalues[alone], modes.traces[alone], modes.energies[alone]),
        Modes(noise_nodes, noise_weights, np.zeros_like(noise_nodes)),
        Modes(energy_nodes, np.zeros_like(energy_nodes), energy_weights),
    )


def _rule_by_octave(eigenvalues: Array, weights: Array, horizon: float) -> tuple[Array, Array]:
    """Give a few nodes and weights for each octave of eigenvalues."""
    eigenvalues, weights = eigenvalues[weights > 0], weights[weights > 0]
    octaves = np.floor(np.log2(np.maximum(eigenvalues, _BARELY_MOVED / horizon)))
    rules = [(np.empty(0), np.empty(0))]
    for octave in np.unique(octaves):
        rules.append(_gauss_rule(eigenvalues[octaves == octave], weights[octaves == octave]))
    nodes, masses = zip(*rules, strict=True)
    return np.concatenate(nodes), np.concatenate(masses)


def _gauss_rule(points: Array, weights: Array) -> tuple[Array, Array]:
    """Give the Gauss rule of a discrete measure, from its Jacobi matrix."""
    if len(points) <= _NODES_PER_OCTAVE:
        return points, weights
    scale, mass = points.max() or 1.0, weights.sum()
    powers = np.vander(points / scale, _NODES_PER_OCTAVE, increasing=True)
    basis = np.linalg.qr(np.sqrt(weights / mass)[:, None] * powers)[0]
    nodes, vectors = np.linalg.eigh((basis.T * (points / scale)) @ basis)
    return np.clip(scale * nodes, points.min(), points.max()), mass * vectors[0] ** 2


def require_definite(kernel: Kernel, indefinite: bool) -> None:
    """Refuse a kernel that has a negative eigenvalue."""
    if indefinite:
        raise InputError(f"{kernel} is indefinite, so gradient descent on it diverges.")
