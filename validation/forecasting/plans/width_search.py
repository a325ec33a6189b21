"""Find a width, and the steps, with which a real network reaches an error."""

import math
from collections.abc import Callable
from functools import cache

from network import Simulation
from spectral import Problem, limits, plan
from spectral.runtime.progress import obeys_progress
from validation.forecasting.curves import checked_widths, require_precision
from validation.forecasting.plans.horizons import Horizons
from validation.forecasting.plans.milestones import crossing
from validation.forecasting.plans.needed_width import NARROWEST
from validation.forecasting.plans.width_plan import WidthPlan
from validation.forecasting.record import Forecast
from validation.forecasting.spending import usual_budget

_FIRST_WIDTH, _LEAP = 4 * NARROWEST, 4
_WIDER = (2, 4)
"""These multiples of the chosen width show how steps trade against width."""
_PATIENCE = 2
"""A width may take this many times the steps of infinite width."""


@obeys_progress
def find_width(
    problem: Problem,
    *,
    error: float = 0.1,
    precision: float | None = None,
    seed: int = 0,
    threads: int | None = None,
    device: str = "auto",
    progress: bool = True,
) -> WidthPlan:
    """Find the narrowest power of two that reaches an error in good time, and the steps it needs.

    A width counts only if the upper edge of its forecast's 95% band reaches the error.

    Args:
        problem: What is learned, and with which step sizes. A width may take `problem.steps` steps,
            or twice the steps of infinite width if that is more.
        error: The share of the starting error to reach.
        precision: The band that a width which reaches the error must have, as in `forecast`. By
            default a band of 15% on the steps is enough too.
        seed: Seeds the stand-ins.
        threads: How many runs train at once.
        device: Where they train.
        progress: Whether to show progress bars.

    Returns:
        The `width` and the `steps`, and a table of the widths that were tried. If infinite width
        does not reach the error in steps that can be followed, none is tried, and both are None.
    """
    checked_widths(problem, NARROWEST)
    require_precision(precision)
    simulation = Simulation(seed=seed, device=device, threads=threads)
    infinite = plan(problem, error=error)
    horizons = Horizons(problem, error, infinite, simulation, precision, progress)
    if not horizons.exact_steps <= horizons.longest:
        return WidthPlan(problem, error, None, (), infinite)
    last = min(max(_PATIENCE * horizons.to_error, problem.steps), horizons.longest)
    # A width whose stand-ins cannot tell is passed over, since rescuing each would take too long.
    budget = usual_budget(problem.with_steps(last)) if precision is None else math.inf
    forecasts: list[Forecast] = []

    def is_sure(forecast: Forecast) -> bool:
        return math.isfinite(crossing(forecast, error).high)

    def is_enough(forecast: Forecast) -> bool:
        falls_short = math.isfinite(forecast.high[-1]) and not is_sure(forecast)
        return falls_short or horizons.knows_steps(forecast)

    @cache
    def reaches(width: int) -> bool:
        forecasts.append(horizons.forecast(width, last, is_enough, budget))
        return is_sure(forecasts[-1])

    width = narrowest_that(reaches, limits.WIDTH)
    if width is not None:
        for factor in _WIDER:
            if factor * width <= limits.WIDTH:
                reaches(factor * width)
    by_width = tuple(sorted(forecasts, key=lambda forecast: forecast.width))
    return WidthPlan(problem, error, width, by_width, infinite)


def narrowest_that(reaches: Callable[[int], bool], widest: int) -> int | None:
    """Leap up from cheap widths until one will do, and then halve it for as long as that does."""
    width = _FIRST_WIDTH
    while not reaches(width):
        if 2 * width > widest:
            return None
        width *= _LEAP if _LEAP * width <= widest else 2
    while width > NARROWEST and reaches(width // 2):
        width //= 2
    return width
