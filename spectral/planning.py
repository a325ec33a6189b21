"""Questions to ask of the exact curve before training: how long, and with which step."""

import math
from typing import NamedTuple

import numpy as np

from spectral.bounds import is_papers_network, remark5_horizon, require_share
from spectral.curves import Dynamics
from spectral.predictions import Prediction, dynamics_of, predict, require_stable, stable_lr
from spectral.problem import Problem
from spectral.schedule import Schedule
from spectral.tables import Table

_LONGEST_SEARCH = 10**7


def steps_to_error(problem: Problem, *, error: float) -> int | None:
    """Count the steps until the exact curve falls to this share of its start.

    None means that it never does, and `plan` says why. A schedule that is not constant is
    followed for 10 million steps, or until it ends.

    >>> steps_to_error(Problem("x1", init="mirrored"), error=0.5)
    201
    """
    require_share(error)
    require_stable(problem)
    schedule = problem.step_sizes
    if schedule.is_constant:
        return _first_crossing(_lasting_dynamics(problem), problem.lr, error)
    longest = schedule.length(_LONGEST_SEARCH)
    dynamics = dynamics_of(problem, float(schedule.elapsed([longest])[0]))
    for start, block in dynamics.blocks(schedule, longest + 1):
        if (reached := block.sum(axis=1) <= error**2 * dynamics.modes.energies.sum()).any():
            return start + int(reached.argmax())
    return None


def _settling_time(dynamics: Dynamics) -> float:
    """Give a sum of step sizes after which all that can be learned has been."""
    modes = dynamics.modes
    present = (modes.energies > 1e-20 * modes.energies.sum()) & (modes.eigenvalues > 0)
    return 100 / float(modes.eigenvalues[present].min(initial=modes.eigenvalues.max()))


def _lasting_dynamics(problem: Problem) -> Dynamics:
    dynamics = dynamics_of(problem, 1.0)
    return dynamics if problem.on_data else dynamics_of(problem, _settling_time(dynamics))


def _first_crossing(dynamics: Dynamics, lr: float, error: float) -> int | None:
    """Scan ever longer stretches finely, since the curve can dip before noise builds up."""
    schedule, level = Schedule(lr, "constant"), error**2 * dynamics.modes.energies.sum()
    # Near the stable limit, feedback slows the whole curve.
    last = min(2.0**54, _settling_time(dynamics) / lr / (1 - dynamics.feedback(lr)))
    low, high = 0, 256
    while low < last:
        steps = np.unique([low, high, *np.geomspace(low + 1, high, 1024).astype(np.int64)[:-1]])
        steps = np.arange(low, high + 1) if high - low <= 1024 else steps.clip(low, high)
        reached = dynamics.energies(schedule, steps).sum(axis=1) <= level
        if not reached.any():
            low, high = high, 256 * high
            continue
        index = max(1, int(reached.argmax()))
        if steps[index] - steps[index - 1] <= max(1, steps[index] >> 40):
            return int(steps[index])
        low, high = int(steps[index - 1]), int(steps[index])
    return None


def _fastest(problem: Problem, error: float, limit: float) -> tuple[int | None, float | None]:
    """Find the fewest steps to an error among constant step sizes, and that size to about 20%."""
    dynamics, best = _lasting_dynamics(problem), None
    for lr in (limit * 0.8 ** np.arange(1, 100)).tolist():
        if dynamics.floor(lr) < 4 * error**2 * dynamics.modes.energies.sum():
            steps = _first_crossing(dynamics, lr, error)
            if best and (steps is None or steps > best[0]):
                break
            best = (steps, lr) if steps else None
    return best or (None, None)


class BestStep(NamedTuple):
    """A constant step size, and the normalised error that it ends with."""

    lr: float
    error: float


def best_lr(problem: Problem) -> BestStep:
    """Find the constant step that gives the lowest error after `problem.steps` steps."""
    from scipy.optimize import minimize_scalar

    limit = stable_lr(problem)
    dynamics = dynamics_of(problem, limit * problem.steps)

    def log_error(log_lr: float) -> float:
        schedule = Schedule(math.exp(log_lr), "constant")
        final = dynamics.energies(schedule, np.array([problem.steps])).sum()
        return math.log(max(final / dynamics.modes.energies.sum(), 1e-300)) / 2

    grid = np.log(limit * np.geomspace(1e-3 / problem.steps, 1 - 1e-6, 48))
    nearest = int(np.argmin([log_error(point) for point in grid]))
    bounds = grid[max(nearest - 1, 0)], grid[min(nearest + 1, len(grid) - 1)]
    best = minimize_scalar(log_error, bounds=bounds, method="bounded")
    return BestStep(math.exp(best.x), math.exp(best.fun))


def plan(problem: Problem, *, error: float = 0.1) -> Table:
    """Gather the stable step, the floor, the steps needed for an error, and the best steps."""
    needed, limit, best = steps_to_error(problem, error=error), stable_lr(problem), best_lr(problem)
    prediction = predict(problem, checkpoints=1)
    own = f"with lr {problem.lr:g} and noise {problem.noise:g}"
    facts = [
        ("stable_lr", limit, "constant steps diverge from here"),
        ("floor", prediction.floor, f"where the error settles {own}"),
        ("steps_to_error", needed, f"to {error:g} of the starting error {own}"),
        ("best_lr", best.lr, f"the best constant step for {problem.steps} steps"),
        ("error_at_best_lr", best.error, f"after {problem.steps} steps"),
    ]
    if not problem.on_data:
        fewest, fastest = _fastest(problem, error, limit)
        facts.append(("fastest_lr", fastest, f"the constant step that reaches {error:g} soonest"))
        facts.append(("steps_at_fastest_lr", fewest, "with that step"))
    if prediction.paper_rate is not None and is_papers_network(problem):
        theta, log10_steps = remark5_horizon(problem, error=error)
        facts.append(("remark5_theta", theta, "the paper's Remark 5 asks for steps theta/(t+1)"))
        facts.append(("remark5_log10_steps", log10_steps, "and for 10 to this power of them"))
    notes = [
        f"{problem.training_kernel}, at infinite width.",
        "A finite network has a higher floor and may diverge sooner: check with validate.",
    ]
    if needed is None:
        notes.append(f"The error {error:g} is never reached: {_obstacle(prediction, error)}")
    columns = dict(zip(("quantity", "value", "meaning"), zip(*facts, strict=True), strict=True))
    return Table.of(columns, *notes, **problem.settings())


def _obstacle(prediction: Prediction, error: float) -> str:
    modes = prediction.modes
    if modes.energies[modes.eigenvalues == 0].sum() >= error**2 * modes.energies.sum():
        return "too much of the target has eigenvalue 0, and is never learned."
    if prediction.floor is None:
        return f"the schedule ends or fades first, within {_LONGEST_SEARCH:,} steps."
    if prediction.floor <= error:
        return "it would take more than 1e16 steps."
    return "the floor is higher. Lower lr or noise, or raise the batch size."
