"""Forecasts as a table, a figure and words."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike

from validation.forecasting.design import Shape
from validation.forecasting.record import Forecast, Status
from validation.reporting.figures import BLACK, PALETTE, Panel, Series, Style
from validation.reporting.results import Result, Row
from validation.reporting.runs import ERROR_LABEL, problem_title

_WIDTH_COLOURS = [colour for colour in range(len(PALETTE)) if colour != BLACK]


def forecast_result(forecasts: Sequence[Forecast], *, seed: int) -> Result:
    """Present the forecasts of one problem.

    Args:
        forecasts: One for each width.
        seed: The seed that they were made with, for the record.

    Returns:
        A result whose table has a row for each width and step.
    """
    first = forecasts[0]
    problem = first.problem
    widths = [own.width for own in forecasts]
    return Result(
        kind="forecast",
        title=(
            f"{problem_title(problem)}\n"
            f"depth {problem.architecture.depth}, {problem.init} initialisation"
        ),
        settings=problem.settings()
        | {"width": widths, "seed": seed, "precision": first.wanted_precision},
        panels=_panels(forecasts),
        findings={"forecasts": [_summary(own) for own in forecasts]},
        notes=[note for own in forecasts for note in forecast_notes(own)] + [_source(forecasts)],
        rows=[row for own in forecasts for row in _rows(own)],
    )


def forecast_series(forecast: Forecast, label: str, x: ArrayLike, colour: int) -> Series:
    """Show a forecast against `x`, shaded to the farther edge of its band on either side."""
    return Series(label, x, forecast.value, Style.EXACT, colour, forecast.high - forecast.value)


def forecast_notes(forecast: Forecast) -> list[str]:
    """Say what the error falls to at this width, why, and how that is known."""
    return [
        f"Width {forecast.width:,}: {_outcome(forecast)}",
        *_causes(forecast),
        *_basis(forecast),
    ]


def _outcome(forecast: Forecast) -> str:
    if forecast.status is Status.DIVERGES:
        return "training diverges, though the step is stable at infinite width. Lower lr."
    if forecast.status is Status.CANNOT_TELL:
        untold = forecast.steps[np.isnan(forecast.value)]
        if np.isfinite(forecast.high).all():
            bound = forecast.high[np.isnan(forecast.value)][0]
            return (
                f"by step {untold[0]:,} the error is below {bound:g} of its start. "
                "Rounding decides how far below, so no value is given there."
            )
        return (
            f"cannot tell at {len(untold)} of {len(forecast.steps)} checkpoints, from step "
            f"{untold[0]:,}. The stand-ins are too narrow, too erratic or diverge there. "
            "Ask for a precision, which allows wider ones, or train the real network."
        )
    return (
        f"at step {forecast.steps[-1]:,} the error is {forecast.value[-1]:.3g} of its start "
        f"(95% band {forecast.low[-1]:.3g} to {forecast.high[-1]:.3g}). "
        f"At infinite width it is {forecast.exact[-1]:.3g}."
    )


def _causes(forecast: Forecast) -> list[str]:
    if np.isnan(forecast.value).any():
        return []
    outside = (forecast.exact < forecast.low) | (forecast.exact > forecast.high)
    if not outside.any():
        return ["The exact curve lies inside the band at every checkpoint."]
    ratios = np.maximum(forecast.value, forecast.exact) / np.minimum(forecast.value, forecast.exact)
    at = int(np.argmax(np.where(outside, ratios, 0)))
    words = (
        f"The widest clear gap is at step {forecast.steps[at]:,}: {forecast.value[at]:.3g} "
        f"against the exact {forecast.exact[at]:.3g}."
    )
    if np.isfinite(forecast.movement[at]):
        words += (
            f" The kernel's movement gives {forecast.movement[at]:+.2g} of that, and its "
            f"randomness {forecast.randomness[at]:+.2g}."
        )
    return [words]


def _basis(forecast: Forecast) -> list[str]:
    if forecast.stand_ins == (Shape(forecast.width, 1),):
        words = f"This width was trained for real, in {forecast.runs:,} runs."
    else:
        shapes = ", ".join(map(_describe, forecast.stand_ins))
        words = f"The stand-ins (blocks × width) were {shapes}, in {forecast.runs:,} runs each."
    if forecast.precision > forecast.wanted_precision:
        words += (
            f" The budget ended with a band of up to {forecast.precision:.1%}, short of the "
            f"{100 * forecast.wanted_precision:g}% aimed at."
        )
    return [words]


def _source(forecasts: Sequence[Forecast]) -> str:
    if all(own.status is Status.TRAINED for own in forecasts):
        return "These curves are measured, not derived. Only `predicted` is theory."
    return "A forecast is measured on narrow networks, not derived. Only `predicted` is theory."


def _describe(shape: Shape) -> str:
    return f"{shape.blocks} × {shape.width}"


def _summary(forecast: Forecast) -> Row:
    return {
        "width": forecast.width,
        "status": forecast.status.value,
        "last_error": float(forecast.value[-1]),
        "precision": forecast.precision,
        "runs": forecast.runs,
        "stand_ins": ", ".join(map(_describe, forecast.stand_ins)),
    }


def _rows(forecast: Forecast) -> list[Row]:
    columns = {
        "step": forecast.steps,
        "predicted": forecast.exact,
        "forecast": forecast.value,
        "forecast_low": forecast.low,
        "forecast_high": forecast.high,
        "width": np.full(len(forecast.steps), forecast.width),
        "kernel_movement": forecast.movement,
        "kernel_randomness": forecast.randomness,
    }
    return [
        {name: values[row].item() for name, values in columns.items()}
        for row in range(len(forecast.steps))
    ]


def _panels(forecasts: Sequence[Forecast]) -> list[Panel]:
    first = forecasts[0]
    curves = [Series("exact curve", first.steps, first.exact, Style.EXACT, BLACK)]
    causes = []
    for index, own in enumerate(forecasts):
        colour, label = _WIDTH_COLOURS[index % len(_WIDTH_COLOURS)], f"width {own.width:,}"
        how = "" if own.status is Status.STAND_INS else f" ({own.status})"
        curves.append(forecast_series(own, label + how, own.steps, colour))
        causes.append(
            Series(f"movement, {own.width:,}", own.steps, own.movement, Style.EXACT, colour)
        )
        causes.append(
            Series(f"randomness, {own.width:,}", own.steps, own.randomness, Style.GUIDE, colour)
        )
    return [
        Panel("Measured forecast, with 95% band", "step", ERROR_LABEL, curves),
        Panel(
            "The gap's causes in the kernel", "step", "forecast − exact", causes, yscale="linear"
        ),
    ]
