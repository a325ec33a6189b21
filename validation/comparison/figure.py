"""A comparison as a figure."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
from numpy.typing import ArrayLike

from spectral import Problem
from spectral.arrays import Array
from validation.comparison.judging import Comparison
from validation.forecasting.report import forecast_series
from validation.reporting.figures import BLACK, PINK, Panel, Series, Style
from validation.reporting.runs import ERROR_LABEL, bound_series, observed_series

AXES = {"step": "step", "lr-sum": "sum of step sizes"}


def positions(problem: Problem, axis: str) -> Callable[[ArrayLike], Array]:
    """Give the function from steps to their places along one of `AXES`."""
    return np.asarray if axis == "step" else problem.step_sizes.elapsed


def decay_panel(comparison: Comparison, axis: str) -> Panel:
    """Plot the runs' error with the predicted curve and the bounds, against one of `AXES`."""
    prediction, problem = comparison.prediction, comparison.prediction.problem
    x = positions(problem, axis)

    label = "SGD, with 95% band over runs"
    exact = problem.domain.harmonic_target is not None and not prediction.error_stderr.any()
    name = "exact curve" if exact else "predicted curve"
    series = [
        observed_series(label, x(comparison.runs.steps), comparison.observed),
        Series(name, x(prediction.steps), prediction.error, Style.EXACT, BLACK),
        *bound_series(prediction, x(prediction.steps)),
    ]
    title = f"{problem.init}: {comparison.verdict}"
    if whole := comparison.whole_curve:
        # A line through the runs would hide a forecast that is right.
        series[0] = replace(series[0], style=Style.POINTS)
        name = f"forecast for width {whole.forecast.width:,}"
        series.insert(1, forecast_series(whole.forecast, name, x(whole.forecast.steps), PINK))
        title += f"; forecast: {whole.verdict}"
    takeover = comparison.finite_width_from_step
    mark = None if takeover is None else (float(x([takeover])[0]), "finite width takes over")
    return Panel(title, AXES[axis], ERROR_LABEL, series, mark=mark)
