"""Questions to ask of the exact curve before training: how long, and with which step."""

import math
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from spectral.dynamics.base import Dynamics
from spectral.dynamics.searches import (
    LONGEST_SCHEDULE,
    BestStep,
    best_constant_step,
    fastest_constant_step,
    first_crossing,
)
from spectral.dynamics.uncertainty import uncertain
from spectral.errors import require_type
from spectral.numerics.digits import brief_error, known_digits
from spectral.predictions.bounds import (
    is_papers_network,
    paper_rate,
    remark5_horizon,
    require_share,
)
from spectral.predictions.remedies import best_remedy, is_practical, remedies
from spectral.predictions.stability import (
    UNKNOWN_FLOOR,
    constant_step_floor,
    diverges,
    require_stable,
    stable_lr,
)
from spectral.problem import Problem
from spectral.runtime.progress import obeys_progress
from spectral.tables import Table


def steps_to_error(problem: Problem, *, error: float) -> int | None:
    """Count the steps until the exact curve falls to a share of its start.

    Args:
        problem: What is learned, and with which step sizes. Its `steps` is not used.
        error: The share of the starting error to reach, below 1.

    Returns:
        The first such step. None means that there is none, and `plan` says why. A schedule that is
        not constant is followed for 10 million steps, or until it ends.

    >>> steps_to_error(Problem("x1", init="mirrored"), error=0.5)
    201
    """
    require_share(error)
    require_stable(problem)
    found = uncertain(
        problem.dynamics, lambda own: _or_nan(first_crossing(own, problem.step_sizes, error))
    )
    found.warn_if_estimated("the number of steps")
    return None if np.isnan(found.value) else int(found.value)


def best_lr(problem: Problem) -> BestStep:
    """Find the constant step size that gives the lowest error after `problem.steps` steps.

    Args:
        problem: What is learned. Its `lr` and `schedule` are not used.

    Returns:
        The step size `lr`, and the normalised `error` that it ends with.

    >>> round(best_lr(Problem("x1", init="mirrored", steps=100)).lr, 1)
    2.5
    """
    limit = _safe_limit(problem)
    found = uncertain(problem.dynamics, lambda own: best_constant_step(own, problem.steps, limit))
    found.warn_if_estimated("the best step or its error")
    return BestStep(*found.value.tolist())


def _safe_limit(problem: Problem) -> float:
    """Give a step size below which every constant step is stable."""
    return stable_lr(problem) - 2 * problem.whole_dynamics.stable_lr_error()


class _Answers(NamedTuple):
    """The quantities of a plan that depend on the target. NaN means that there is none."""

    floor: float
    steps_to_error: float
    best_lr: float
    error_at_best_lr: float
    fastest_lr: float
    steps_at_fastest_lr: float


WIDTH_ADVICE = "A real network differs, often by much: give --width to plan for one."


@obeys_progress
def plan(problem: Problem, *, error: float = 0.1, progress: bool = True) -> Table:
    """Gather the stable step, the floor, the steps needed for an error, and the best step sizes.

    Args:
        problem: What is learned. If its `lr` diverges, the rows that depend on it are empty.
        error: The share of the starting error to reach.
        progress: Whether long searches show progress bars.

    Returns:
        A table of `quantity`, `value` and `meaning`. For a target whose energies are estimates it
        has `stderr` too, and shows only the digits that are known. If the error is never reached,
        or only after over 100,000 steps and `problem.steps`, the rows `steps_with_change_1`, ...
        give other settings that do better.
    """
    require_type("problem", problem, Problem)
    require_share(error)
    found = uncertain(problem.dynamics, lambda own: _answers(problem, own, error))
    answers, meanings = _Answers(*found.value.tolist()), _meanings(problem, error)
    limit_error = problem.whole_dynamics.stable_lr_error()
    rows = [_row("stable_lr", stable_lr(problem), limit_error, meanings["stable_lr"])]
    for name, value, stderr in zip(answers._fields, answers, found.stderr.tolist(), strict=True):
        rows.append(_row(name, value, stderr, meanings[name]))
    remedy_rows, advice = _remedies(problem, answers.steps_to_error, error)
    rows += remedy_rows
    notes = [
        _answer(problem, answers, _Answers(*found.stderr), error),
        *advice,
        f"The kernel is {'the ' if problem.kernel is None else ''}{problem.training_kernel}.",
        *problem.domain.remarks,
    ]
    if problem.kernel is None:
        notes.append(WIDTH_ADVICE)
    if math.isnan(answers.floor) and problem.step_sizes.is_constant and not diverges(problem):
        notes.append(UNKNOWN_FLOOR)
    is_estimate = any(row["stderr"] for row in rows)
    if is_estimate:
        notes.append("These are estimates. A value with no known digit is left out.")
    bound_rows, bound_notes = _remark5(problem, error)
    table = Table.of_rows([*rows, *bound_rows], *notes, *bound_notes, **problem.settings())
    table = replace(table, leading_notes=1 + len(advice), rows_in_notes=len(bound_rows))
    return table if is_estimate else table.select("quantity", "value", "meaning")


def _answer(problem: Problem, answers: _Answers, stderrs: _Answers, error: float) -> str:
    steps = known_digits(answers.steps_to_error, stderrs.steps_to_error)
    goal = f"{error:g} of its start"
    if math.isfinite(steps):
        return f"At infinite width, the error falls to {goal} in {int(steps):,} steps."
    if stderrs.steps_to_error:
        return f"It cannot be told when, at infinite width, the error falls to {goal}."
    reason = _obstacle(problem, answers, error)
    return f"At infinite width, the error {error:g} is never reached with these settings: {reason}"


def _remedies(
    problem: Problem, steps: float, error: float
) -> tuple[list[dict[str, object]], list[str]]:
    """Give other settings as rows, and the best as a note, if the problem's own will not do."""
    found = [] if is_practical(problem, steps) else remedies(problem, error, steps)
    if not found:
        return [], []
    meaning = f"to {error:g} with {{}}, at infinite width"
    rows = [
        _row(f"steps_with_change_{number}", own.steps, own.stderr, meaning.format(own.options))
        for number, own in enumerate(found, 1)
    ]
    best = best_remedy(problem, found)
    count = int(known_digits(best.steps, best.stderr))
    is_quickest = best.steps == min(own.steps for own in found)
    why = "" if is_quickest else " Those below with fewer steps need more samples."
    return rows, [f"With {best.options}, it takes {count:,} steps at infinite width.{why}"]


def _remark5(problem: Problem, error: float) -> tuple[list[dict[str, object]], list[str]]:
    """Give the horizon of the paper's Remark 5 as rows and as a note, where it applies."""
    if paper_rate(problem) is None or not is_papers_network(problem):
        return [], []
    theta, log10_steps = remark5_horizon(problem, error=error)
    rows = [
        _row("remark5_theta", theta, 0, "the paper's Remark 5 asks for steps theta/(t+1)"),
        _row("remark5_log10_steps", log10_steps, 0, "and for 10 to this power of them"),
    ]
    count = f"10^{log10_steps:,.0f}" if math.isfinite(log10_steps) else "infinitely many"
    steps = f"{count} steps of size {theta:.2g}/(t+1)"
    return rows, [f"For comparison, the bound in Remark 5 of Xu and Zhu asks for {steps}."]


def _answers(problem: Problem, dynamics: Dynamics, error: float) -> _Answers:
    limit = _safe_limit(problem)
    floor = needed = None
    if not diverges(problem):
        needed = first_crossing(dynamics, problem.step_sizes, error)
        floor = constant_step_floor(problem, dynamics)
    best = best_constant_step(dynamics, problem.steps, limit)
    fastest = fastest_constant_step(dynamics, error, limit) or (math.nan, math.nan)
    return _Answers(_or_nan(floor), _or_nan(needed), *best, *fastest)


def _or_nan(value: float | None) -> float:
    return math.nan if value is None else value


def _meanings(problem: Problem, error: float) -> dict[str, str]:
    momentum = problem.optimiser.momentum
    steps = f"lr {problem.lr:g}" + (f", momentum {momentum:g}" if momentum else "")
    own = f"with {steps} and noise {problem.noise:g}"
    meanings = {
        "stable_lr": "constant steps diverge from here",
        "floor": f"where the error settles {own}",
        "steps_to_error": f"to {error:g} of the starting error {own}",
        "best_lr": f"the best constant step for {problem.steps} steps",
        "error_at_best_lr": f"after {problem.steps} steps",
        "fastest_lr": f"the constant step that reaches {error:g} soonest",
        "steps_at_fastest_lr": "with that step",
    }
    return {name: f"{meaning}, at infinite width" for name, meaning in meanings.items()}


def _row(name: str, value: float, stderr: float, meaning: str) -> dict[str, object]:
    """Lay out one quantity of a plan, with only the digits that its standard error leaves."""
    shown = known_digits(value, stderr)
    if name.startswith("steps_") and math.isfinite(shown):
        shown = int(shown)
    return {
        "quantity": name,
        "value": shown,
        "stderr": brief_error(stderr),
        "meaning": meaning,
    }


def _obstacle(problem: Problem, answers: _Answers, error: float) -> str:
    if problem.dynamics.never_learned() >= error**2 * problem.dynamics.start:
        return "too much of the target is pure chance or has eigenvalue 0, and is never learned."
    if diverges(problem):
        return f"lr {problem.lr:g} diverges on this kernel. Use one of the step sizes above."
    if not problem.step_sizes.is_constant:
        return f"the schedule ends or fades first, within {LONGEST_SCHEDULE:,} steps."
    if problem.dynamics.floor(problem.lr) <= error**2 * problem.dynamics.start:
        if math.isnan(answers.floor):
            return "not in any run that can be followed, as those eigenvalues are 0 or tiny."
        return "it would take more than 1e16 steps."
    share = problem.noise / math.sqrt(problem.dynamics.start)
    cause = f", as the noise is {share:.2g} times the starting error" if share > 1 else ""
    return f"the floor is higher{cause}. Lower lr or noise, or raise the batch size."
