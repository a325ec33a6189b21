"""Train stand-ins, and keep their errors for every width that can use them."""

import math
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from network import Simulation, train
from network.execution import settled_device
from network.stand_in import StandIn
from spectral import DivergenceError, Prediction
from spectral.arrays import Array
from spectral.predictions.curve import thinned
from validation.forecasting.design import TEST_POINTS, Arm, still_width

_TYPICAL_WIDTH, _TYPICAL_RUNS = 352, 16
"""Networks that cost as much as the average stand-in of a usual forecast."""
_SMALLEST_FLOAT32_UPDATE = 1e-7
"""A smaller update is rounded away when it is added to a weight near 1."""


@dataclass
class Measurements:
    """The stand-ins of one problem. Run i of each sees the same samples and test points.

    Args:
        prediction: The problem's exact curve, at the steps to record.
        simulation: Gives the seed, device and threads.
    """

    prediction: Prediction
    simulation: Simulation
    _squared: dict[Arm, Array] = field(default_factory=dict, init=False)

    def squared_errors(self, arm: Arm, runs: int) -> Array:
        """Give a stand-in's first runs, and train those that are missing.

        Args:
            arm: The stand-in.
            runs: How many runs.

        Returns:
            An array of shape (runs, steps). Runs trained with one that diverged are NaN.
        """
        known = self._squared.get(arm, np.empty((0, len(self.prediction.steps))))
        if len(known) < runs:
            known = self._squared[arm] = np.vstack([known, self._train(arm, len(known), runs)])
        return known[:runs]

    def shortened(self, steps: Array) -> Measurements:
        """Give the measurements of a shorter training, at some of the steps. No run is lost."""
        kept = np.isin(self.prediction.steps, steps)
        problem = self.prediction.problem.with_steps(int(steps[-1]))
        prediction = replace(thinned(self.prediction, steps), problem=problem)
        shorter, still = Measurements(prediction, self.simulation), still_width(problem)
        for arm, squared in sorted(self._squared.items()):
            # A run that diverged may have done so only later.
            if not np.isnan(squared).any():
                # A kernel that stays put for long also does so for a shorter time.
                for own in (arm, Arm(arm.shape, min(arm.acts_as, still))):
                    shorter._squared[own] = squared[:, kept]
        return shorter

    def _train(self, arm: Arm, first: int, stop: int) -> Array:
        problem, steps = self.prediction.problem, self.prediction.steps
        stand_in = StandIn(math.sqrt(arm.shape.total / arm.acts_as), arm.shape.blocks, first)
        simulation = replace(
            self.simulation,
            width=arm.shape.width,
            runs=stop - first,
            checkpoints=steps,
            test_points=TEST_POINTS,
            dtype=self._dtype(arm),
            device=self._device,
        )
        try:
            runs = train(problem, simulation, progress=False, stand_in=stand_in)
        except DivergenceError:
            return np.full((stop - first, len(steps)), np.nan)
        return runs.records["squared_error"]

    @cached_property
    def _device(self) -> str:
        """Train every stand-in on one device, so that no width's rounding depends on another's."""
        typical = replace(self.simulation, width=_TYPICAL_WIDTH, runs=_TYPICAL_RUNS)
        return settled_device(self.prediction.problem, typical)

    def _dtype(self, arm: Arm) -> str:
        """Use float64 where the scaled labels make the late updates too small for float32."""
        problem = self.prediction.problem
        trace = problem.whole_kernel.trace
        # A step that decays to 0 ends with updates that are lost, but that hardly matter.
        late = int(0.9 * problem.steps)
        rate = problem.step_sizes.rates(late, late + 1)[0]
        loss = problem.dynamics.start * self.prediction.error[-1] ** 2 + problem.noise**2
        inputs = problem.dim + (problem.architecture.depth - 1) * arm.shape.width
        update = rate * math.sqrt(loss * trace / (inputs * arm.acts_as))
        if update > _SMALLEST_FLOAT32_UPDATE and 1e-20 < trace < 1e20:
            return "float32"
        return "float64"
