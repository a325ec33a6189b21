"""Which constant steps are stable, and the error that they settle at."""

import math

from spectral.dynamics.base import Dynamics
from spectral.errors import DivergenceError, require_type
from spectral.problem import Problem

_FLOOR_TOLERANCE = 1e-6
_NO_ENERGY = 1e-20
"""Energy that may never be learned is ignored below these shares of the floor and of the start."""
UNKNOWN_FLOOR = (
    "The floor is not known: part of the target has eigenvalues that cannot be told from 0."
)
_AT_LIMIT = 1e-12
"""A step within this share of the stable limit counts as reaching it."""


def stable_lr(problem: Problem) -> float:
    """Give the constant step size from which training diverges.

    It comes from the whole kernel under every initialisation, since silent layers wake up.

    Args:
        problem: Gives the kernel, the domain and the batch size.

    Returns:
        The limit, at infinite width.

    >>> round(stable_lr(Problem("x1")), 9)
    8.0
    """
    require_type("problem", problem, Problem)
    return problem.whole_dynamics.stable_lr()


def diverges(problem: Problem) -> bool:
    """Say whether the problem's step is constant, and at or above the stable limit."""
    return problem.step_sizes.is_constant and problem.lr >= stable_lr(problem) * (1 - _AT_LIMIT)


def require_stable(problem: Problem) -> None:
    """Refuse a constant step that diverges."""
    if diverges(problem):
        raise DivergenceError(
            f"lr {problem.lr:g} diverges: {problem.optimiser} on this kernel is stable only below "
            f"{stable_lr(problem):.4g}."
        )


def constant_step_floor(problem: Problem, dynamics: Dynamics) -> float | None:
    """Give the normalised error that a constant step settles at, where that can be known."""
    if not problem.step_sizes.is_constant:
        return None
    floor = dynamics.floor(problem.lr)
    if dynamics.modes.doubtful_energy > _FLOOR_TOLERANCE * floor + _NO_ENERGY * dynamics.start:
        return None
    return math.sqrt(floor / dynamics.start)
