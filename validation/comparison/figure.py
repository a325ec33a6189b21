"""A comparison as a figure."""

import numpy as np
from numpy.typing import ArrayLike

from spectral.arrays import Array
from validation.comparison.judging import Comparison
from validation.reporting.figures import BLACK, GREEN, ORANGE, Panel, Series, Style
from validation.reporting.runs import ERROR_LABEL, observed_series

AXES = {"step": "step", "lr-sum": "sum of step sizes"}


def decay_panel(comparison: Comparison, axis: str) -> Panel:
    """Plot the runs' error with the predicted curve and the bounds, against one of `AXES`."""
    prediction, problem = comparison.prediction, comparison.prediction.problem

    def x(steps: ArrayLike) -> Array:
        return np.asarray(steps) if axis == "step" else problem.step_sizes.elapsed(steps)

    def curve(label: str, values: Array, style: Style, colour: int) -> Series:
        return Series(label, x(prediction.steps), values, style, colour)

    label = "SGD, with 95% band over runs"
    exact = problem.domain.harmonic_target is not None and not prediction.error_stderr.any()
    name = "exact curve" if exact else "predicted curve"
    series = [
        observed_series(label, x(comparison.runs.steps), comparison.observed),
        curve(name, prediction.error, Style.EXACT, BLACK),
    ]
    if prediction.paper_rate is None:
        series += [curve("Theorem 3, first term", prediction.theorem3.bound, Style.BOUND, GREEN)]
    else:
        series += [
            curve("Corollary 4, sound rate", prediction.corollary4, Style.BOUND, GREEN),
            curve("Corollary 4, as stated", prediction.corollary4_paper, Style.GUIDE, ORANGE),
        ]
    takeover = comparison.finite_width_from_step
    mark = None if takeover is None else (float(x([takeover])[0]), "finite width takes over")
    title = f"{problem.init}: {comparison.verdict}"
    return Panel(title, AXES[axis], ERROR_LABEL, series, mark=mark)
