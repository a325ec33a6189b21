"""Narrow networks that together behave like one wide network."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace

import numpy as np

from network.models.base import Model
from network.models.initialisation import draw_network
from network.probes.base import Meter, Probe, Readings
from network.probes.error import outputs_at
from network.problem_model import outline
from network.sampling import Stream, batch_size, streams
from network.simulation import Simulation
from spectral import Problem, limits
from spectral.arrays import Array


@dataclass(frozen=True)
class StandIn(Probe):
    """Makes `train` run a cheap network that behaves like one of a greater width M.

    It is the sum of K independent blocks of width m, over √K. To first order its kernel is as
    random as at width K·m, for a K-th of the weights. It learns the labels f_0 + s·(y - f_0),
    where f_0 is its own initial output, and its error is recorded over s. With s = √(K·m/M),
    each unit then moves as far as it would at width M on the labels y.

    Args:
        scale: The factor s.
        blocks: The number K. The simulation's width is m.
        first_run: How many stand-ins to skip, so that a later call can add new ones.
    """

    scale: float
    blocks: int = 1
    first_run: int = 0

    def run_numbers(self, count: int) -> range:
        """Number the runs beyond all ordinary ones, so that they share no stream under any seed."""
        first = limits.RUNS + self.first_run
        return range(first, first + count)

    def initial_model(
        self, problem: Problem, simulation: Simulation, runs: Iterable[int], dtype: str, device: str
    ) -> Model:
        """Draw the runs with these numbers, with each one's blocks as further copies."""
        generators = streams(simulation.seed, runs, Stream.WEIGHTS)
        parts = draw_network(
            problem.architecture,
            problem.dim,
            simulation.width,
            problem.initialisation,
            [rng for rng in generators for _ in range(self.blocks)],
            dtype=dtype,
            device=device,
            batch=batch_size(problem),
            outputs=problem.domain.outputs,
        )
        return replace(parts, copies=parts.copies * self.blocks)

    def relabelling(
        self, problem: Problem, draw: Callable[[], Model]
    ) -> Callable[[Array, Array], Array]:
        """Give a function from the runs' samples to their new labels.

        Args:
            problem: Says whether their initial output is 0.
            draw: Draws the runs again, as they were at step 0.

        Returns:
            A function of points (runs, steps, batch, dim) and labels (runs, steps, batch).
        """
        if problem.start_kernel is None:
            return lambda points, labels: self.scale * labels
        frozen = draw()

        def relabel(points: Array, labels: Array) -> Array:
            rows = points.reshape(frozen.runs, -1, problem.dim)
            start = [outputs_at(frozen.run(index), own) for index, own in enumerate(rows)]
            return self.scale * labels + (1 - self.scale) * np.reshape(start, labels.shape)

        return relabel

    def bytes(self, problem: Problem, simulation: Simulation) -> float:
        """Allow for all blocks in float64, their velocity, and their starting weights."""
        block = outline(problem, simulation)
        arrays = 3 if problem.optimiser.momentum else 2
        return 8 * self.blocks * (arrays * block.weights + block.activations)

    def attach(
        self, network: Model, problem: Problem, simulation: Simulation, rng: np.random.Generator
    ) -> Meter:
        points, labels = problem.domain.test_set(simulation.test_points, rng)
        # Reading a whole data set at every checkpoint could cost more than the training.
        rows = rng.permutation(len(points))[: simulation.test_points]
        points, labels = points[rows], labels[rows]
        start = (
            np.zeros_like(labels) if problem.start_kernel is None else outputs_at(network, points)
        )

        def read() -> Readings:
            errors = labels - start - (outputs_at(network, points) - start) / self.scale
            return {"squared_error": np.sum(errors**2) / len(errors)}

        return read
