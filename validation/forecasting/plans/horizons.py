"""Follow a forecast for as many steps as a plan needs, within a budget."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from network import Simulation
from spectral import Problem, limits, predict
from spectral.dynamics.schedule import checkpoint_steps
from spectral.dynamics.searches import first_crossing
from validation.forecasting.curves import forecaster
from validation.forecasting.plans.milestones import crossing, plateau
from validation.forecasting.record import Forecast
from validation.forecasting.spending import usual_budget

_MOST_WORK = 3e12
"""One forecast may take about two minutes of one core, unless the problem's own steps take more."""
_PRICED_STEPS = 10**6
_SETTLED = 1.05
"""The exact curve has settled when it is within this factor of its floor."""
_PAST_CROSSING, _PAST_SETTLING, _GROWTH = 2, 2, 3
_EVEN_STRIDES, _EARLY_STEPS, _EARLIEST = 12, 16, 0.03
_TRIAL_STRIDES = 8


@dataclass
class Horizons:
    """Chooses how far to forecast.

    Args:
        problem: What is learned. Its steps are always followed, whatever they cost.
        error: The error to reach.
        exact_steps: When the exact curve reaches it, or NaN.
        exact_floor: Where the exact curve settles, or NaN.
        simulation: Gives the seed, device and threads.
        precision: As in `forecast`.
        progress: Whether to show progress bars.
    """

    problem: Problem
    error: float
    exact_steps: float
    exact_floor: float
    simulation: Simulation
    precision: float | None
    progress: bool

    @cached_property
    def longest(self) -> int:
        """The most steps that the budget and the schedule allow."""
        price = usual_budget(self.problem.with_steps(_PRICED_STEPS)) / _PRICED_STEPS
        most = min(max(self.problem.steps, int(_MOST_WORK / price)), limits.STEPS)
        return self.problem.step_sizes.length(most)

    @property
    def to_error(self) -> int:
        """The steps until the exact curve reaches the error, or else the problem's own."""
        wanted = self.exact_steps if math.isfinite(self.exact_steps) else self.problem.steps
        return min(int(wanted), self.longest)

    def trials(self) -> Callable[[int], Forecast]:
        """Give a function from a width to its forecast up to `to_error`, on the usual budget.

        A width that cannot be told on that budget is far from the exact curve in any case.
        """
        problem = self.problem.with_steps(self.to_error)
        prediction = predict(problem, checkpoints=_TRIAL_STRIDES)
        return forecaster(prediction, self.simulation, None, self.progress, usual_budget(problem))

    def _forecast(self, width: int, steps: int) -> Forecast:
        early = np.geomspace(max(1, _EARLIEST * self.to_error), steps, _EARLY_STEPS).astype(int)
        chosen = [*early, *checkpoint_steps(steps, _EVEN_STRIDES), self.to_error]
        prediction = predict(self.problem.with_steps(steps), checkpoints=chosen)
        return forecaster(prediction, self.simulation, self.precision, self.progress)(width)

    def follow(self, width: int) -> Forecast:
        """Forecast until the error is reached or has settled, or as far as can be afforded."""
        steps = min(max(_PAST_CROSSING * self.to_error, self._to_floor), self.longest)
        while True:
            forecast = self._forecast(width, steps)
            has_answer = crossing(forecast, self.error).is_known
            has_settled = plateau(forecast, self.exact_floor).is_level
            is_told = np.isfinite(forecast.value).all()
            if has_answer or has_settled or not is_told or steps == self.longest:
                return forecast
            steps = min(_GROWTH * steps, self.longest)

    @property
    def _to_floor(self) -> int:
        """The steps that would show the floor, or 0 if it is out of reach."""
        level = _SETTLED * self.exact_floor
        if not 0 < level < 1:
            return 0
        settling = first_crossing(self.problem.dynamics, self.problem.step_sizes, level)
        if settling is None or _PAST_SETTLING * settling > self.longest:
            return 0
        return _PAST_SETTLING * settling
