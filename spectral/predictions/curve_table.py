"""A prediction as a table, with only the digits that are known."""

import math
from collections.abc import Iterable
from dataclasses import replace

import numpy as np

from spectral.arrays import Array
from spectral.domains.data.scoring.scores import scores_in_words
from spectral.dynamics.base import Dynamics
from spectral.dynamics.uncertainty import uncertain
from spectral.numerics.digits import brief_error, known_digits
from spectral.predictions.bounds import (
    corollary4_terms,
    modes_reached,
    target_rates,
    theorem3,
)
from spectral.predictions.stability import (
    constant_step_floor,
)
from spectral.tables import Table
lazy from spectral.predictions.curve import Prediction


def curve_table(prediction: Prediction, by_degree: bool) -> Table:
    """Give a row for each step, with the answer above it and the remarks below."""
    bound, residual, floor = _bound_errors(prediction)
    sound, as_stated = _corollary_errors(prediction)
    columns: dict[str, Iterable[object]] = {
        "step": prediction.steps,
        "predicted": _shown(prediction.error, prediction.error_stderr),
    }
    if prediction.error_stderr.any():
        columns["predicted_stderr"] = map(brief_error, prediction.error_stderr)
    for name, score in prediction.scores.items():
        columns[name] = _shown(*score)
        if np.nan_to_num(score.stderr).any():
            columns[f"{name}_stderr"] = map(brief_error, score.stderr)
    columns |= {
        "corollary4": _shown(prediction.corollary4, sound),
        "corollary4_paper": _shown(prediction.corollary4_paper, as_stated),
        "theorem3": _shown(prediction.theorem3.bound, bound),
        "best_r": prediction.theorem3.best_r,
        "residual": _shown(prediction.theorem3.residual, residual),
        "lr_sum": prediction.problem.step_sizes.elapsed(prediction.steps),
    }
    if prediction.c2 is not None:
        columns["corollary4_full"] = prediction.corollary4 + prediction.excess
        columns["corollary4_paper_full"] = prediction.corollary4_paper + prediction.excess
        columns["theorem3_full"] = _shown(prediction.theorem3.bound + prediction.excess, bound)
    if by_degree:
        degrees = list(prediction.problem.domain.require_degrees().energies) or [0]
        found = prediction.of_degrees(degrees)
        for degree, values, errors in zip(degrees, found.value.T, found.stderr.T, strict=True):
            columns[f"degree_{degree}"] = _shown(values, errors)
    limit = known_digits(prediction.stable_lr, prediction.problem.whole_dynamics.stable_lr_error())
    facts = f"Constant steps are stable below lr = {limit:.4g}."
    if prediction.floor is not None and math.isfinite(
        shown := known_digits(prediction.floor, floor)
    ):
        facts += f" The error settles at {shown:.4g}."
    convention = "Errors are root mean squares, over their value at step 0."
    remarks = *prediction.remarks(), *prediction.scores_remarks(), prediction.bounds_remark()
    notes = _answer(prediction), convention, facts, *remarks
    return replace(Table.of(columns, *notes, **prediction.problem.settings()), leading_notes=1)


def _answer(prediction: Prediction) -> str:
    last = known_digits(float(prediction.error[-1]), float(prediction.error_stderr[-1]))
    size = f"{last:.3g}" if math.isfinite(last) else f"below {3 * prediction.error_stderr[-1]:.1g}"
    answer = (
        f"At infinite width, the error after {prediction.steps[-1]:,} steps is {size} of its start."
    )
    return " ".join([answer, *scores_in_words(prediction.scores)])


def rate_errors(prediction: Prediction) -> Array:
    """Give the standard errors of `sound_rate` and `paper_rate`."""
    return uncertain(
        prediction.problem.dynamics, lambda own: target_rates(prediction.problem, own)[:2]
    ).stderr


def _corollary_errors(prediction: Prediction) -> Array:
    """Give the standard errors of `corollary4` and `corollary4_paper`."""
    problem = prediction.problem
    return uncertain(
        problem.dynamics, lambda own: corollary4_terms(problem, own, prediction.steps)
    ).stderr


def _bound_errors(prediction: Prediction) -> tuple[Array, Array, float]:
    """Give the standard errors of Theorem 3's term, of its residual and of the floor."""
    problem, exact = prediction.problem, np.zeros(len(prediction.steps))
    if not prediction.error_stderr.any():
        return exact, exact, 0.0

    def terms(dynamics: Dynamics) -> tuple[Array, Array]:
        found = theorem3(modes_reached(problem, dynamics), problem.step_sizes, prediction.steps)
        return found.bound, found.residual

    bound = residual = exact
    if not problem.momentum:
        bound, residual = uncertain(problem.dynamics, terms).stderr
    floor = uncertain(problem.dynamics, lambda own: constant_step_floor(problem, own) or 0).stderr
    return bound, residual, float(floor)


def _shown(values: Array, errors: Array) -> list[object]:
    return list(map(known_digits, values.tolist(), errors.tolist(), strict=True))
