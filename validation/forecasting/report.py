"""Forecasts as a table, a figure and words."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike

from spectral import Prediction
from spectral.arrays import Array
from spectral.domains.data.scoring.scores import scores_in_words
from validation.forecasting.design import Shape
from validation.forecasting.record import Cause, Forecast, Status
from validation.reporting.figures import BLACK, GREEN, ORANGE, PALETTE, Panel, Series, Style
from validation.reporting.results import Result, Row, rows_of
from validation.reporting.runs import ERROR_LABEL, bound_series, problem_title

_WIDTH_COLOURS = [own for own in range(len(PALETTE)) if own not in (BLACK, GREEN, ORANGE)]
"""The other colours belong to the exact curve and the bounds."""
_OPENERS = {
    Cause.MOVEMENT: "The kernel's movement opens",
    Cause.RANDOMNESS: "The starting kernel's randomness opens",
    Cause.BOTH: "The kernel's movement and its randomness together open",
}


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
    predicted = first.prediction.table()["predicted"]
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
        notes=_notes(forecasts),
        rows=[row for own in forecasts for row in _rows(own, predicted)],
    )


def forecast_series(forecast: Forecast, label: str, x: ArrayLike, colour: int) -> Series:
    """Show a forecast against `x`, shaded to the farther edge of its band on either side."""
    return Series(label, x, forecast.value, Style.EXACT, colour, forecast.high - forecast.value)


def _notes(forecasts: Sequence[Forecast]) -> list[str]:
    """Say first what the error falls to at each width, then why, and how that is known."""
    prediction = forecasts[0].prediction
    return [
        *(f"Width {own.width:,}: {outcome(own)}" for own in forecasts),
        _source(forecasts),
        *(" ".join([f"Width {own.width:,}:", *causes(own), basis(own)]) for own in forecasts),
        *_scores(prediction),
        *prediction.remarks(),
        prediction.bounds_remark(),
    ]


def _scores(prediction: Prediction) -> list[str]:
    """Give the last held-out error and accuracy, which are known only at infinite width."""
    return [
        f"Only the training error is forecast. At infinite width: {sentence}"
        for sentence in scores_in_words(prediction.scores)
    ]


def outcome(forecast: Forecast) -> str:
    """Say where the curve ends, or why that is not known."""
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


def causes(forecast: Forecast) -> list[str]:
    """Say what opens the gap to the exact curve, and how wide it gets, where that can be told."""
    if (first := forecast.opening) is None:
        is_whole = np.isfinite(forecast.value).all()
        return ["The exact curve lies inside the forecast's band throughout."] if is_whole else []
    sentences = []
    if forecast.cause is not None:
        sentences.append(
            f"{_OPENERS[forecast.cause]} the gap: at step {forecast.steps[first]:,}, movement adds "
            f"{forecast.movement[first]:+.2g} to the exact {forecast.exact[first]:.3g}, and "
            f"randomness {forecast.randomness[first]:+.2g}."
        )
    widest = int(np.argmax(forecast.clear_gaps))
    sentences.append(
        f"The gap is widest at step {forecast.steps[widest]:,}: {forecast.value[widest]:.3g} "
        f"against the exact {forecast.exact[widest]:.3g}."
    )
    return [" ".join(sentences)]


def basis(forecast: Forecast) -> str:
    """Say what was trained, and whether the band is as narrow as was wanted."""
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
    return words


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


def forecast_columns(forecast: Forecast) -> dict[str, Array]:
    """Give the forecast and its band under their columns' names."""
    return {
        "forecast": forecast.value,
        "forecast_low": forecast.low,
        "forecast_high": forecast.high,
    }


def _rows(forecast: Forecast, predicted: Array) -> list[Row]:
    columns = {
        "step": forecast.steps,
        "predicted": predicted,
        **forecast_columns(forecast),
        "width": np.full(len(forecast.steps), forecast.width),
        "kernel_movement": forecast.movement,
        "kernel_randomness": forecast.randomness,
    }
    return rows_of(columns)


def _panels(forecasts: Sequence[Forecast]) -> list[Panel]:
    first = forecasts[0]
    curves = [Series("exact curve", first.steps, first.exact, Style.EXACT, BLACK)]
    parts = []
    for index, own in enumerate(forecasts):
        colour, label = _WIDTH_COLOURS[index % len(_WIDTH_COLOURS)], f"width {own.width:,}"
        how = "" if own.status is Status.STAND_INS else f" ({own.status})"
        curves.append(forecast_series(own, label + how, own.steps, colour))
        parts.append(
            Series(f"movement, {own.width:,}", own.steps, own.movement, Style.EXACT, colour)
        )
        parts.append(
            Series(f"randomness, {own.width:,}", own.steps, own.randomness, Style.GUIDE, colour)
        )
    curves += bound_series(first.prediction, first.steps)
    return [
        Panel("Measured forecast, with 95% band", "step", ERROR_LABEL, curves),
        Panel("The gap's causes in the kernel", "step", "forecast − exact", parts, yscale="linear"),
    ]
