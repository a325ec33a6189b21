"""Read off a forecast when it reaches an error, and where it settles."""

import math
from decimal import Decimal
from typing import NamedTuple

import numpy as np

from spectral import Table
from spectral.arrays import Array
from spectral.numerics.digits import known_digits
from validation.forecasting.record import CLOSE, Forecast
from validation.reporting.statistics import power_law

_STANDARD_ERRORS = 2
"""A 95% band reaches about this many standard errors."""
_SHARP = 1.15
"""A plan's number needs no more runs once its band is within this factor of it."""


class Banded(NamedTuple):
    """A number and its 95% band. NaN means that it, or that edge, is not known."""

    value: float = math.nan
    low: float = math.nan
    high: float = math.nan

    @property
    def is_known(self) -> bool:
        """Whether there is a value."""
        return math.isfinite(self.value)

    @property
    def is_sharp(self) -> bool:
        """Whether the band is narrow enough to plan by."""
        return self.high <= _SHARP * self.value and self.value <= _SHARP * self.low

    def rounded(self) -> list[Decimal | float]:
        """Round the value and the band to the digits that the band leaves."""
        reaches = [abs(edge - self.value) for edge in (self.low, self.high)]
        stderr = min(filter(math.isfinite, reaches), default=0) / _STANDARD_ERRORS
        # The band is shown beside the value, so each keeps two digits however wide that band is.
        return [known_digits(own, min(stderr, own / 10)) for own in map(float, self)]

    def counts(self) -> list[int | None]:
        """Do the same for whole numbers. None is not known."""
        return [round(own) if math.isfinite(own) else None for own in self.rounded()]


def planned(plan: Table, quantity: str) -> float:
    """Read one value of a plan. It is NaN if its cell is empty."""
    return float(plan["value"][plan.columns["quantity"].index(quantity)])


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
