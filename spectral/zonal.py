"""Targets that are sums of functions of ⟨v_i, x⟩, handled by the addition theorem."""

import math
from collections.abc import Iterable
from itertools import islice

import numpy as np

from spectral import limits
from spectral.methods.rules import float_gauss_legendre
from spectral.sphere import Array, gegenbauer_sequence, gegenbauer_sum, multiplicities
from spectral.targets import PointFunction, Target, require_energy


def zonal_coefficients(profile: PointFunction, *, dim: int, max_degree: int) -> Array:
    """Return c_k with profile(t) ≈ Σ c_k P_k(t), accurate relative to the profile's norm.

    The list stops early where multiplicities leave float64.
    """
    counts = [float(n) for n in multiplicities(max_degree, dim=dim) if n < 1e300]
    nodes, weights = float_gauss_legendre(2 * max_degree + 16 * math.isqrt(dim) + 128)
    cosines, weights = np.cos(np.pi * nodes), weights * np.sin(np.pi * nodes) ** (dim - 2)
    weighted = profile(cosines) * weights / weights.sum()
    rows = gegenbauer_sequence(cosines, dim=dim)
    return np.array([count * (row @ weighted) for count, row in zip(counts, rows, strict=False)])


class ZonalTarget(Target):
    """Σ_i Σ_k coefficients[i, k]·P_k(⟨directions[i], x⟩), for unit directions."""

    def __init__(self, directions: Array, coefficients: Array, name: str) -> None:
        self.directions, self.coefficients, self.name = directions, coefficients, name
        self.dim = directions.shape[1]
        limits.require_memory("The target's split", 40 * len(directions) ** 2)
        counts = multiplicities(coefficients.shape[1] - 1, dim=self.dim)
        overlaps = gegenbauer_sequence(np.clip(directions @ directions.T, -1, 1), dim=self.dim)
        self.energies = {}
        for degree, (column, overlap) in enumerate(zip(coefficients.T, overlaps, strict=False)):
            amplitudes = column * math.exp(-math.log(counts[degree]) / 2)
            energy = float(amplitudes @ overlap @ amplitudes)
            # What is left when directions cancel is rounding, not a degree of the target.
            if energy > 1e-13 * (amplitudes @ amplitudes):
                self.energies[degree] = energy
        floor = 1e-26 * sum(self.energies.values())
        self.energies = {k: energy for k, energy in self.energies.items() if energy > floor}
        require_energy(self.energy)

    def __call__(self, points: Array) -> Array:
        pairs = zip(self.coefficients, self.directions, strict=True)
        return np.asarray(sum(gegenbauer_sum(c, points @ v, dim=self.dim) for c, v in pairs))

    def components(self, points: Array, degrees: Iterable[int]) -> dict[int, Array]:
        wanted = set(degrees)
        rows = gegenbauer_sequence(points @ self.directions.T, dim=self.dim)
        indexed = enumerate(islice(rows, max(wanted, default=0) + 1))
        return {k: row @ self.coefficients[:, k] for k, row in indexed if k in wanted}


class TeacherTarget(ZonalTarget):
    """Σ_i signs[i]·sigmoid(⟨vectors[i], x⟩)."""

    is_polynomial = False

    def __init__(self, vectors: Array, signs: Array) -> None:
        self.vectors, self.signs = vectors, signs
        lengths = np.linalg.norm(vectors, axis=1)

        def expansion(length: float) -> Array:
            return zonal_coefficients(
                lambda t: _sigmoid(length * t), dim=vectors.shape[1], max_degree=25
            )

        coefficients = signs[:, None] * np.array([expansion(length) for length in lengths])
        coefficients[:, 2::2] = 0  # The sigmoid is 1/2 plus an odd function.
        super().__init__(vectors / lengths[:, None], coefficients, "teacher")

    def __call__(self, points: Array) -> Array:
        return np.asarray(_sigmoid(points @ self.vectors.T) @ self.signs)


def _sigmoid(x: Array) -> Array:
    return np.asarray((1 + np.tanh(x / 2)) / 2)
