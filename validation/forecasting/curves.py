"""Forecast a problem's learning curve at finite widths, and say what that would cost."""

import math
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial

import numpy as np
lazy from tqdm import tqdm

from network import Simulation
from network.models.initialisation import require_pairable
from network.work import training_work
from spectral import InputError, Prediction, Problem, limits, predict
from spectral.errors import require_type
from spectral.runtime.progress import obeys_progress, progress_bar
from validation.forecasting.measuring import Measurements
from validation.forecasting.record import Forecast
from validation.forecasting.report import forecast_result
from validation.forecasting.spending import Forecaster, expected_work
from validation.reporting.results import Result


@obeys_progress
def forecast(
    problem: Problem,
    *,
    width: int | Sequence[int],
    checkpoints: int | Sequence[int] | None = None,
    precision: float | None = None,
    seed: int = 0,
    threads: int | None = None,
    device: str = "auto",
    progress: bool = True,
) -> Result:
    """Give the learning curve of a network of finite width, from narrow stand-ins.

    Args:
        problem: What to learn, with which network and steps.
        width: The real width, or several.
        checkpoints: A count or a list of steps, as in `predict`.
        precision: The 95% band to reach at every step, as a share of the error. The default
            aims at 0.05, but stops at the cost of about 14 real runs of width 1000. A number
            allows 50 times that work.
        seed: Seeds the stand-ins. They share no random stream with `train`, under any seed.
        threads: How many runs train at once. It does not change the result.
        device: "cpu", "cuda" or "auto", as in `Simulation`.
        progress: Whether to show a progress bar.

    Returns:
        The table, figure and notes. `findings["forecasts"]` has each width's status.
    """
    forecasts = forecast_curves(
        problem,
        width=width,
        checkpoints=checkpoints,
        precision=precision,
        seed=seed,
        threads=threads,
        device=device,
        progress=progress,
    )
    return forecast_result(forecasts, seed=seed)


@obeys_progress
def forecast_curves(
    problem: Problem,
    *,
    width: int | Sequence[int],
    checkpoints: int | Sequence[int] | None = None,
    precision: float | None = None,
    seed: int = 0,
    threads: int | None = None,
    device: str = "auto",
    progress: bool = True,
) -> list[Forecast]:
    """Do as `forecast` does, but give plain records.

    Args:
        problem: What to learn, with which network and steps.
        width: The real width, or several.
        checkpoints: A count or a list of steps.
        precision: The band to reach, as in `forecast`.
        seed: Seeds the stand-ins.
        threads: How many runs train at once.
        device: Where they train.
        progress: Whether to show a progress bar.

    Returns:
        A record for each distinct width, in the order given. None depends on the other widths.
    """
    widths = checked_widths(problem, width)
    simulation = Simulation(seed=seed, checkpoints=checkpoints, device=device, threads=threads)
    require_precision(precision)
    measurements = Measurements(predict(problem, checkpoints=checkpoints), simulation)
    return [_forecast_at(measurements, own, precision, progress) for own in widths]


@contextmanager
def announcer(width: int, progress: bool) -> Iterator[Callable[[float, float], None]]:
    """Give what a `Forecaster` tells its progress to, which shows it as a bar."""
    title, layout = f"Forecasting width {width:,}", "{l_bar}{bar}| {elapsed}"
    with progress_bar(shown=progress, total=1, desc=title, bar_format=layout) as bar:
        yield partial(_show, bar)


def _forecast_at(
    measurements: Measurements,
    width: int,
    precision: float | None,
    progress: bool,
    most_work: float = math.inf,
) -> Forecast:
    with announcer(width, progress) as announce:
        return Forecaster(measurements, width, precision, announce, most_work).forecast()


def forecast_beside(
    prediction: Prediction, simulation: Simulation, wanted: bool | None, progress: bool
) -> Forecast | None:
    """Forecast a simulation's runs if that is wanted or, by default, costs no more than they do."""
    problem = prediction.problem
    if wanted is None:
        if forecast_cost(problem, simulation) > 1:
            return None
        most_work = training_work(problem, simulation)
    elif wanted:
        most_work = math.inf
    else:
        return None
    measurements = Measurements(prediction, simulation)
    return _forecast_at(measurements, simulation.width, None, progress, most_work)


def forecast_cost(problem: Problem, simulation: Simulation) -> float:
    """Estimate, with no training, what a forecast costs beside the runs that it would accompany.

    Args:
        problem: What is learned.
        simulation: The real runs. The forecast is for their width, with the default precision.

    Returns:
        The forecast's work over the runs' work. It may stop sooner, and spends more only where
        its first stand-ins cannot tell.
    """
    [width] = checked_widths(problem, simulation.width)
    return expected_work(problem, width) / training_work(problem, simulation)


def require_precision(precision: float | None) -> None:
    """Refuse a precision that is no share of the error."""
    if precision is not None and not limits.require_positive("precision", precision) < 1:
        raise InputError(f"precision is a share of the error, such as 0.03, not {precision:g}.")


def checked_widths(problem: Problem, width: int | Sequence[int]) -> list[int]:
    """Refuse what could not be trained for real, given enough memory."""
    require_type("problem", problem, Problem)
    if problem.kernel is not None:
        raise InputError("A forecast trains networks on their own kernel. Leave kernel out.")
    given = np.atleast_1d(np.asarray(width, dtype=object))
    widths = [limits.require_integer("width", own, 1, limits.WIDTH) for own in given]
    if not widths:
        raise InputError("Give at least one width.")
    for own in widths:
        require_pairable(own, problem.initialisation)
    return list(dict.fromkeys(widths))


def _show(bar: tqdm, done: float, planned: float) -> None:
    bar.total = planned
    bar.update(done - bar.n)
