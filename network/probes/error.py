"""The probe that every run has: its error, and how much of each degree it has learned."""

import numpy as np

from network.models.base import Model
from network.probes.base import Meter, Probe, Readings
from network.simulation import Simulation
from network.steps.choice import outputs_at
from spectral import Dataset, InputError, Problem
from spectral.arrays import Array
from spectral.domains.data.scoring.scores import HELD_OUT, measure

_MOST_DEGREES = 12
_SMALLEST_SHARE = 1e-6
"""A degree with less than this share of the target's energy is not measured."""
_MOST_WATCHED = 256


def measured_degrees(problem: Problem) -> list[int]:
    """List the target's main degrees, if their parts are known as functions."""
    target = problem.domain.harmonic_target
    if target is None:
        return []
    energies = target.energies
    largest = sorted(energies, key=lambda degree: -energies[degree])[:_MOST_DEGREES]
    least = _SMALLEST_SHARE * target.energy
    degrees = [degree for degree in sorted(largest) if energies[degree] > least]
    # Asking at one point shows which of these parts the target can evaluate.
    return list(target.components(np.eye(1, problem.dim), degrees))


def unit_parts(problem: Problem, points: Array) -> tuple[Array, Array]:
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
    parts, norms = unit_parts(problem, points)
    return np.asarray(np.linalg.pinv(parts) / norms[:, None])


def watched_rows(size: int) -> Array:
    """Choose, among this many test points, the evenly spaced ones whose outputs are recorded."""
    return np.linspace(0, size - 1, min(size, _MOST_WATCHED)).round().astype(int)


class ErrorProbe(Probe):
    """Records `squared_error`, and the share of each of `measured_degrees` that is `learned`.

    Each run has its own test points, or the whole data set. The `outputs` at `watched_rows` of
    them are kept too, so that a run can later be held against any kernel. Data with a
    test set adds `held_out_squared_error`, and classes add `accuracy` and `held_out_accuracy`.
    """

    def attach(
        self, network: Model, problem: Problem, simulation: Simulation, rng: np.random.Generator
    ) -> Meter:
        points, labels = problem.domain.test_set(simulation.test_points, rng)
        regression, watched = share_regression(problem, points), watched_rows(len(points))
        first: Array | None = None

        def read() -> Readings:
            nonlocal first
            outputs = outputs_at(network, points)
            if outputs.shape != labels.shape:
                raise InputError(
                    f"The labels need {problem.domain.outputs} outputs at each point, and the "
                    f"model gives {outputs[0].size}."
                )
            if first is None:
                first = outputs
            readings = {
                "squared_error": np.sum((labels - outputs) ** 2) / len(labels),
                "learned": regression @ (outputs - first),
                "outputs": outputs[watched],
            }
            if data := problem.domain.scored_data:
                readings |= _scores(network, data, outputs)
            return readings

        return read


def _scores(network: Model, data: Dataset, outputs: Array) -> Readings:
    held_out = outputs[:0] if data.test is None else outputs_at(network, data.test.points)
    found = measure(data, outputs.reshape(-1, data.outputs), held_out.reshape(-1, data.outputs))
    return {record_name(name): value for name, value in found.items()}


def record_name(score: str) -> str:
    """Give the name that one of a prediction's `scores` is recorded under."""
    return "held_out_squared_error" if score == HELD_OUT else score
