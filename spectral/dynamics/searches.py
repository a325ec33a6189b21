"""Searches along the exact curve: for the step that reaches an error, and the best step size."""

import math
from decimal import ROUND_FLOOR, Context
from typing import NamedTuple

import numpy as np
lazy from scipy.optimize import minimize_scalar

from spectral.dynamics.base import Dynamics
from spectral.dynamics.schedule import Schedule
from spectral.runtime.cancellation import stop_if_cancelled
from spectral.runtime.progress import progress_bar

LONGEST_SCHEDULE = 10**7
MOST_STEPS = 2**54
_STRETCH = 16
"""Each stretch of the scan for a crossing ends this many times later than the one before."""
_SCAN_POINTS = 256
_RESOLVED_BITS = 40
"""Float64 cannot tell apart the errors at two steps that share this many leading bits."""
_NEAREST_TO_LIMIT = 1e-6
_SMALLEST_SHARE = 1e-3
"""The step sizes that are tried add up to at least this share of the limit."""
_GRID_SPACING = 1.0
_LOG_ODDS_TOLERANCE = 1e-4
_BELOW_FLOOR = 0.8
"""A step whose floor is only just below an error would take for ever to reach it."""
_PRINTED = Context(prec=6, rounding=ROUND_FLOOR)
"""Step sizes are rounded as they will be printed, so that typing one gives the same result."""


class BestStep(NamedTuple):
    """A constant step size, and the normalised error that it ends with."""

    lr: float
    error: float


class FastestStep(NamedTuple):
    """A constant step size, and the steps that it needs."""

    lr: float
    steps: int


def first_crossing(dynamics: Dynamics, schedule: Schedule, error: float) -> int | None:
    """Give the first step at which the error is at most this share of its start, if any."""
    level = error**2 * dynamics.start
    if not schedule.is_constant:
        return _walk(dynamics, schedule, level, schedule.length(LONGEST_SCHEDULE))
    if dynamics.swinging_steps:
        early = _walk(dynamics, schedule, level, dynamics.swinging_steps)
        if early is not None:
            return early
    return _scan(dynamics, schedule, level)


def _walk(dynamics: Dynamics, schedule: Schedule, level: float, last: int) -> int | None:
    for start, block in dynamics.blocks(schedule, last + 1):
        if (reached := block <= level).any():
            return start + int(reached.argmax())
    return None


def _scan(dynamics: Dynamics, schedule: Schedule, level: float) -> int | None:
    """Scan ever longer stretches finely, since the curve can dip before noise builds up."""
    low, high = 0, _SCAN_POINTS
    while high <= MOST_STEPS:
        stop_if_cancelled()
        if high - low <= _SCAN_POINTS:
            steps = np.arange(low, high + 1)
        else:
            between = np.geomspace(low + 1, high, _SCAN_POINTS).astype(np.int64)
            steps = np.unique([low, *between.clip(low, high), high])
        reached = dynamics.reached(schedule, steps, level)
        if reached.any():
            index = max(1, int(reached.argmax()))
            low, high = int(steps[index - 1]), int(steps[index])
            if high - low <= max(1, high >> _RESOLVED_BITS):
                return high
        elif dynamics.stays_above(level, schedule.lr, high):
            return None
        else:
            low, high = high, _STRETCH * high
    return None


def best_constant_step(dynamics: Dynamics, steps: int, limit: float) -> BestStep:
    """Find the step size below `limit` that gives the lowest error after so many steps."""
    lr = _best_step_size(dynamics, steps, limit, near=None)
    final = dynamics.curve(Schedule(lr, "constant"), np.array([steps]))[0]
    return BestStep(lr, math.sqrt(max(final, 0) / dynamics.start))


def _best_step_size(dynamics: Dynamics, steps: int, limit: float, *, near: float | None) -> float:
    """Search in the log-odds of lr/limit, as the best step can be tiny or next to the limit.

    `near` is the best step size for a similar number of steps, which saves a wide search.
    """

    def step_size(log_odds: float) -> float:
        return limit / (1 + math.exp(-log_odds))

    def log_error(lr: float) -> float:
        stop_if_cancelled()
        final = dynamics.sketch(Schedule(lr, "constant"), np.array([steps]))[0]
        return math.log(max(final / dynamics.start, 1e-300)) / 2

    lowest, highest = math.log(_SMALLEST_SHARE / steps), -math.log(_NEAREST_TO_LIMIT)
    if near is None:
        grid = np.arange(highest, lowest, -_GRID_SPACING)
        points = progress_bar(grid.tolist(), desc="Trying step sizes", shown=True)
        centre = min(points, key=lambda point: log_error(step_size(point)))
    else:
        centre = math.log(near / (limit - near))
    bounds = centre - _GRID_SPACING, min(centre + _GRID_SPACING, highest)
    # Without noise the largest step is often the best, and a search would only creep up to it.
    if bounds[1] == highest and log_error(step_size(highest)) < log_error(step_size(highest - 0.1)):
        best = highest
    else:
        best = minimize_scalar(
            lambda point: log_error(step_size(point)),
            bounds=bounds,
            method="bounded",
            options={"xatol": _LOG_ODDS_TOLERANCE},
        ).x
    return _as_printed(step_size(best))


def fastest_constant_step(dynamics: Dynamics, error: float, limit: float) -> FastestStep | None:
    """Find the constant step size that reaches an error in the fewest steps.

    From any step size that reaches it, this asks for the best one over one step fewer, until
    that no longer reaches the error sooner.
    """
    fastest = _any_reaching_step(dynamics, error, limit)
    lr = None
    while fastest is not None and fastest.steps > 1:
        lr = _best_step_size(dynamics, fastest.steps - 1, limit, near=lr)
        steps = first_crossing(dynamics, Schedule(lr, "constant"), error)
        if steps is None or steps >= fastest.steps:
            break
        fastest = FastestStep(lr, steps)
    return fastest


def _as_printed(lr: float) -> float:
    return float(_PRINTED.create_decimal_from_float(lr))


def _any_reaching_step(dynamics: Dynamics, error: float, limit: float) -> FastestStep | None:
    """Halve the step size until its floor is below the error."""
    level = error**2 * dynamics.start
    if dynamics.never_learned() >= level:
        return None
    lr = limit / 2
    while dynamics.floor(lr) >= level:
        lr /= 2
    lr = _as_printed(_BELOW_FLOOR * lr)
    steps = first_crossing(dynamics, Schedule(lr, "constant"), error)
    return None if steps is None else FastestStep(lr, steps)
