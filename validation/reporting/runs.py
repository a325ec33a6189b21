"""How trained runs appear in a result: their title, their settings and their lines."""

from numpy.typing import ArrayLike

from spectral.numerics.spaces import CUBE
from validation.reporting.figures import BLUE, GREEN, ORANGE, Series, Style
from validation.reporting.results import Settings
from validation.reporting.statistics import Measured
lazy from network import Runs
lazy from spectral import Prediction, Problem

ERROR_LABEL = "error / error at step 0"
_LONGEST_NAME = 32


def observed_series(label: str, x: ArrayLike, observed: Measured, colour: int = BLUE) -> Series:
    """Show a measurement with its 95% band over runs."""
    return Series(label, x, observed.value, Style.OBSERVED, colour, observed.margin())


def bound_series(prediction: Prediction, x: ArrayLike) -> list[Series]:
    """Show the first term of Corollary 4 or, where that does not apply, of Theorem 3."""
    if prediction.problem.optimiser.momentum:
        return []
    if prediction.paper_rate is None:
        return [Series("Theorem 3, first term", x, prediction.theorem3.bound, Style.BOUND, GREEN)]
    return [
        Series("Corollary 4, sound rate", x, prediction.corollary4, Style.BOUND, GREEN),
        Series("Corollary 4, as stated", x, prediction.corollary4_paper, Style.GUIDE, ORANGE),
    ]


def run_settings(runs: Runs) -> Settings:
    """Give everything that the runs' numbers depend on."""
    return runs.problem.settings() | {
        "width": runs.simulation.width,
        "runs": runs.simulation.runs,
        "seed": runs.simulation.seed,
        "test_points": runs.simulation.test_points,
        "dtype": runs.dtype,
        "device": runs.device,
    }


def short_name(problem: Problem) -> str:
    """Name the target briefly enough for a title."""
    name = problem.target.name
    if len(name) >= _LONGEST_NAME:
        name = name[: _LONGEST_NAME - len("...")] + "..."
    return name


def target_and_place(problem: Problem) -> str:
    """Name the target, the cube if it is on that, and any dimension."""
    where = ", cube" if problem.domain.space == CUBE else ""
    dim = f", dim {problem.dim}" if "dim" in problem.settings() else ""
    return short_name(problem) + where + dim


def problem_title(problem: Problem) -> str:
    """Describe the target and the step in one short line."""
    momentum = problem.optimiser.momentum
    steps = f"lr {problem.lr:g}" + (f", momentum {momentum:g}" if momentum else "")
    return f"Target {target_and_place(problem)}, {steps}"


def run_title(runs: Runs) -> str:
    """Describe the runs in two short lines."""
    problem, simulation = runs.problem, runs.simulation
    count = "1 run" if simulation.runs == 1 else f"{simulation.runs} runs"
    return (
        f"{problem_title(problem)}\n"
        f"depth {problem.architecture.depth}, width {simulation.width}, {count}"
    )
