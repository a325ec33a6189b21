"""Measure each degree's eigenvalue from how fast its part of the target is learned."""

from bisect import bisect_left

import numpy as np

from spectral import Problem
from spectral.schedule import Schedule
from spectral.sphere import Array
from validation.statistics import Measured, mean

_EARLY = 10.0
"""The fit uses steps until Σ η·Φ(1) reaches this, before finite width has had time to act."""


def fitting_steps(problem: Problem) -> Array:
    """Choose the steps that rates are fitted on. They do not depend on the outcome."""
    reach = _EARLY / problem.whole_kernel.trace
    candidates = np.unique(np.geomspace(1, problem.steps, 400).round().astype(int))
    last = candidates[max(0, bisect_left(problem.step_sizes.elapsed(candidates), reach) - 1)]
    return np.unique(np.ceil(last / np.array([8, 3, 1])).astype(int))


def fit_rate(remaining: Array, steps: Array, schedule: Schedule) -> Measured:
    """Fit β in E[remaining] = Π(1 - η_s β), for records of shape (runs, steps)."""
    from scipy.optimize import least_squares

    unit, average = 1 / max(schedule.elapsed(steps)[-1], 1e-300), remaining.mean(axis=0)
    fit = least_squares(lambda x: schedule.contraction(x * unit, steps)[:, 0] - average, [0.0])
    slope = fit.jac[:, 0]
    influence = remaining @ slope / max(slope @ slope, 1e-100)
    return Measured(float(fit.x[0] * unit), float(mean(influence).stderr * unit), len(remaining))
