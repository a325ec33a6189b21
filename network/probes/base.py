"""What a probe is, and the interface for writing your own."""

from abc import ABC, abstractmethod
from collections.abc import Callable

import numpy as np

from network.models.base import Model
from network.simulation import Simulation
from spectral import Problem
from spectral.arrays import Array

type Readings = dict[str, Array]
"""Measurements by name. Each keeps its shape from one checkpoint to the next."""
type Meter = Callable[[], Readings]
"""Measures one run as it is now."""


class Probe(ABC):
    """Says what to record. Subclass it, and pass an instance to `train`.

    >>> from network import train
    >>> class PoleProbe(Probe):
    ...     def attach(self, network, problem, simulation, rng):
    ...         return lambda: {"at_pole": network([[1, 0, 0]]).numpy()}
    >>> simulation = Simulation(width=16, runs=2, checkpoints=[5], device="cpu")
    >>> runs = train(Problem("x1", dim=3, steps=10), simulation, probes=[PoleProbe()])
    >>> runs.records["at_pole"].shape
    (2, 3, 1)
    """

    @abstractmethod
    def attach(
        self, network: Model, problem: Problem, simulation: Simulation, rng: np.random.Generator
    ) -> Meter:
        """Take note of one run at step 0.

        Args:
            network: The run's model, whose weights then change in place. For an `Architecture`
                it is a `Network`.
            problem: What the run learns.
            simulation: Its width and other settings.
            rng: The run's generator for probes. Drawing from it does not disturb training.

        Returns:
            A function that is called at each checkpoint, and gives a dictionary of measurements.
        """

    def bytes(self, problem: Problem, simulation: Simulation) -> float:
        """Say how much memory to set aside, so that no more runs are in flight than fit.

        Args:
            problem: What the runs learn.
            simulation: Their width and other settings.

        Returns:
            The bytes that one run's meter needs.
        """
        return 0
