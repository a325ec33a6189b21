"""Measurements of the error that are taken at each checkpoint."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from itertools import islice

import numpy as np

from network.models.fully_connected import Network
from network.simulation import Simulation
from network.steps import fused
from spectral import Problem, limits
from spectral.arrays import Array
from spectral.numerics.sphere import gegenbauer_sequence, multiplicities

Meter = Callable[[], dict[str, Array]]
_MOST_DEGREES = 12
_MOST_WATCHED = 256


class Probe(ABC):
    """Says what to record."""

    @abstractmethod
    def attach(
        self, network: Network, problem: Problem, simulation: Simulation, rng: np.random.Generator
    ) -> Meter:
        """Take note of one run at step 0, and give a function that reads it from then on."""

    def bytes(self, problem: Problem, simulation: Simulation) -> float:
        """Give the memory that one run's meter needs."""
        return 0


def measured_degrees(problem: Problem) -> list[int]:
    """List the target's main degrees, if their parts are known as functions."""
    target = problem.domain.harmonic_target
    if target is None:
        return []
    energies = target.energies
    largest = sorted(energies, key=lambda degree: -energies[degree])[:_MOST_DEGREES]
    degrees = [degree for degree in sorted(largest) if energies[degree] > 1e-6 * target.energy]
    return list(target.components(np.eye(1, problem.dim), degrees))


def outputs_at(network: Network, points: Array) -> Array:
    """Evaluate one run at points in rows."""
    if not network.weights.is_cuda and fused.suits(network.architecture, len(points)):
        return fused.evaluate(network, points)
    return network(points).double().cpu().numpy()


def _unit_parts(problem: Problem, points: Array) -> tuple[Array, Array]:
    """Give the target's main parts, scaled to norm 1, in columns, and their norms."""
    degrees = measured_degrees(problem)
    if not degrees:
        return np.zeros((len(points), 0)), np.zeros(0)
    target = problem.domain.require_degrees()
    norms = np.sqrt([float(target.energies[degree]) for degree in degrees])
    return np.column_stack(list(target.components(points, degrees).values())) / norms, norms


def share_regression(problem: Problem, points: Array) -> Array:
    """Give the matrix that turns a change in the output into each degree's learned share.

    At infinite width the mean change in the output lies in the span of the target's parts, so
    regressing on them has no bias.

    Args:
        problem: Its `measured_degrees` are the rows.
        points: Where the output is read. They are the columns.

    Returns:
        An array of shape (degrees, points).
    """
    parts, norms = _unit_parts(problem, points)
    return np.asarray(np.linalg.pinv(parts) / norms[:, None])


def watched_rows(size: int) -> Array:
    """Choose, among this many test points, the evenly spaced ones whose outputs are recorded."""
    return np.linspace(0, size - 1, min(size, _MOST_WATCHED)).round().astype(int)


class ErrorProbe(Probe):
    """Records `squared_error`, and the share of each of `measured_degrees` that is `learned`.

    Each run has its own test points, or the whole data set. The `outputs` at `watched_rows` of
    them are kept too, so that a run can later be held against any kernel.
    """

    def attach(
        self, network: Network, problem: Problem, simulation: Simulation, rng: np.random.Generator
    ) -> Meter:
        points, labels = problem.domain.test_set(simulation.test_points, rng)
        regression, watched = share_regression(problem, points), watched_rows(len(points))
        first: list[Array] = []

        def read() -> dict[str, Array]:
            outputs = outputs_at(network, points)
            if not first:
                first.append(outputs)
            return {
                "squared_error": np.mean((labels - outputs) ** 2),
                "learned": regression @ (outputs - first[0]),
                "outputs": outputs[watched],
            }

        return read


@dataclass(frozen=True)
class DegreeProbe(Probe):
    """Records `degree_energy`: the error's mean square in each degree up to `max_degree`.

    What lies along the target's own parts is found by regression. For the rest r, degree k holds
    N_k·E[r(x) r(x') P_k(⟨x, x'⟩)], estimated over pairs of distinct test points.
    """

    max_degree: int = 4

    def bytes(self, problem: Problem, simulation: Simulation) -> float:
        return 8 * (self.max_degree + 6) * simulation.test_points**2

    def attach(
        self, network: Network, problem: Problem, simulation: Simulation, rng: np.random.Generator
    ) -> Meter:
        target = problem.domain.require_degrees()
        top = limits.require_integer("max_degree", self.max_degree, 0, 30)
        points, _ = target.draw(simulation.test_points, rng)
        values, size = target(points), len(points)
        parts, _ = _unit_parts(problem, points)
        regression = np.linalg.pinv(parts)
        degrees = np.equal.outer(np.arange(top + 1), measured_degrees(problem))
        overlaps = np.array(
            list(islice(gegenbauer_sequence(points @ points.T, dim=problem.dim), top + 1))
        )
        overlaps[:, np.arange(size), np.arange(size)] = 0
        weights = np.array(multiplicities(top, dim=problem.dim), dtype=float) / (size * (size - 1))

        def read() -> dict[str, Array]:
            errors = values - outputs_at(network, points)
            amplitudes = regression @ errors
            rest = errors - parts @ amplitudes
            return {"degree_energy": degrees @ amplitudes**2 + weights * (overlaps @ rest @ rest)}

        return read
