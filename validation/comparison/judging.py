"""Hold trained runs against a kernel's predictions, and record what they show."""

from dataclasses import dataclass, replace

import numpy as np

from network import Runs, Simulation
from spectral import InputError, Prediction, Problem, Table, predict
from spectral.arrays import Array
from validation.comparison.departures import (
    Bound,
    Gaps,
    judge_bound,
    luck_of_draw,
    paired_error,
    parting_index,
)
from validation.comparison.pairing import last_paired_step, pair
from validation.comparison.rates import Rate, fitting_steps, measure_rates
from validation.comparison.speed import Speed, measure_speed, speed_remedy
from validation.comparison.verdict import Remedy, Verdict, runs_needed
from validation.comparison.whole_curve import WholeCurve, judge_forecast
from validation.forecasting.record import Forecast
from validation.reporting.statistics import Measured, normalised_error


@dataclass(frozen=True)
class Comparison:
    """What one set of runs says about one prediction.

    Attributes:
        runs: The trained networks.
        prediction: The curve and bounds that they were held against.
        verdict: The outcome, for infinite width.
        observed: The error over its start at `runs.steps`, as `value` and `stderr`.
        speed: How fast the runs start, over the predicted speed.
        rates: Each main degree's measured rate of learning, beside its eigenvalue.
        rates_fitted_to_step: The last step that those rates rest on.
        paired_to_step: The last step at which each run has an infinite-width twin.
        parting_step: The step from which the runs' error clearly leaves the predicted curve.
        bounds: The outcome for each bound that applies, by its column's name.
        remedy: What would settle an inconclusive verdict.
        whole_curve: The outcome for the forecast at the runs' width, if one was given.
    """

    runs: Runs
    prediction: Prediction
    verdict: Verdict
    observed: Measured
    speed: Speed
    rates: list[Rate]
    rates_fitted_to_step: int
    paired_to_step: int
    parting_step: int | None
    bounds: dict[str, Bound]
    remedy: Remedy | None
    whole_curve: WholeCurve | None

    @property
    def finite_width_from_step(self) -> int | None:
        """The parting step, if the evidence puts it down to finite width."""
        return self.parting_step if self.verdict == Verdict.AGREES_EARLY else None


def needed_steps(problem: Problem, simulation: Simulation) -> Array:
    """List the checkpoints that `compare` needs. They are the same for every kernel.

    Args:
        problem: What the runs will learn.
        simulation: The networks that will be trained.

    Returns:
        The steps, in order.
    """
    paired = last_paired_step(problem, simulation)
    return np.unique([0, 1, *fitting_steps(problem, simulation), paired])


def compare(runs: Runs, prediction: Prediction, forecast: Forecast | None = None) -> Comparison:
    """Judge a prediction by runs that are already trained.

    Args:
        runs: Networks that were trained with `needed_steps` among their checkpoints.
        prediction: For the runs' problem, with any kernel, at all of the runs' checkpoints.
        forecast: For the runs' problem and width, at any of their checkpoints.

    Returns:
        The verdict, and the measurements behind it.
    """
    problem, simulation, theory = runs.problem, runs.simulation, prediction.problem
    needed, fitting = needed_steps(problem, simulation), fitting_steps(problem, simulation)
    _require_match(runs, prediction, needed)
    if forecast is not None:
        _require_own_forecast(runs, forecast)
    twins = pair(runs, theory.training_kernel)
    speed = measure_speed(runs, twins.at(needed))
    rates = measure_rates(theory, twins.at(fitting), speed)

    observed = normalised_error(runs.records["squared_error"])
    rows = np.searchsorted(prediction.steps, runs.steps)
    curve, cancelled = prediction.error[rows], np.zeros(len(rows))
    curve_stderr = prediction.error_stderr[rows]
    unpaired = Gaps(observed, curve, luck_of_draw(runs, curve), curve_stderr)
    paired = Gaps(paired_error(problem, twins, curve), curve, cancelled, cancelled)
    partings = [index for gaps in (unpaired, paired) if (index := parting_index(gaps)) is not None]

    remedy = None
    differs = Verdict.DISAGREES in (speed.verdict, *(rate.verdict for rate in rates))
    if differs or (partings and _own_kernel_explains(runs, theory, [unpaired, paired])):
        verdict = Verdict.DISAGREES
    elif speed.verdict == Verdict.INCONCLUSIVE:
        verdict, remedy = Verdict.INCONCLUSIVE, speed_remedy(speed, runs)
    elif partings:
        verdict = Verdict.AGREES_EARLY
    elif unpaired.has_large_gap:
        verdict, remedy = Verdict.INCONCLUSIVE, _gap_remedy(unpaired)
    else:
        verdict = Verdict.AGREES

    return Comparison(
        runs=runs,
        prediction=prediction,
        verdict=verdict,
        observed=observed,
        speed=speed,
        rates=rates,
        rates_fitted_to_step=int(fitting[-1]),
        paired_to_step=int(twins.steps[-1]),
        parting_step=int(runs.steps[min(partings)]) if partings else None,
        bounds={
            name: judge_bound(replace(unpaired, curve=bound[rows]), runs.steps)
            for name, bound in bound_curves(prediction.table()).items()
            if np.isfinite(bound[rows]).any()
        },
        remedy=remedy,
        whole_curve=None if forecast is None else judge_forecast(runs, forecast),
    )


def bound_curves(table: Table) -> dict[str, Array]:
    """Pick each of the paper's bounds from a prediction's table, by its column's name."""
    names = [name for name in table.columns if name.startswith(("corollary4", "theorem3"))]
    return {name: table[name] for name in names}


def _gap_remedy(gaps: Gaps) -> Remedy:
    def settles(count: int) -> bool:
        return bool(gaps.with_runs(count).clear.any())

    return Remedy(runs=runs_needed(settles, gaps.observed.runs))


def _own_kernel_explains(runs: Runs, theory: Problem, tests: list[Gaps]) -> bool:
    """Say whether the network's own kernel, at infinite width, closes most of a clear gap.

    Then the fault lies with the kernel under test, in modes too slow to show at the start.
    """
    if theory.kernel is None:
        return False
    own = predict(runs.problem, checkpoints=runs.steps).error
    for gaps in tests:
        closed = np.abs(replace(gaps, curve=own).size) < np.abs(gaps.size) / 2
        if np.any(closed & (gaps.clear != 0)):
            return True
    return False


def _require_match(runs: Runs, prediction: Prediction, needed: Array) -> None:
    theirs = prediction.problem.settings()
    theirs.pop("kernel", None)
    if runs.problem.settings() != theirs:
        raise InputError("The prediction is for another problem. Only its kernel may differ.")
    if not np.isin(needed, runs.steps).all():
        raise InputError(f"A comparison needs runs with the checkpoints {needed.tolist()}.")
    if not np.isin(runs.steps, prediction.steps).all():
        raise InputError("The prediction must cover the runs' steps. Give checkpoints=runs.steps.")


def _require_own_forecast(runs: Runs, forecast: Forecast) -> None:
    same_problem = forecast.problem.settings() == runs.problem.settings()
    if not same_problem or forecast.width != runs.simulation.width:
        raise InputError("The forecast is for another problem or width than the runs.")
    if not np.isin(forecast.steps, runs.steps).all():
        raise InputError("The forecast has steps at which the runs were not measured.")
