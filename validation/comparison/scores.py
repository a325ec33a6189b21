"""The runs' held-out error and accuracy, beside those at infinite width."""

import math
from collections.abc import Callable

import numpy as np

from network import Runs
from network.probes.error import record_name
from spectral import Prediction
from spectral.arrays import Array
from spectral.domains.data.scoring.scores import ACCURACY, HELD_OUT, WORDS, score_names, written
from validation.reporting.figures import BLACK, BLUE, GREY, ORANGE, Panel, Series, Style
from validation.reporting.runs import ERROR_LABEL, observed_series
from validation.reporting.statistics import Measured, mean, normalised_error


def observed_scores(runs: Runs) -> dict[str, Measured]:
    """Average each score that the data has over the runs, at their checkpoints."""
    data = runs.problem.domain.scored_data
    return {
        name: (normalised_error if name == HELD_OUT else mean)(runs.records[record_name(name)])
        for name in ([] if data is None else score_names(data))
    }


def score_columns(runs: Runs, prediction: Prediction | None, steps: Array) -> dict[str, Array]:
    """Give each score as observed and as predicted, at these of the runs' checkpoints."""
    columns = {}
    for name, observed in observed_scores(runs).items():
        rows = np.searchsorted(runs.steps, steps)
        columns[f"{name}_observed"] = observed.value[rows]
        columns[f"{name}_observed_stderr"] = observed.stderr[rows]
        if prediction is not None:
            score, rows = prediction.scores[name], np.searchsorted(prediction.steps, steps)
            columns[f"{name}_predicted"] = score.value[rows]
            columns[f"{name}_predicted_stderr"] = score.stderr[rows]
    return columns


def score_notes(runs: Runs, prediction: Prediction | None) -> list[str]:
    """Say where each score ends. The verdict does not rest on them."""
    sentences = []
    for name, observed in observed_scores(runs).items():
        words = f"The {WORDS[name]} ends at {_last(name, observed.value, observed.stderr)}"
        if prediction is not None and math.isfinite(prediction.scores[name].value[-1]):
            words += f" (at infinite width {_last(name, *prediction.scores[name])})"
        sentences.append(f"{words}.")
    if not sentences or prediction is None:
        return sentences
    return [
        " ".join([*sentences, "The verdict is on the training error."]),
        *prediction.scores_remarks(),
    ]


def _last(name: str, values: Array, stderrs: Array) -> str:
    if not stderrs[-1] > 0:
        return written(name, values[-1])
    margin = f"{stderrs[-1]:.2g}" if name == HELD_OUT else f"{stderrs[-1]:.2%}"
    return f"{written(name, values[-1])} ± {margin}"


def score_panels(
    runs: Runs, prediction: Prediction | None, x: Callable[[Array], Array], xlabel: str
) -> list[Panel]:
    """Plot the held-out error and the accuracies where the data has them, at x(steps)."""
    errors: list[Series] = []
    accuracies: list[Series] = []
    for name, observed in observed_scores(runs).items():
        series = errors if name == HELD_OUT else accuracies
        side, colour, line = ("held out", ORANGE, BLACK)
        if name == ACCURACY:
            side, colour, line = ("training", BLUE, GREY)
        series.append(observed_series(f"{side}: runs", x(runs.steps), observed, colour))
        if prediction is not None:
            label, values = f"{side}: infinite width", prediction.scores[name].value
            series.append(Series(label, x(prediction.steps), values, Style.EXACT, line))
    panels = [
        Panel("Held-out error", xlabel, ERROR_LABEL, errors),
        Panel("Accuracy", xlabel, "share classified correctly", accuracies, yscale="linear"),
    ]
    return [panel for panel in panels if panel.series]
