"""Find the width from which a network follows the exact curve to 10%."""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from validation.forecasting.plans.milestones import Banded
from validation.forecasting.record import CLOSE, Forecast

NARROWEST = 32
"""No narrower width is tried, since the mean of such runs rests on rare ones."""
_MOST_TRIALS = 5
_NEAR_ENOUGH = 1.2
"""A gap within this factor of the one sought is carried there by the power law."""
_NEAR_IF_PASSED = 2
"""So is one within this factor, if the search ends with gaps on both sides."""
_USUAL_POWER, _POWERS = 0.8, (0.4, 1.2)
"""The gap falls as 1/width in the end, and more slowly while it is large."""
_LONGEST_LEAP = 30
_DISTINCT = 1.5
"""Two widths closer than this factor show more noise than slope."""


class _Trial(NamedTuple):
    """The exact curve's greatest relative gap at one width."""

    width: int
    gap: Banded


def needed_width(
    forecast_at: Callable[[int], Forecast], first: Forecast, last_step: int, widest: int
) -> Banded:
    """Search by secants, in the logarithms of the width and of the gap.

    Args:
        forecast_at: Gives the forecast for a width, to `last_step`.
        first: A forecast that is at hand already. It may reach further.
        last_step: The exact curve must hold up to this step.
        widest: No greater width is tried.

    Returns:
        The width. It is not known if the search does not close in, as when the exact curve falls
        to 0. If even the narrowest width will do, only the band's upper edge is known.
    """
    trial, power = _measure(first, last_step), _USUAL_POWER
    trials = [trial]
    while len(trials) <= _MOST_TRIALS and _distance(trial) > _NEAR_ENOUGH:
        width = _next_width(trial, power, widest)
        if width == trial.width:
            break
        before, trial = trial, _measure(forecast_at(width), last_step)
        power = _power_between(before, trial) or power
        trials.append(trial)
    # Noisy gaps can step over the one sought again and again.
    gaps, nearest = [own.gap.value for own in trials], min(trials, key=_distance)
    is_passed = any(gap < CLOSE for gap in gaps) and any(gap > CLOSE for gap in gaps)
    if _distance(nearest) <= (_NEAR_IF_PASSED if is_passed else _NEAR_ENOUGH):
        return Banded(*(nearest.width * (gap / CLOSE) ** (1 / power) for gap in nearest.gap))
    if trial.width == NARROWEST and trial.gap.value < CLOSE:
        return Banded(high=NARROWEST)
    return Banded()


def _distance(trial: _Trial) -> float:
    """Give the factor between the gap and the one sought, which is infinite if there is none."""
    gap = trial.gap.value
    return max(gap / CLOSE, CLOSE / gap) if gap > 0 else math.inf


def _measure(forecast: Forecast, last_step: int) -> _Trial:
    """Give the gap and its band. They are NaN if the forecast has no value at some step."""
    chosen = forecast.steps <= last_step
    with np.errstate(divide="ignore", invalid="ignore"):
        value, low, high = (
            curve[chosen] / forecast.exact[chosen] - 1
            for curve in (forecast.value, forecast.low, forecast.high)
        )
    nearest, farthest = np.maximum(low, -high), np.maximum(-low, high)
    gap = Banded(np.abs(value).max(), np.maximum(nearest, 0).max(), farthest.max())
    return _Trial(forecast.width, gap)


def _next_width(trial: _Trial, power: float, widest: int) -> int:
    """Follow the power law. A width that diverges or cannot be told is too narrow."""
    leap = (trial.gap.value / CLOSE) ** (1 / power) if trial.gap.is_known else _LONGEST_LEAP
    width = trial.width * np.clip(leap, 1 / _LONGEST_LEAP, _LONGEST_LEAP)
    # The symmetric initialisation needs an even width.
    return 2 * round(np.clip(width, NARROWEST, widest) / 2)


def _power_between(one: _Trial, other: _Trial) -> float | None:
    spacing = math.log(other.width / one.width)
    has_gaps = all(0 < trial.gap.value < math.inf for trial in (one, other))
    if not has_gaps or abs(spacing) < math.log(_DISTINCT):
        return None
    return float(np.clip(math.log(one.gap.value / other.gap.value) / spacing, *_POWERS))
