"""Forecasts that train only what a plan needs.

A plan does not report the causes of the gap, and reads only a few numbers off the curve.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from validation.forecasting.curves import announcer
from validation.forecasting.design import Design
from validation.forecasting.extrapolation import Estimate
from validation.forecasting.measuring import Measurements
from validation.forecasting.record import Forecast
from validation.forecasting.spending import Forecaster

_DOUBTED_SHARE = 0.5
"""Wider blocks are allowed to change the movement's effect by this share of itself."""


def thrifty_forecast(
    measurements: Measurements,
    width: int,
    progress: bool,
    *,
    precision: float | None = None,
    is_enough: Callable[[Forecast], bool] | None = None,
    most_work: float = math.inf,
) -> Forecast:
    """Forecast one width. For a network that is trained for real, the causes are left out.

    Args:
        measurements: Trains the stand-ins, and keeps them.
        width: The real width.
        progress: Whether to show a progress bar.
        precision: The band to reach, as in `forecast`.
        is_enough: Says whether a forecast answers the question already, whatever its band.
        most_work: Caps what is spent.

    Returns:
        The forecast.
    """
    with announcer(width, progress) as announce:
        return _Thrifty(measurements, width, precision, announce, most_work, is_enough).forecast()


@dataclass
class _Thrifty(Forecaster):
    is_enough: Callable[[Forecast], bool] | None = None

    def _is_enough(self, forecast: Forecast) -> bool:
        return self.is_enough is not None and self.is_enough(forecast)

    def _estimate(self, design: Design, runs: int) -> Estimate:
        costliest, its_twin = design.matched(design.main), design.lazy(design.main)
        if design.is_real:
            real = self._measure([costliest], runs)
            unknown = np.full_like(real[costliest], np.nan)
            return self._extrapolate(design, {its_twin: unknown} | real)
        if costliest == its_twin or design.main == design.split:
            return super()._estimate(design, runs)

        # The narrower blocks have the same total width, and show what the kernel's movement does.
        # If that is little, the main stand-in is its lazy twin times the same factor.
        squared = self._measure([arm for arm in design.arms if arm != costliest], runs)
        moving, still = squared[design.matched(design.split)], squared[design.lazy(design.split)]
        with np.errstate(divide="ignore", invalid="ignore"):
            factors = moving / still
            effect = np.abs(np.log(moving.sum(axis=0) / still.sum(axis=0))) / 2
        if not (np.isfinite(factors).all() and effect.max() <= math.log1p(self._wanted)):
            return super()._estimate(design, runs)
        estimate = self._extrapolate(design, squared | {costliest: squared[its_twin] * factors})
        return estimate._replace(allowance=np.hypot(estimate.allowance, _DOUBTED_SHARE * effect))
