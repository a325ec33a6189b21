"""Predict SGD on a user's modules from their measured spectrum and their starting error."""

import math
from dataclasses import replace

import numpy as np

from network import ModelSpectrum, Simulation
from network.modules.circles import Reader, reader
from network.modules.function import ModuleFunction
from network.modules.survey import survey
from network.own.setup import Modules
from spectral import InputError, Problem, Target, limits
from spectral.domains.listed.stand_ins import ListedKernel
from spectral.targets.base import PointFunction
from spectral.targets.function_target import FunctionTarget
from spectral.targets.great_circles import CircleEstimates, Samples, estimate_energies

_MOST_MODULES = 256
"""With more runs than this, the first ones stand for them all."""
_TOLERANCE, _MOST_DRAWS = 0.01, 256
_FURTHER_DEGREES = 10
"""These many degrees above the followed ones are measured too, since noise gathers in them."""
_NOISIEST_SHARE = 0.03
"""The list ends before a degree whose standard error is over this share of the whole trace."""
_CIRCLES = 2048


def measured_problem(
    problem: Problem, simulation: Simulation, modules: Modules, degrees: list[int], progress: bool
) -> Problem:
    """Restate a problem on the sphere for the very modules that the runs start with.

    Args:
        problem: What the modules learn, by its own SGD.
        simulation: Gives the number of runs and their seed.
        modules: Makes each run's module.
        degrees: Those whose eigenvalues must be precise.
        progress: Whether to show a progress bar.

    Returns:
        A problem whose kernel is their mean spectrum, and whose target is their error at step 0.
    """
    count, dim = min(simulation.runs, _MOST_MODULES), problem.dim

    def network(draw: int) -> Reader:
        return reader(modules.initial(simulation.seed, draw % count), dim)

    found = survey(
        network,
        dim=dim,
        max_degree=min(max(degrees) + _FURTHER_DEGREES, limits.MODEL_DEGREE),
        degrees=degrees,
        tolerance=_TOLERANCE,
        most_draws=_MOST_DRAWS,
        rng=np.random.default_rng(simulation.seed),
        cycle=count,
        progress=progress,
    )
    noisy = found.traces.stderr[:-1] > _NOISIEST_SHARE * found.traces.mean[-1]
    listed = int(noisy.argmax()) if noisy.any() else len(noisy)
    if listed <= max(degrees):
        raise InputError(f"The eigenvalue of degree {listed} is too small to measure at dim {dim}.")
    spectrum = ModelSpectrum(found.up_to(listed - 1), dim, modules.name)
    target = problem.domain.require_degrees()
    error = _StartingError(target, modules, simulation.seed, count)
    return replace(problem, target=error, kernel=ListedKernel(spectrum))


class _StartingError(FunctionTarget):
    """The target less a run's first output. Its energies are means over the runs.

    A module's output does not start at 0, and after earlier training it is not even independent
    of the target. As a function, this is the first run's error.
    """

    def __init__(self, target: Target, modules: Modules, seed: int, runs: int) -> None:
        self._target, self._modules, self._seed, self._runs = target, modules, seed, runs
        self.residual_energy = target.residual_energy
        name = "the error at step 0"
        super().__init__(self._error_of(0), target.dim, name, seed, circles=_CIRCLES)

    def _error_of(self, run: int) -> PointFunction:
        function = ModuleFunction(self._modules.initial(self._seed, run))
        return lambda points: self._target(points) - function.on_array(points)

    def _estimates(self, rng: np.random.Generator, circles: int | None) -> CircleEstimates:
        each = math.ceil(_CIRCLES / self._runs)
        found = [
            estimate_energies(self._error_of(run), self.dim, range(self.dim), rng, each)
            for run in range(self._runs)
        ]
        return CircleEstimates(*map(_pooled, zip(*found, strict=True)))


def _pooled(parts: tuple[Samples, ...]) -> Samples:
    """Interleave the runs' circles, so that every batch of them holds all the runs."""
    values = np.stack([part.values for part in parts], axis=1)
    bias = np.mean([part.bias for part in parts], axis=0)
    return Samples(values.reshape(-1, values.shape[2]), bias)
