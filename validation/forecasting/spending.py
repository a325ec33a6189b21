"""Add runs, or widen the stand-ins, until a forecast is precise enough or its budget is spent."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from network.work import run_work
from spectral import Problem
from spectral.arrays import Array
from validation.forecasting.design import (
    Arm,
    Design,
    arm_work,
    design_work,
    first_design,
    widened,
)
from validation.forecasting.extrapolation import Estimate, extrapolate
from validation.forecasting.measuring import Measurements
from validation.forecasting.record import RESOLUTION, Forecast, Status

USUAL_PRECISION = 0.05
_FEWEST_RUNS, _MOST_RUNS = 12, 10_000
_RUNS_AT_ONCE = 64
"""Progress is shown after at most this many runs."""
_GREATEST_GROWTH = 4
"""A spread from a few runs is a poor guide to how many are needed, so they grow in stages."""
_YARDSTICK_WIDTH, _YARDSTICK_RUNS, _YARDSTICK_POINTS = 1000, 14, 200
"""The usual budget is what this much real training costs, whatever the real width."""
_LEAST_BUDGET = 1e11
"""This is a few seconds on one core."""
_FOR_A_PRECISION, _FOR_A_RESCUE = 50, 8
"""The budget grows by these factors for a requested precision, or where it cannot yet tell."""
_WIDEST_BAND = math.log(1.5)
"""Beyond this, the stand-ins are too far from the real network to trust even their band."""
_ROUNDING_REACH = 10
"""Rounding in float32 can leave a real network this far above the resolution."""
_EXTRAPOLATION_SHARE = 0.8
"""Once extrapolation takes this share of the wanted band, more runs are of little use."""


def usual_budget(problem: Problem) -> float:
    """Give the work that a forecast may spend if no precision is asked for."""
    one_run = run_work(problem, width=_YARDSTICK_WIDTH, test_points=_YARDSTICK_POINTS)
    return max(_LEAST_BUDGET, _YARDSTICK_RUNS * one_run)


def expected_work(problem: Problem, width: int) -> float:
    """Give the most that a usual forecast costs, unless its first stand-ins cannot tell."""
    budget = usual_budget(problem)
    return max(budget, _FEWEST_RUNS * design_work(problem, first_design(problem, width, budget)))


@dataclass
class Forecaster:
    """Makes the forecast for one width. Other widths change only how much is already trained.

    Args:
        measurements: Trains the stand-ins.
        width: The real width.
        precision: The band to reach, or None for the usual one within the usual budget.
        announce: Is told the work that has been done, and the work planned so far.
        most_work: Caps the budget. The first runs are trained in any case.
    """

    measurements: Measurements
    width: int
    precision: float | None
    announce: Callable[[float, float], None]
    most_work: float = math.inf
    _runs: dict[Arm, int] = field(default_factory=dict, init=False)

    def forecast(self) -> Forecast:
        """Train stand-ins until no further step is needed or can be paid for."""
        # Work goes as 1/precision², and a finer precision deserves wider stand-ins from the start.
        effort = min((USUAL_PRECISION / self._wanted) ** 2, _FOR_A_RESCUE)
        design = first_design(self._problem, self.width, effort * usual_budget(self._problem))
        runs = _FEWEST_RUNS
        while True:
            estimate = self._estimate(design, runs)
            record = self._record(design, runs, estimate)
            if self._is_enough(record):
                return replace(record, wanted_precision=math.inf)
            following = self._next_step(design, runs, estimate.only(~(estimate.value < RESOLUTION)))
            if following is None:
                return record
            design, runs = following

    def _is_enough(self, forecast: Forecast) -> bool:
        """Say whether to stop before the whole curve is as precise as was wanted."""
        return False

    @property
    def _problem(self) -> Problem:
        return self.measurements.prediction.problem

    @property
    def _wanted(self) -> float:
        return USUAL_PRECISION if self.precision is None else self.precision

    def _work(self, runs: dict[Arm, int]) -> float:
        return sum(count * arm_work(self._problem, arm) for arm, count in runs.items())

    def _estimate(self, design: Design, runs: int) -> Estimate:
        return self._extrapolate(design, self._measure(design.arms, runs))

    def _measure(self, arms: Sequence[Arm], runs: int) -> dict[Arm, Array]:
        planned = self._runs | {arm: max(runs, self._runs.get(arm, 0)) for arm in arms}
        squared = {}
        for arm in arms:
            for count in [*range(self._runs.get(arm, 0), runs, _RUNS_AT_ONCE)[1:], runs]:
                squared[arm] = self.measurements.squared_errors(arm, count)
                self._runs[arm] = max(count, self._runs.get(arm, 0))
                self.announce(self._work(self._runs), self._work(planned))
        return squared

    def _extrapolate(self, design: Design, squared: dict[Arm, Array]) -> Estimate:
        prediction = self.measurements.prediction
        return extrapolate(design, squared, prediction.error, prediction.error_stderr)

    def _next_step(
        self, design: Design, runs: int, estimate: Estimate
    ) -> tuple[Design, int] | None:
        goal = math.log1p(self._wanted)
        tells = bool(np.all(estimate.margin <= _WIDEST_BAND))
        if tells and estimate.margin.max() <= goal:
            return None
        diverged = bool(np.isnan(estimate.value).any())
        left = min(self._budget(tells, diverged), self.most_work) - self._work(self._runs)
        bearable = _EXTRAPOLATION_SHARE * (goal if tells else _WIDEST_BAND)
        if not design.is_real and (diverged or estimate.allowance.max() > bearable):
            wider = widened(self._problem, design)
            # Starting afresh pays only if the wider stand-ins get as many runs.
            if runs * design_work(self._problem, wider) <= left:
                return wider, _FEWEST_RUNS
        if diverged:
            return None
        room = np.sqrt(goal**2 - np.minimum(estimate.allowance, _EXTRAPOLATION_SHARE * goal) ** 2)
        needed = math.ceil(runs * min(np.max(estimate.sampling / room) ** 2, _GREATEST_GROWTH))
        if needed <= runs:
            return None
        affordable = runs + int(left / design_work(self._problem, design))
        # Very small additions would stop at the first lucky dip in the spread.
        following = min(max(needed, runs + runs // 4), affordable, _MOST_RUNS)
        return (design, following) if following > runs else None

    def _budget(self, tells: bool, diverged: bool) -> float:
        usual = expected_work(self._problem, self.width)
        if self.precision is not None and not diverged:
            return _FOR_A_PRECISION * usual
        return usual if tells else _FOR_A_RESCUE * usual

    def _record(self, design: Design, runs: int, estimate: Estimate) -> Forecast:
        prediction = self.measurements.prediction
        # Real runs need no extrapolation, so their band holds however wide it is.
        told = np.isfinite(estimate.margin) & (design.is_real | (estimate.margin <= _WIDEST_BAND))
        rounding = estimate.value < RESOLUTION
        told &= ~rounding
        value, lazy = (np.where(told, curve, np.nan) for curve in (estimate.value, estimate.lazy))
        reach = np.exp(np.where(told, estimate.margin, np.nan))
        return Forecast(
            prediction=prediction,
            width=self.width,
            status=self._status(design, runs, bool(told.all())),
            value=value,
            low=np.where(rounding, 0, value / reach),
            high=np.where(rounding, _ROUNDING_REACH * RESOLUTION, value * reach),
            movement=value - lazy,
            randomness=lazy - prediction.error,
            stand_ins=tuple(dict.fromkeys([design.main, design.split, design.small])),
            runs=runs,
            wanted_precision=self._wanted,
            work=self._work(self._runs),
        )

    def _status(self, design: Design, runs: int, all_told: bool) -> Status:
        def diverged(arm: Arm) -> bool:
            trained = min(runs, self._runs.get(arm, 0))
            return bool(np.isnan(self.measurements.squared_errors(arm, trained)).any())

        if all_told:
            return Status.TRAINED if design.is_real else Status.STAND_INS
        # If a lazy stand-in diverges too, its narrowness may be to blame.
        too_narrow = not design.is_real and diverged(design.lazy(design.main))
        if diverged(design.matched(design.main)) and not too_narrow:
            return Status.DIVERGES
        return Status.CANNOT_TELL
