"""The estimate of ridge regression on some of a data set's points, tested on the others."""

import math

import numpy as np

from spectral.arrays import Array
from spectral.data.duplicates import copies_of
from spectral.domains.data.basis import GramBasis
from spectral.dynamics.modes import Modes
from spectral.dynamics.regression import RidgeEstimate, held_out_estimate
from spectral.eigen.matrices.krylov import Eigenbasis
from spectral.errors import InputError

_LARGEST_WHOLE = 3000
"""Up to this many points every eigenvalue is used, and beyond it random probes count them."""
_TOLERANCE = 1e-3
_NOTABLE_COPIES = 0.05
"""Copies spoil the estimate once this share of the test points has one among the training rows."""


def obstacle_of_copies(points: Array, size: float) -> str | None:
    """Say so if repeated points spoil the estimate, which takes every row to tell something new."""
    if size >= len(points):
        return None  # That size is refused for its own sake.
    counts, rows = np.bincount(copies_of(points)), len(points)
    seen = counts @ (1 - max(0.0, 1 - size / rows) ** (counts - 1)) / rows
    if len(counts) == rows or (seen < _NOTABLE_COPIES and size < len(counts)):
        return None
    return (
        f"The {rows:,} rows hold only {len(counts):,} distinct points. The estimate takes each "
        f"row to be new, so there is none at a size of {size:g} or more. Remove the copies, or "
        "rely on the real regression of `ridge`."
    )


def ridge_estimate(basis: GramBasis, size: float, ridge: float, noise: float) -> RidgeEstimate:
    """Give the estimate for `size` of the points. Each output has this label noise."""
    if size >= basis.size:
        raise InputError(
            f"The data has {basis.size:,} points, so a size of {size:g} leaves none to test on."
        )
    noise *= math.sqrt(basis.data.outputs)
    if basis.size <= _LARGEST_WHOLE:
        basis.diagonalise()

    def estimate(labelled: Eigenbasis, probed: Eigenbasis | None = None) -> Array:
        modes = basis.modes_of(labelled)
        counts = np.ones(basis.size)
        if not basis.is_whole:
            probed = probed or basis.density.krylov.gauss
            counts = np.append(0 * modes.traces, basis.density.head_counts(probed))
            values = np.append(modes.eigenvalues, probed.values)
            modes = Modes(values, counts * values, np.append(modes.energies, 0 * probed.values))
        found = held_out_estimate(modes, counts, size, ridge, noise)
        return np.array([found.error, found.training_error, found.kappa])

    def agree(ours: Array, theirs: Array) -> bool:
        return np.allclose(ours, theirs, _TOLERANCE, 0)

    while True:
        found = basis.answer(estimate, agree)
        if basis.is_whole or agree(found, estimate(basis.labelled, basis.density.krylov.radau)):
            return RidgeEstimate(*found.tolist())
        if not basis.refine_density():
            raise InputError(
                f"At a size of {size:g}, the estimate depends on eigenvalues that are too small to "
                f"resolve on {basis.size:,} points. Use a smaller size or a larger ridge."
            )
