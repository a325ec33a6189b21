"""The set-up and the curves that the paper's figures share.

The paper gives no step counts for Figures 1 to 5, so they use the default of `Problem`.
"""

from dataclasses import dataclass

import numpy as np

from network import Runs, Simulation
from spectral import Problem, as_target
from validation.reporting.figures import BLUE, GREEN, ORANGE, Panel, Series, Style
from validation.reporting.results import Result, as_rows
from validation.reporting.runs import observed_series, run_settings
from validation.reporting.statistics import normalised_error

DIM = 5
SMOOTH_STRIDES = 100
"""Predicted curves are drawn through this many even strides."""


@dataclass(frozen=True)
class LastValue:
    """Where one curve of a figure ends."""

    panel: str
    curve: str
    last_value: float


def paper_simulation(quick: bool, seed: int, device: str) -> Simulation:
    """Give the paper's 20 runs at width 1000, or a few small ones."""
    if quick:
        return Simulation(width=256, runs=6, seed=seed, device=device)
    return Simulation(width=1000, runs=20, seed=seed, device=device)


def paper_problem(target: str, seed: int) -> Problem:
    """Give the paper's network and steps, on a named target whose coefficients `seed` draws."""
    return Problem(as_target(target, dim=DIM, seed=seed))


def describe(simulation: Simulation) -> str:
    """Give the end of a figure's title."""
    return f"dim {DIM}, depth 4, width {simulation.width}, {simulation.runs} runs"


def error_series(
    label: str, runs: Runs, record: str = "squared_error", colour: int = BLUE
) -> Series:
    """Show one of the runs' squared errors as a root mean square over its starting value."""
    return observed_series(label, runs.steps, normalised_error(runs.records[record]), colour)


def rate_curves(problem: Problem, degree: int) -> list[Series]:
    """Draw (1 - ηλ)^t for one degree's eigenvalue of Φ, and of the last layer's kernel."""
    steps = np.linspace(0, problem.steps, SMOOTH_STRIDES + 1, dtype=int)
    name = f"λ{degree + 1}"  # The paper counts eigenvalues from 1.
    whole = problem.step_sizes.contraction(problem.whole_dynamics.eigenvalue(degree), steps)
    last = problem.step_sizes.contraction(problem.dynamics.eigenvalue(degree), steps)
    return [
        Series(f"{name} of all layers", steps, whole[:, 0], Style.GUIDE, ORANGE),
        Series(f"{name} of last layer", steps, last[:, 0], Style.BOUND, GREEN),
    ]


def figure_result(kind: str, title: str, runs: Runs, panels: list[Panel]) -> Result:
    """Bundle panels, with each curve's last value as the findings."""
    final = [
        LastValue(panel.title, series.label, np.asarray(series.y)[-1])
        for panel in panels
        for series in panel.series
    ]
    return Result(kind, title, run_settings(runs), panels, {"final": as_rows(final)})
