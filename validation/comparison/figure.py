"""A comparison as a figure."""

import numpy as np
from numpy.typing import ArrayLike

from spectral.arrays import Array
from validation.comparison.judging import Comparison
from validation.reporting.figures import Panel, Series
from validation.reporting.statistics import Measured

AXES = {"step": "step", "lr-sum": "sum of step sizes"}
ERROR_LABEL = "error / error at step 0"


def observed_series(label: str, x: ArrayLike, observed: Measured, colour: int = 0) -> Series:
    """Show a measurement with its 95% band over runs."""
    return Series(label, x, observed.value, "observed", colour, observed.margin())


def decay_panel(comparison: Comparison, axis: str) -> Panel:
    """Plot the runs' error with the predicted curve and the bounds, against one of `AXES`."""
    prediction, problem = comparison.prediction, comparison.prediction.problem

    def x(steps: ArrayLike) -> Array:
        return np.asarray(steps) if axis == "step" else problem.step_sizes.elapsed(steps)

    def curve(label: str, values: Array, style: str, colour: int) -> Series:
        return Series(label, x(prediction.steps), values, style, colour)

    label = "SGD, with 95% band over runs"
    exact = problem.domain.harmonic_target is not None and not prediction.error_stderr.any()
    name = "exact curve" if exact else "predicted curve"
    series = [
        observed_series(label, x(comparison.runs.steps), comparison.observed),
        curve(name, prediction.error, "exact", 1),
    ]
    if prediction.paper_rate is None:
        series.append(curve("Theorem 3, first term", prediction.theorem3.bound, "bound", 2))
    else:
        series.append(curve("Corollary 4, sound rate", prediction.corollary4, "bound", 2))
        series.append(curve("Corollary 4, as stated", prediction.corollary4_paper, "guide", 3))
    takeover = comparison.finite_width_from_step
    mark = None if takeover is None else (float(x([takeover])[0]), "finite width takes over")
    title = f"{problem.init}: {comparison.verdict}"
    return Panel(title, AXES[axis], ERROR_LABEL, series, mark=mark)
