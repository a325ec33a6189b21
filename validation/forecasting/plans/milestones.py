"""Read off a forecast when it reaches an error, and where it settles."""

import math
from typing import NamedTuple

import numpy as np

from spectral.arrays import Array
from validation.forecasting.record import CLOSE, Forecast
from validation.reporting.statistics import power_law


class Banded(NamedTuple):
    """A number and its 95% band. NaN means that it, or that edge, is not known."""

    value: float = math.nan
    low: float = math.nan
    high: float = math.nan

    @property
    def is_known(self) -> bool:
        """Whether there is a value."""
        return math.isfinite(self.value)


def crossing(forecast: Forecast, error: float) -> Banded:
    """Give the first step at which the forecast, and each edge of its band, falls to `error`."""
    # Where rounding leaves only a bound, the error has at least fallen to that bound.
    value = np.where(forecast.low == 0, forecast.high, forecast.value)
    curves = (value, forecast.low, forecast.high)
    return Banded(*(_first_step(forecast.steps, curve, error) for curve in curves))


def _first_step(steps: Array, curve: Array, error: float) -> float:
    """Interpolate the error's logarithm. After a gap in the curve, no step is surely the first."""
    stops = np.flatnonzero(~(curve > error))
    if len(stops) == 0 or np.isnan(curve[stops[0]]):
        return math.nan
    before, after = stops[0] - 1, stops[0]
    if curve[after] == 0:
        return float(steps[before] + 1)
    share = math.log(curve[before] / error) / math.log(curve[before] / curve[after])
    return float(math.ceil(steps[before] + share * (steps[after] - steps[before])))


class Plateau(NamedTuple):
    """The error over the second half of the steps, while the exact curve rests on its floor."""

    level: Banded = Banded()
    sinking: float = math.nan
    """The share of the error that is lost for each doubling of the steps."""

    @property
    def is_level(self) -> bool:
        """Whether a longer run would change little."""
        return abs(self.sinking) < CLOSE


def plateau(forecast: Forecast, exact_floor: float) -> Plateau:
    """Measure the level that the error has come down to when the exact curve has settled.

    Before then, the pause until a slow degree is learned would pass for the end.
    """
    late = 2 * forecast.steps >= forecast.steps[-1]
    has_settled = np.allclose(forecast.exact[late], exact_floor, rtol=CLOSE, atol=0)
    if late.sum() < 2 or not has_settled or np.isnan(forecast.value[late]).any():
        return Plateau()
    curves = (forecast.value, forecast.low, forecast.high)
    exponent, _ = power_law(forecast.steps[late], forecast.value[late])
    return Plateau(Banded(*(float(curve[late].mean()) for curve in curves)), 1 - 2**exponent)
