"""A plan for a network of finite width."""

import math
from dataclasses import replace

from network import Simulation
from spectral import Problem, Table, limits, plan
from spectral.predictions.planning import WIDTH_ADVICE
from spectral.predictions.stability import diverges
from spectral.runtime.progress import obeys_progress
from validation.forecasting.curves import checked_widths, require_precision
from validation.forecasting.plans.horizons import Horizons
from validation.forecasting.plans.milestones import Banded, Plateau, crossing, plateau
from validation.forecasting.plans.needed_width import needed_width
from validation.forecasting.record import Forecast, Status
from validation.forecasting.report import basis, outcome
from validation.reporting.results import Row

_AT_WIDTH = ("steps_to_error", "floor")
"""The infinite network's rows of these names get the ending `_infinite`."""
_COUNTS = ("steps_to_error", "stable", "width_for_10_percent")


@obeys_progress
def plan_at_width(
    problem: Problem,
    *,
    width: int,
    error: float = 0.1,
    precision: float | None = None,
    seed: int = 0,
    threads: int | None = None,
    device: str = "auto",
    progress: bool = True,
) -> Table:
    """Answer the questions of `spectral.plan` for a real width, from forecasts.

    Args:
        problem: What is learned, and with which step sizes. Training is followed for as long as
            the answers need, up to about two minutes of one core or `problem.steps`.
        width: The real width.
        error: The share of the starting error to reach.
        precision: The band that the forecast for `width` must reach, as in `forecast`. By default
            a band of 15% on the steps is enough too.
        seed: Seeds the stand-ins.
        threads: How many runs train at once.
        device: Where they train.
        progress: Whether to show progress bars.

    Returns:
        A table of `quantity`, `value`, the 95% band `low` and `high`, and `meaning`. Its first
        rows are `steps_to_error`, `floor`, `stable` (1 or 0) and `width_for_10_percent`. The rows
        of `plan` follow. A value that cannot be told is empty, and the notes say why.
    """
    [width] = checked_widths(problem, limits.require_integer("width", width, 1, limits.WIDTH))
    require_precision(precision)
    simulation = Simulation(seed=seed, device=device, threads=threads)
    infinite = plan(problem, error=error)
    if diverges(problem):
        answer = f"lr {problem.lr:g} diverges even at infinite width, so no network was tried."
        rows = [_row("stable", Banded(0), "0, since the step is above stable_lr")]
        return _joined(rows, answer, [], infinite, width)

    horizons = Horizons(problem, error, infinite, simulation, precision, progress)
    forecast = horizons.follow(width)
    steps, floor = crossing(forecast, error), plateau(forecast, horizons.exact_floor)
    held_to = horizons.to_error
    wide_enough = needed_width(horizons.trials(forecast), forecast, held_to, limits.WIDTH)
    at, last = f"at width {width:,}", forecast.steps[-1]
    window = f", as its mean from step {last // 2:,} to {last:,}" if floor.level.is_known else ""
    rows = [
        _row("steps_to_error", steps, f"to {error:g} of the starting error, {at}"),
        _row("floor", floor.level, f"where the error settles{window}, {at}"),
        _row("stable", _stability(forecast), f"1 if lr {problem.lr:g} holds that long, {at}"),
        _row(
            "width_for_10_percent",
            wide_enough,
            f"from here on the exact curve holds to 10%, up to step {held_to:,}",
        ),
    ]
    details = [
        *_on_floor(forecast, floor),
        *_on_width(wide_enough),
        f"The rows for a width are measured, not derived. {basis(forecast)}",
    ]
    answer = f"At width {width:,}, {_answer(forecast, steps, floor, error)}"
    return _joined(rows, answer, details, infinite, width)


def _stability(forecast: Forecast) -> Banded:
    if forecast.status is Status.DIVERGES:
        return Banded(0)
    return Banded(1) if math.isfinite(forecast.high[-1]) else Banded()


def _row(name: str, found: Banded, meaning: str) -> Row:
    value, low, high = found.counts() if name in _COUNTS else found.rounded()
    return {"quantity": name, "value": value, "low": low, "high": high, "meaning": meaning}


def _answer(forecast: Forecast, steps: Banded, floor: Plateau, error: float) -> str:
    goal, last = f"{error:g} of its start", forecast.steps[-1]
    if steps.is_known:
        count, low, high = steps.counts()
        band = f"{low:,} or more" if high is None else f"{low:,} to {high:,}"
        return f"the error falls to {goal} in about {count:,} steps (95%: {band})."
    if forecast.status in (Status.DIVERGES, Status.CANNOT_TELL):
        return outcome(forecast)
    if floor.is_level:
        return (
            f"the error levels off at {floor.level.value:.2g}, and has not fallen to {goal} by "
            f"step {last:,}. Lower lr or noise, or widen the network."
        )
    return (
        f"the error has not fallen to {goal} by step {last:,}, where it is "
        f"{forecast.value[-1]:.2g}. Raise steps to look further, if the schedule goes on."
    )


def _on_floor(forecast: Forecast, floor: Plateau) -> list[str]:
    if floor.level.is_known:
        trend = "sinks" if floor.sinking > 0 else "rises"
        return [
            "A finite network has no last floor, since it goes on learning. This is its level once "
            f"the exact curve has settled. There it {trend} by about {abs(floor.sinking):.0%} for "
            "each doubling of the steps."
        ]
    if math.isnan(forecast.value[-1]):
        return []
    return [
        f"No floor is given for this width, since the exact curve has not settled by step "
        f"{forecast.steps[-1]:,}. There the error is {forecast.value[-1]:.2g}."
    ]


def _on_width(wide_enough: Banded) -> list[str]:
    if wide_enough.is_known:
        return []
    if math.isfinite(wide_enough.high):
        return [f"The exact curve holds even at width {wide_enough.high}, the narrowest tried."]
    return ["No width was found from which the exact curve holds to 10%."]


def _joined(rows: list[Row], answer: str, details: list[str], infinite: Table, width: int) -> Table:
    """Put the answers for a width in front of the plan at infinite width."""
    for row in infinite.rows():
        ending = "_infinite" if row["quantity"] in _AT_WIDTH else ""
        rows.append(row | {"quantity": row["quantity"] + ending})
    notes, leading = [own for own in infinite.notes if own != WIDTH_ADVICE], infinite.leading_notes
    notes = [answer, *notes[:leading], *details, *notes[leading:]]
    table = Table.of_rows(rows, *notes, **infinite.settings, width=width)
    return replace(table, leading_notes=1 + leading, rows_in_notes=infinite.rows_in_notes)
