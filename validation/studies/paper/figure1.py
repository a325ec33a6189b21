"""Figure 1: batch gradient descent and one-pass SGD on a linear target."""

from dataclasses import replace

import numpy as np

from network import Model, Probe, Runs, Simulation, train
from network.probes.base import Meter
from network.probes.error import ErrorProbe
from spectral import Dataset, Problem
from validation.reporting.figures import Panel
from validation.reporting.results import Result
from validation.reporting.runs import ERROR_LABEL
from validation.studies.paper import common

_LR = 0.2
_DESCENT_RUNS = 2
_TEST_POINTS = 1000


def figure1(quick: bool, seed: int, device: str) -> Result:
    """Hold both methods' test error against the eigenvalues of degree 1."""
    simulation = common.paper_simulation(quick, seed, device)
    problem = replace(common.paper_problem("linear", seed), lr=_LR)
    size = 100 if quick else 500
    descent = _descend_on_sample(problem, size, replace(simulation, runs=_DESCENT_RUNS))
    stream = train(problem, simulation)
    rates = common.rate_curves(problem, degree=1)
    errors = {
        f"Gradient descent on {size} points, {_DESCENT_RUNS} runs": common.error_series(
            "test error", descent, "test_error"
        ),
        "One-pass SGD": common.error_series("test error", stream),
    }
    panels = [Panel(name, "step", ERROR_LABEL, [error, *rates]) for name, error in errors.items()]
    title = f"Figure 1: linear target, lr {_LR}, {common.describe(simulation)}"
    return common.figure_result("figure1", title, stream, panels)


def _descend_on_sample(problem: Problem, size: int, simulation: Simulation) -> Runs:
    """Train with the full batch on one noisy sample of the problem's target."""
    rng = np.random.default_rng([simulation.seed, 1])
    points, labels = problem.target.draw(size, rng)
    sample = Dataset(points, labels + problem.noise * rng.standard_normal(size))
    on_sample = Problem(sample, lr=problem.lr, batch_size=None)
    return train(on_sample, simulation, probes=[_TestError(problem)])


class _TestError(Probe):
    """The error over the whole sphere, for a network that trains on a sample of it."""

    def __init__(self, population: Problem) -> None:
        self.population = population

    def attach(
        self, network: Model, problem: Problem, simulation: Simulation, rng: np.random.Generator
    ) -> Meter:
        simulation = replace(simulation, test_points=_TEST_POINTS)
        read = ErrorProbe().attach(network, self.population, simulation, rng)
        return lambda: {"test_error": read()["squared_error"]}
