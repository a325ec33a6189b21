"""Read one run's probes at each checkpoint, and stop a run that has diverged."""

from collections.abc import Sequence

import numpy as np

from network.models.base import Model
from network.modules.model import ModuleModel
from network.probes.base import Probe, Readings
from network.probes.error import ErrorProbe
from network.simulation import Simulation
from spectral import DivergenceError, Problem

_DIVERGED = 1e8
"""A squared error this many times its starting value will not come back."""


class History:
    """One run's readings so far, from the `ErrorProbe` and any further probes."""

    def __init__(
        self,
        model: Model,
        problem: Problem,
        simulation: Simulation,
        probes: Sequence[Probe],
        rng: np.random.Generator,
        error_probe: Probe | None = None,
    ) -> None:
        self._problem = problem
        self._advice = f"with lr {problem.lr:g}. Lower lr."
        if not isinstance(model, ModuleModel):
            self._advice = (
                f"at width {simulation.width} with lr {problem.lr:g}. Lower lr, or raise the width."
            )
        # The test points are the generator's first draw, so that they can be drawn again.
        self._read_error = (error_probe or ErrorProbe()).attach(model, problem, simulation, rng)
        self._meters = [probe.attach(model, problem, simulation, rng) for probe in probes]
        self._readings: list[Readings] = []

    def record(self, step: int) -> None:
        """Read every probe, once the error has shown that the weights are still sane."""
        with np.errstate(all="ignore"):
            readings = self._read_error()
        # An error that is not a number fails this comparison too.
        if not readings["squared_error"] < self._largest_sane_error():
            raise DivergenceError(f"Training diverged by step {step}, {self._advice}")
        for meter in self._meters:
            readings |= meter()
        self._readings.append(readings)

    def stacked(self) -> Readings:
        """Give each measurement as one array, with the checkpoints on its first axis."""
        return stack(self._readings)

    def _largest_sane_error(self) -> float:
        if not self._readings:
            return np.inf
        return _DIVERGED * (float(self._readings[0]["squared_error"]) + self._problem.noise**2)


def stack(readings: Sequence[Readings]) -> Readings:
    """Join readings with the same names along a new first axis."""
    return {name: np.array([own[name] for own in readings]) for name in readings[0]}
