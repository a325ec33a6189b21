"""Hold runs against the forecast for their width, which covers the whole curve."""

import math
from dataclasses import dataclass

import numpy as np

from network import Runs
from validation.comparison.departures import Gaps, luck_of_draw, parting_index
from validation.comparison.pairing import RIVAL_FACTOR
from validation.comparison.verdict import Verdict
from validation.forecasting.record import Forecast
from validation.reporting.statistics import Measured, normal_quantile, normalised_error


@dataclass(frozen=True)
class WholeCurve:
    """What runs say about a forecast. The verdict is never "agrees early"."""

    forecast: Forecast
    verdict: Verdict
    parting_step: int | None
    """The step from which the runs' error clearly leaves the forecast."""
    largest_gap: float
    """The greatest distance from the forecast to the runs' error, as a share of that error."""


def judge_forecast(runs: Runs, forecast: Forecast) -> WholeCurve:
    """Test the runs' error against a forecast, at each of its steps that has a value."""
    told = np.isfinite(forecast.value)
    steps, value = forecast.steps[told], forecast.value[told]
    if len(steps) < 2:
        return WholeCurve(forecast, Verdict.INCONCLUSIVE, None, math.nan)
    rows = np.searchsorted(runs.steps, steps)
    every = normalised_error(runs.records["squared_error"])
    observed = Measured(every.value[rows], every.stderr[rows], every.runs)
    luck = luck_of_draw(runs, np.interp(runs.steps, steps, value))[rows]
    stderr = (forecast.high[told] - value) / normal_quantile(0.05)
    gaps = Gaps(observed, value, luck, stderr)
    largest_gap = float(np.max(np.abs(value / observed.value - 1)))

    if (index := parting_index(gaps)) is not None:
        return WholeCurve(forecast, Verdict.DISAGREES, int(steps[index]), largest_gap)
    # Agreement means little unless a curve that is well off would have been noticed.
    is_sharp = np.all(observed.margin() < (RIVAL_FACTOR - 1) * observed.value)
    agrees = told.all() and is_sharp and not gaps.has_large_gap
    return WholeCurve(
        forecast, Verdict.AGREES if agrees else Verdict.INCONCLUSIVE, None, largest_gap
    )
