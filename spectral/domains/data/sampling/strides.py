"""Advance grouped moments through many steps of SGD at once.

Given the groups' residuals, each term obeys a scalar recursion with a closed sum. Over a stride,
the residuals are taken to follow their recent exponential trend times a straight line, whose far
end is solved for. A stride of one step is exact, and strides grow while the curve is smooth.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from spectral.arrays import Array
from spectral.domains.data.sampling.grouped_moments import GroupedMoments, Moments
from spectral.dynamics.schedule import Schedule
from spectral.runtime.cancellation import stop_if_cancelled

SINGLE_STEPS = 24
"""This many first steps are taken one by one, since fast modes can swing from step to step."""
_RATE_SPREAD = 0.01
"""How much the step size may vary within a stride."""
_MOST_E_FOLDS = 8.0
LARGEST_SWING = 1e10
"""A step can overshoot a mode so far that only its own noise holds it. Within a stride the two
cancel, so the mode alone may grow by no more than this."""
_LONGEST_SCHEDULED = 2**18
VANISHED, _DIVERGED = 1e-280, 1e280


@dataclass(frozen=True)
class _State:
    """The moments at one step, and trends per step over the stride that led there.

    `squares` is each group's d + τ². The logarithm of its mean changes by `growth`, and `drift`
    is the change in each group that this leaves unexplained.
    """

    moments: Moments
    squares: Array
    error: float
    growth: float = 0.0
    drift: Array | float = 0.0
    error_growth: float = 0.0


def strides(
    model: GroupedMoments, schedule: Schedule, sampling: float, noise: float, last: int, aim: float
) -> Iterator[tuple[int, float]]:
    """Follow the error from step 0 until `last` is reached or passed.

    Args:
        model: The grouped recursion.
        schedule: The step sizes.
        sampling: One over the batch size.
        noise: The labels' standard deviation.
        last: The last step that is wanted.
        aim: How far a stride's end should lie from the trend of the stride before it.

    Yields:
        Steps and their mean squared errors. Between them the error's logarithm is nearly straight.
    """
    start = model.start
    state = _State(start, model.residuals(start) + noise**2, float(start.energies.sum()))
    step, wanted = 0, 1
    yield step, state.error
    while step < last:
        stop_if_cancelled()
        if is_out_of_range(state.error, noise):
            yield last, state.error
            return
        most = 1 if step < SINGLE_STEPS else wanted
        length, lr, tilt = steady_stretch(schedule, step, most, last)
        losses = model.losses(lr, sampling)
        swing = float(np.abs(1 - losses).max())
        if length > 1 and swing > LARGEST_SWING ** (1 / length):
            wanted = max(1, min(length - 1, int(math.log(LARGEST_SWING, swing))))
            continue
        after = _advance(model, state, length, losses, lr**2 * sampling, tilt, noise)
        bend = _bend(model, state, after, length)
        if length == 1 or bend < 3 * aim:
            state, step = after, step + length
            yield step, state.error
        factor = min(3.0, max(0.2, math.sqrt(aim / (bend + 1e-100))))
        wanted = max(1, round(min(length * factor, _MOST_E_FOLDS / (abs(state.growth) + 1e-100))))


def is_out_of_range(error: float, noise: float) -> bool:
    """Say whether an error has vanished or diverged, so that no further stride can follow it."""
    return not VANISHED < error + noise**2 < _DIVERGED


def steady_stretch(
    schedule: Schedule, step: int, most: int, last: int, spread: float = _RATE_SPREAD
) -> tuple[int, float, float]:
    """Give a stretch of nearly equal step sizes: its length, their mean, and their tilt.

    The step size rises by the share `tilt` from the middle of the stretch to its end.
    """
    if schedule.is_constant:
        return most, schedule.lr, 0.0
    rates = schedule.rates(step, min(step + min(most, _LONGEST_SCHEDULED), last))
    departed = np.abs(rates - rates[0]) > spread * rates[0]
    if departed.any():
        rates = rates[: departed.argmax()]
    mean, half = float(rates.mean()), len(rates) // 2
    if half == 0 or mean == 0:
        return len(rates), mean, 0.0
    return len(rates), mean, float(rates[-half:].mean() - rates[:half].mean()) / mean


def _advance(
    model: GroupedMoments,
    state: _State,
    length: int,
    losses: Array,
    gain: float,
    tilt: float,
    noise: float,
) -> _State:
    """Take `length` steps. At their mean size η, each has these losses, and the gain η²/B."""
    trend = math.exp(state.growth * length)
    if length == 1:
        drive = np.full_like(losses, gain), state.squares
        moments = model.combine(state.moments, 1 - losses, drive)
    else:
        ratio = math.exp(state.growth)
        power, plain, ramp = _geometric_sums((losses + math.expm1(state.growth)) / ratio, length)
        early = gain * (1 - tilt) * trend / ratio * (plain - ramp)
        late = gain * (1 + tilt) / ratio * ramp
        moments = model.combine(state.moments, trend * power, (early, state.squares))
        system = np.eye(len(model.shares)) - model.feedback(late)
        ends = np.linalg.solve(system, model.residuals(moments) + noise**2)
        moments = model.combine(moments, np.ones_like(losses), (late, ends))
    squares, error = model.residuals(moments) + noise**2, float(moments.energies.sum())
    growth = _log_ratio(error + noise**2, state.error + noise**2)
    drift = (squares - state.squares * math.exp(growth)) / length
    error_growth = _log_ratio(error, state.error) / length
    return _State(moments, squares, error, growth / length, drift, error_growth)


def _log_ratio(new: float, old: float) -> float:
    return math.log(max(new, VANISHED)) - math.log(max(old, VANISHED))


def _bend(model: GroupedMoments, before: _State, after: _State, length: int) -> float:
    """Measure how far a stride ended from where the trends before it pointed."""
    expected = math.exp(before.growth * length) * (before.squares + length * before.drift)
    missed = model.shares @ np.abs(after.squares - expected)
    size = model.shares @ (np.abs(after.squares) + np.abs(expected)) / 2
    return max(float(missed / size), length * abs(after.error_growth - before.error_growth))


def _geometric_sums(losses: Array, length: int) -> tuple[Array, Array, Array]:
    """With q = 1 - loss and L = length, give q^L, Σ q^(L-1-s) and Σ (s/L)·q^(L-1-s) over s < L."""
    negative = losses > 1
    with np.errstate(divide="ignore"):
        power = np.exp(length * np.log1p(np.where(negative, losses - 2, -losses)))
    if length % 2:
        power[negative] *= -1
    # The closed forms cancel where a term hardly decays, so a series takes over there.
    slow = np.abs(losses) * length < 1e-3
    divisor = np.where(slow, 1, losses)
    series = (length - 1) / 2 * (1 - (length - 2) / 3 * losses)
    plain = np.where(slow, length * (1 - losses * series), (1 - power) / divisor)
    return power, plain, np.where(slow, series, (1 - plain / length) / divisor)
