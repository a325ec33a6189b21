"""A problem in its kernel's eigenbasis, which is all that predictions need."""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np

from spectral.data import Dataset
from spectral.errors import InputError
from spectral.gram import gram_matrix, gram_spectrum
from spectral.kernels import Kernel
from spectral.spectra import Spectrum, spectrum
from spectral.sphere import Array
from spectral.targets import Target

_HIGHEST_DEGREE = 4096
_BIN_RATIO = 1.15


@dataclass(frozen=True)
class Modes:
    """Eigenspaces, each with its eigenvalue, trace β·N and initial error energy.

    The first len(counts) are single degrees (or a data set's eigenvectors), of those
    multiplicities. The rest pool high degrees of like eigenvalue, which only collect noise.
    """

    eigenvalues: Array
    traces: Array
    energies: Array
    counts: list[int]


def modes_of(
    target: Target | Dataset, kernel: Kernel, *, horizon: float, start: Kernel | None = None
) -> Modes:
    """Resolve every mode that can move within a total step size of `horizon`.

    `start` is the covariance of a random initial output, which adds to the energies.
    """
    if isinstance(target, Dataset):
        return _data_modes(target, kernel, start)
    single = max(16, *target.energies, 0)
    found = _reach(kernel, target.dim, single, horizon)
    eigenvalues, traces = np.nan_to_num(found.eigenvalues), np.nan_to_num(found.traces)
    energies, unresolved = np.zeros_like(traces), 0.0
    if start is not None:
        energies += np.nan_to_num(
            spectrum(start, dim=target.dim, max_degree=found.max_degree).traces
        )
        unresolved = max(0.0, start.trace - energies.sum())
    for degree, energy in target.energies.items():
        energies[degree] += float(energy)

    # Pools keep Σβ·N and Σβ²·N, so the noise is right both early and in the steady state.
    stillest = max(1e-4 / horizon, 1e-300)
    levels = np.log(np.maximum(eigenvalues[single + 1 :], stillest)) // math.log(_BIN_RATIO)
    pools = np.unique(levels, return_inverse=True)[1]
    trace, square, energy = (
        np.bincount(pools, values[single + 1 :])
        for values in (traces, traces * eigenvalues, energies)
    )
    pooled = np.divide(square, trace, out=np.zeros(len(trace)), where=trace > 0)
    beyond = eigenvalues[-2:].max() / (target.dim + 1)
    return Modes(
        np.concatenate([eigenvalues[: single + 1], pooled, [beyond, 0]]),
        np.concatenate([traces[: single + 1], trace, [max(0, kernel.trace - traces.sum()), 0]]),
        np.concatenate([energies[: single + 1], energy, [unresolved, target.residual_energy]]),
        found.multiplicities[: single + 1],
    )


def _reach(kernel: Kernel, dim: int, degree: int, horizon: float) -> Spectrum:
    """Raise the degree until the degrees beyond it can no longer change the curve."""
    while True:
        found = spectrum(kernel, dim=dim, max_degree=degree)
        _require_definite(kernel, found.indefinite)
        beyond = 1 - np.nansum(found.traces) / kernel.trace
        moved = min(1.0, np.nan_to_num(found.eigenvalues[-2:]).max() * horizon)
        if beyond * moved < 1e-6 or degree >= _HIGHEST_DEGREE:
            return found
        degree = min(3 * degree, _HIGHEST_DEGREE)


def _require_definite(kernel: Kernel, indefinite: bool) -> None:
    if indefinite:
        raise InputError(f"{kernel} is indefinite, so gradient descent on it diverges.")


def _data_modes(data: Dataset, kernel: Kernel, start: Kernel | None) -> Modes:
    size = len(data.points)
    found = gram_spectrum(kernel, data, count=size, vectors=True)
    assert found.vectors is not None and found.label_energies is not None
    _require_definite(kernel, bool(found.eigenvalues.min() < 0))
    energies = found.label_energies
    if start is not None:
        covariance = gram_matrix(start, data.points) @ found.vectors
        energies = energies + np.einsum("ij,ij->j", found.vectors, covariance) / size
    return Modes(found.eigenvalues, found.eigenvalues, energies, [1] * size)
