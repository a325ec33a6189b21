"""Figures 3 and 4: SGD on the paper's four targets."""

from network import train
from spectral import predict
from validation.reporting.figures import BLACK, Panel, Series, Style
from validation.reporting.results import Result
from validation.reporting.runs import ERROR_LABEL
from validation.studies.paper import common

_TARGETS = ("linear", "quadratic", "teacher", "random_labels")
# Figure 4 holds each of these targets against the eigenvalue of one degree.
_COMPARED_DEGREE = {"linear": 1, "quadratic": 2, "teacher": 3}


def figure3(quick: bool, seed: int, device: str) -> Result:
    """The error of SGD on four targets."""
    simulation = common.paper_simulation(quick, seed, device)
    series = []
    for colour, name in enumerate(_TARGETS):
        runs = train(common.paper_problem(name, seed), simulation)
        series.append(common.error_series(name.replace("_", " "), runs, colour=colour))
    # The last target is the random labels, of which no function can learn more than the mean.
    target = runs.problem.domain.require_degrees()
    floor = (target.residual_energy / target.energy) ** 0.5
    ends = runs.steps[[0, -1]]
    series.append(Series("floor for random labels", ends, [floor, floor], Style.BOUND, colour))
    panel = Panel("symmetric initialisation", "step", ERROR_LABEL, series, yscale="linear")
    title = f"Figure 3: {common.describe(simulation)}"
    return common.figure_result("figure3", title, runs, [panel])


def figure4(quick: bool, seed: int, device: str) -> Result:
    """The runs of Figure 3 against single eigenvalues of the whole and the last layer's kernel."""
    simulation = common.paper_simulation(quick, seed, device)
    panels = []
    for name, degree in _COMPARED_DEGREE.items():
        problem = common.paper_problem(name, seed)
        runs = train(problem, simulation)
        exact = predict(problem, checkpoints=common.SMOOTH_STRIDES)
        series = [
            common.error_series("SGD", runs),
            Series("exact curve, last layer", exact.steps, exact.error, Style.EXACT, BLACK),
            *common.rate_curves(problem, degree),
        ]
        panels.append(Panel(name, "step", ERROR_LABEL, series))
    return common.figure_result("figure4", f"Figure 4: {common.describe(simulation)}", runs, panels)
