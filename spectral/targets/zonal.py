"""Targets that are sums of functions of ⟨v_i, x⟩, handled by the addition theorem."""

import math
from collections.abc import Iterable, Iterator
from itertools import islice

import numpy as np

from spectral import limits
from spectral.arrays import Array
from spectral.numerics.quadrature_rules import float_gauss_legendre
from spectral.numerics.sphere import gegenbauer_sequence, gegenbauer_sum, multiplicities
from spectral.runtime.cancellation import stop_if_cancelled
from spectral.runtime.progress import progress_bar
from spectral.targets.base import PointFunction, Target, require_energy

_PANEL_NODES = 64
_GRADED_WIDTHS = 50.0 ** -np.arange(5)
"""The distances of further edges from a kink, in panels."""
LARGEST_MULTIPLICITY = 1e300
"""A degree with more harmonics than this cannot be worked with in float64."""
_CANCELLED = 1e-13
"""What is left below this share when directions cancel is rounding, and no degree of the target."""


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
    counts = [float(n) for n in multiplicities(max_degree, dim=dim) if n < LARGEST_MULTIPLICITY]
    # The nodes must resolve the oscillation of P_k, and the weight's peak of width 1/√dim.
    needed = 3 * max_degree + 24 * math.isqrt(dim) + 2 * _PANEL_NODES
    panels = math.ceil(refinement * needed / _PANEL_NODES)
    edges = _panel_edges(panels, np.arccos(list(kinks)))
    nodes, weights = float_gauss_legendre(_PANEL_NODES)
    angles = (edges[:-1, None] + np.outer(np.diff(edges), nodes)).ravel()
    weights = np.outer(np.diff(edges), weights).ravel() * np.sin(angles) ** (dim - 2)
    cosines = np.cos(angles)
    weighted = profile(cosines) * weights / weights.sum()
    rows = gegenbauer_sequence(cosines, dim=dim)
    coefficients = []
    for count in progress_bar(counts, desc="Splitting the target", shown=True):
        stop_if_cancelled()
        coefficients.append(count * (next(rows) @ weighted))
    return np.array(coefficients)


def _panel_edges(panels: int, kinks: Array) -> Array:
    """Cut [0, π] evenly, and ever more finely towards each kink, which may be a cusp."""
    distances = np.pi / panels * _GRADED_WIDTHS
    graded = np.add.outer(kinks, np.concatenate([-distances, [0], distances]))
    return np.union1d(np.linspace(0, np.pi, panels + 1), graded.clip(0, np.pi))


def overlaps_by_degree(directions: Array) -> Iterator[Array]:
    """Yield the matrices P_k(⟨directions[i], directions[j]⟩) for k = 0, 1, ..."""
    cosines = np.clip(directions @ directions.T, -1, 1)
    np.fill_diagonal(cosines, 1)
    return gegenbauer_sequence(cosines, dim=directions.shape[1])


class ZonalTarget(Target):
    """Σ_i Σ_k coefficients[i, k]·P_k(⟨directions[i], x⟩), for unit directions."""

    _resolved_share = 0.0
    """Where the coefficients were computed, a degree below this share of the energy is rounding."""

    def __init__(self, directions: Array, coefficients: Array, name: str) -> None:
        self.directions, self.coefficients, self.name = directions, coefficients, name
        self.dim = directions.shape[1]
        limits.require_memory("The target's split", 40 * len(directions) ** 2)
        counts = multiplicities(coefficients.shape[1] - 1, dim=self.dim)
        overlaps = overlaps_by_degree(directions)
        energies = {}
        for degree, (column, overlap) in enumerate(zip(coefficients.T, overlaps, strict=False)):
            stop_if_cancelled()
            amplitudes = column * math.exp(-math.log(counts[degree]) / 2)
            energy = float(amplitudes @ overlap @ amplitudes)
            if energy > _CANCELLED * (amplitudes @ amplitudes):
                energies[degree] = energy
        floor = self._resolved_share * sum(energies.values())
        self.energies = {degree: energy for degree, energy in energies.items() if energy > floor}
        require_energy(self.energy)

    @property
    def degree(self) -> int:
        """The highest degree with a coefficient, even if its energy is too small to be listed."""
        return int(np.flatnonzero(self.coefficients.any(axis=0))[-1])

    @property
    def faint_degrees(self) -> list[int]:
        present = np.flatnonzero(self.coefficients.any(axis=0))
        faint = present[present > max(self.energies)].tolist()
        top_by_parity = {degree % 2: degree for degree in faint}
        return sorted(top_by_parity.values(), reverse=True)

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
