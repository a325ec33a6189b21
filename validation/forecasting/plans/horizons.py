"""Follow a forecast for as many steps as a plan needs, within a budget."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from network import Simulation
from spectral import Problem, Table, limits, predict
from spectral.dynamics.schedule import checkpoint_steps
from spectral.dynamics.searches import first_crossing
from validation.forecasting.measuring import Measurements
from validation.forecasting.plans.milestones import crossing, planned, plateau
from validation.forecasting.plans.thrift import thrifty_forecast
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
        infinite: The table of `plan` for both.
        simulation: Gives the seed, device and threads.
        precision: As in `forecast`.
        progress: Whether to show progress bars.
    """

    problem: Problem
    error: float
    infinite: Table
    simulation: Simulation
    precision: float | None
    progress: bool
    _by_steps: dict[int, Measurements] = field(default_factory=dict, init=False)

    @property
    def exact_steps(self) -> float:
        """When the exact curve reaches the error, or NaN."""
        return planned(self.infinite, "steps_to_error")

    @property
    def exact_floor(self) -> float:
        """Where the exact curve settles, or NaN."""
        return planned(self.infinite, "floor")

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

    def measurements(self, steps: int) -> Measurements:
        """Give the stand-ins that train for so many steps. All widths share them."""
        if steps not in self._by_steps:
            first = max(1, _EARLIEST * self.to_error)
            early = np.geomspace(first, steps, _EARLY_STEPS).astype(int)
            chosen = [*early, *checkpoint_steps(steps, _EVEN_STRIDES), self.to_error]
            prediction = predict(self.problem.with_steps(steps), checkpoints=chosen)
            self._by_steps[steps] = Measurements(prediction, self.simulation)
        return self._by_steps[steps]

    def trials(self, first: Forecast) -> Callable[[int], Forecast]:
        """Give a function from a width to its forecast up to `to_error`, on the usual budget.

        It reuses the stand-ins of a forecast that `follow` gave. A width that cannot be told on
        that budget is far from the exact curve in any case.
        """
        strides = checkpoint_steps(self.to_error, _TRIAL_STRIDES)
        steps = np.unique(first.steps[np.searchsorted(first.steps, strides)])
        shorter = self.measurements(first.problem.steps).shortened(steps)
        budget = usual_budget(shorter.prediction.problem)
        return lambda width: thrifty_forecast(shorter, width, self.progress, most_work=budget)

    def forecast(
        self,
        width: int,
        steps: int,
        is_enough: Callable[[Forecast], bool],
        most_work: float = math.inf,
    ) -> Forecast:
        """Forecast so many steps, and stop adding runs once that is precise or enough."""
        return thrifty_forecast(
            self.measurements(steps),
            width,
            self.progress,
            precision=self.precision,
            is_enough=is_enough,
            most_work=most_work,
        )

    def follow(self, width: int) -> Forecast:
        """Forecast until the error is reached or has settled, or as far as can be afforded."""
        steps = min(max(_PAST_CROSSING * self.to_error, self._to_floor), self.longest)
        while True:
            forecast = self.forecast(width, steps, self._answers_all)
            has_answer = crossing(forecast, self.error).is_known
            has_settled = plateau(forecast, self.exact_floor).is_level
            is_told = np.isfinite(forecast.value).all()
            if has_answer or has_settled or not is_told or steps == self.longest:
                return forecast
            steps = min(_GROWTH * steps, self.longest)

    def _answers_all(self, forecast: Forecast) -> bool:
        """Say whether the steps and the stability are known, and no floor needs more runs."""
        has_floor = plateau(forecast, self.exact_floor).level.is_known
        is_told = math.isfinite(forecast.high[-1])
        return is_told and not has_floor and self.knows_steps(forecast)

    def knows_steps(self, forecast: Forecast) -> bool:
        """Say whether the steps to the error need no more runs. A `precision` overrules that."""
        return self.precision is None and crossing(forecast, self.error).is_sharp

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
