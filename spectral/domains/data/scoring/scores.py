"""What is measured beside the training error: the held-out error, and the accuracy."""

import math
from collections.abc import Iterator, Mapping

import numpy as np

from spectral.arrays import Array
from spectral.data.dataset import Dataset
from spectral.domains.base import Score
from spectral.domains.data.basis import GramBasis
from spectral.domains.data.scoring.outputs import (
    KernelRows,
    SampledRuns,
    by_gradient_descent,
    starting_outputs,
)
from spectral.dynamics.optimiser import Optimiser
from spectral.dynamics.schedule import Schedule

HELD_OUT, ACCURACY, HELD_OUT_ACCURACY = "held_out", "accuracy", "held_out_accuracy"
WORDS = {
    HELD_OUT: "held-out error",
    ACCURACY: "training accuracy",
    HELD_OUT_ACCURACY: "held-out accuracy",
}

_ROUNDING = 1e-14
_FEWEST_RUNS, _MOST_RUNS = 8, 32
_USUAL_WORK, _MOST_WORK = 3e11, 2e13
"""In multiplications. Runs are added up to the first, and stopped early at the second."""
_TO_FETCH, _TO_EVALUATE, _FOR_A_STEP = 60, 300, 1e6
"""The multiplications that take as long as a stored kernel value, a new one, and Python's step."""


def score_names(data: Dataset) -> list[str]:
    """List what is measured on this data."""
    names = [] if data.test is None else [HELD_OUT]
    if data.classes is not None and (data.outputs > 1 or data.test is not None):
        names += [ACCURACY] if data.test is None else [ACCURACY, HELD_OUT_ACCURACY]
    return names


def measure(data: Dataset, outputs: Array, test_outputs: Array) -> dict[str, Array]:
    """Score outputs of shape (..., points, outputs). The held-out error is a mean square."""

    def accuracy(part: Dataset, found: Array) -> Array:
        return part.accuracy(found if part.outputs > 1 else found[..., 0])

    scores = {}
    if data.test is not None:
        squares = np.sum((test_outputs - data.test.label_columns) ** 2, axis=-1)
        scores[HELD_OUT] = squares.mean(axis=-1)
    if ACCURACY in score_names(data):
        scores[ACCURACY] = accuracy(data, outputs)
        if data.test is not None:
            scores[HELD_OUT_ACCURACY] = accuracy(data.test, test_outputs)
    return scores


def over_runs(name: str, values: Array) -> Score:
    """Average one score, given by run (rows) and by step from 0. An error is set over its start."""
    runs, mean, offsets = len(values), values.mean(axis=0), values - values.mean(axis=0)
    if name == HELD_OUT:
        with np.errstate(invalid="ignore", divide="ignore"):
            start, mean = mean[0], np.sqrt(mean / mean[0])
            offsets = (values - mean**2 * values[:, :1]) / (2 * start * mean)
    stderr = np.linalg.norm(offsets, axis=0) / math.sqrt(runs * max(1, runs - 1))
    return Score(mean, np.where(stderr < _ROUNDING, 0, stderr))


def written(name: str, value: float) -> str:
    """Write an error as a number, and an accuracy as a percentage."""
    return f"{value:.3g}" if name == HELD_OUT else f"{value:.1%}"


def scores_in_words(scores: Mapping[str, Score]) -> list[str]:
    """Give one sentence on the scores at the last step, or none if there are none."""
    parts = []
    for name, (values, stderrs) in scores.items():
        if math.isfinite(values[-1]):
            unsure = f" ± {written(name, stderrs[-1])}" if stderrs[-1] else ""
            parts.append(f"the {WORDS[name]} is {written(name, values[-1])}{unsure}")
    if len(parts) > 1:
        parts[-1] = f"and {parts[-1]}"
    return [f"{', '.join(parts).capitalize()}."] if parts else []


def predicted_scores(
    basis: GramBasis, optimiser: Optimiser, noise: float, schedule: Schedule, steps: Array
) -> dict[str, Score]:
    """Give each score at the increasing steps from 0. It is NaN where that would take too long.

    Accuracy is no second moment. So wherever training is random, infinitely wide networks are
    simulated, from a fixed seed.
    """
    names, size = score_names(basis.data), basis.size
    if not names:
        return {}
    found = [
        measure(basis.data, outputs[:, :size], outputs[:, size:])
        for outputs in _outputs(basis, optimiser, noise, schedule, steps)
    ]
    missing = (0, 0), (0, len(steps) - len(found))
    by_run = {name: np.column_stack([own[name] for own in found]) for name in names}
    return {
        name: over_runs(name, np.pad(values, missing, constant_values=np.nan))
        for name, values in by_run.items()
    }


def _outputs(
    basis: GramBasis, optimiser: Optimiser, noise: float, schedule: Schedule, steps: Array
) -> Iterator[Array]:
    rng, data = np.random.default_rng(0), basis.data
    if optimiser.batch_size is None:
        start = starting_outputs(basis, 1 if basis.start_kernel is None else _MOST_RUNS, rng)
        return by_gradient_descent(basis, optimiser, schedule, steps, start)
    rows = KernelRows(basis, _FEWEST_RUNS * optimiser.batch_size * int(steps[-1]))
    for_an_entry = data.outputs + (_TO_FETCH if rows.are_stored else _TO_EVALUATE + data.dim)
    for_a_run = float(optimiser.batch_size * rows.length * for_an_entry)
    runs = int(np.clip(_USUAL_WORK / (for_a_run * steps[-1]), _FEWEST_RUNS, _MOST_RUNS))
    affordable = steps[steps * (runs * for_a_run + _FOR_A_STEP) <= _MOST_WORK]
    start = starting_outputs(basis, runs, rng)
    return SampledRuns(data, rows, optimiser, noise, start).follow(schedule, affordable, rng)
