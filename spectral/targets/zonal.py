"""Targets that are sums of functions of ⟨v_i, x⟩, handled by the addition theorem."""

import math
from collections.abc import Iterable
from itertools import islice

import numpy as np

from spectral import limits
from spectral.arrays import Array
from spectral.numerics.quadrature_rules import float_gauss_legendre
from spectral.numerics.sphere import gegenbauer_sequence, gegenbauer_sum, multiplicities
from spectral.runtime.progress import progress_bar
from spectral.targets.base import PointFunction, Target, require_energy

_PANEL_NODES = 64


def zonal_coefficients(
    profile: PointFunction,
    *,
    dim: int,
    max_degree: int,
    kinks: Iterable[float] = (),
    refinement: float = 1.0,
) -> Array:
    """Return c_k with profile(t) ≈ Σ c_k P_k(t), accurate relative to the profile's norm.

    The rule is Gauss's in the angle, on panels that end at the kinks. `refinement` multiplies
    their number. The list stops early where multiplicities leave float64.
    """
    counts = [float(n) for n in multiplicities(max_degree, dim=dim) if n < 1e300]
    panels = math.ceil(refinement * (3 * max_degree + 24 * math.isqrt(dim) + 128) / _PANEL_NODES)
    edges = np.union1d(np.linspace(0, np.pi, panels + 1), np.arccos(list(kinks)))
    nodes, weights = float_gauss_legendre(_PANEL_NODES)
    angles = (edges[:-1, None] + np.outer(np.diff(edges), nodes)).ravel()
    weights = np.outer(np.diff(edges), weights).ravel() * np.sin(angles) ** (dim - 2)
    cosines = np.cos(angles)
    weighted = profile(cosines) * weights / weights.sum()
    rows = gegenbauer_sequence(cosines, dim=dim)
    pairs = zip(progress_bar(counts, desc="Splitting the target", shown=True), rows, strict=False)
    return np.array([count * (row @ weighted) for count, row in pairs])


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
        return zonal_components(points, degrees, self.directions, self.coefficients)


def zonal_components(
    points: Array, degrees: Iterable[int], directions: Array, coefficients: Array
) -> dict[int, Array]:
    """Evaluate Σ_i coefficients[i, k]·P_k(⟨directions[i], x⟩) for each of these degrees k."""
    wanted = set(degrees)
    rows = gegenbauer_sequence(points @ directions.T, dim=directions.shape[1])
    indexed = enumerate(islice(rows, max(wanted, default=0) + 1))
    return {k: row @ coefficients[:, k] for k, row in indexed if k in wanted}
