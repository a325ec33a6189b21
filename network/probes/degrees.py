"""The error, split by harmonic degree."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from network.models.base import Model
from network.probes.base import Meter, Probe, Readings
from network.probes.error import measured_degrees, unit_parts
from network.simulation import Simulation
from network.steps.choice import outputs_at
from spectral import Problem, limits
from spectral.arrays import Array
from spectral.numerics.spaces import Space

_HIGHEST_DEGREE, _HIGHEST_USUAL_DEGREE = 30, 6
_FEWEST_POINTS, _MOST_USUAL_POINTS = 16, 2000
_WORKING_MATRICES = 6
"""Beside one matrix for each degree from 1, this many exist while they are built."""


@dataclass(frozen=True)
class DegreeProbe(Probe):
    """Records `degree_energy`: the error's mean square in each degree from 0 to `max_degree`.

    What lies along the target's own parts is found by regression. For the rest r, degree k holds
    N_k·E[r(x) r(x') P_k(⟨x, x'⟩)], estimated over pairs of distinct test points. An estimate can
    therefore fall a little below 0.

    Args:
        max_degree: The last degree to measure, at most 30.
        points: How many points to read the error at. By default the simulation's `test_points`.

    >>> from network import train
    >>> problem, simulation = Problem("2*x1*x2", steps=1), Simulation(width=16, runs=1)
    >>> runs = train(problem, simulation, probes=[DegreeProbe(max_degree=3)])
    >>> abs(runs.records["degree_energy"][0, 0]).round(3).tolist()  # 4/35 is in degree 2.
    [0.0, 0.0, 0.114, 0.0]
    """

    max_degree: int = 4
    points: int | None = None

    def bytes(self, problem: Problem, simulation: Simulation) -> float:
        return 8 * (self.max_degree + _WORKING_MATRICES) * self._size(simulation) ** 2

    def attach(
        self, network: Model, problem: Problem, simulation: Simulation, rng: np.random.Generator
    ) -> Meter:
        target = problem.domain.require_degrees()
        top = limits.require_integer("max_degree", self.max_degree, 0, _HIGHEST_DEGREE)
        points, _ = target.draw(self._size(simulation), rng)
        values = target(points)
        parts, _ = unit_parts(problem, points)
        regression = np.linalg.pinv(parts)
        part_has_degree = np.equal.outer(np.arange(top + 1), measured_degrees(problem))
        overlaps = _pair_overlaps(target.space, points, top)
        pairs = len(points) * (len(points) - 1)
        weights = np.array(target.space.multiplicities(top, problem.dim), dtype=float) / pairs

        def read() -> Readings:
            errors = values - outputs_at(network, points)
            amplitudes = regression @ errors
            rest = errors - parts @ amplitudes
            along_parts = part_has_degree @ amplitudes**2
            return {"degree_energy": along_parts + weights * (overlaps @ rest @ rest)}

        return read

    def _size(self, simulation: Simulation) -> int:
        if self.points is None:
            return simulation.test_points
        return limits.require_integer("points", self.points, _FEWEST_POINTS, limits.POINTS)


def usual_degrees(problem: Problem) -> list[int]:
    """List the degrees that are followed unless others are asked for: the target's low ones."""
    energies = problem.domain.require_degrees().energies
    return [degree for degree in energies if degree <= _HIGHEST_USUAL_DEGREE] or [0]


def with_degree_probe(
    probes: Sequence[Probe], problem: Problem, simulation: Simulation
) -> list[Probe]:
    """Add a probe for the usual degrees, if the domain has degrees and there is none yet."""
    if problem.domain.harmonic_target is None or any(isinstance(p, DegreeProbe) for p in probes):
        return list(probes)
    top = max(DegreeProbe.max_degree, *usual_degrees(problem))
    return [*probes, DegreeProbe(top, min(simulation.test_points, _MOST_USUAL_POINTS))]


def _pair_overlaps(space: Space, points: Array, max_degree: int) -> Array:
    """Give P_k(⟨x, x'⟩) for each degree k and pair of points, with 0 where x is x'."""
    size, dim = points.shape
    overlaps = np.array(list(space.polynomials(points @ points.T, max_degree, dim)))
    overlaps[:, np.arange(size), np.arange(size)] = 0
    return overlaps
