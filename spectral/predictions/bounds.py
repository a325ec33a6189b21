"""The bounds of Xu and Zhu: Theorem 3, Corollary 4 and Remark 5."""

import math
from itertools import accumulate
from typing import NamedTuple

import numpy as np

from spectral import limits
from spectral.arrays import Array
from spectral.dynamics.base import Dynamics
from spectral.dynamics.modes import Modes
from spectral.dynamics.schedule import Schedule
from spectral.errors import InputError
from spectral.kernels.architecture import Architecture
from spectral.problem import Problem

_Q_PER_LAYER = math.sqrt(44) / 9
"""q = √44·Lθ/9 is this times L·θ."""
_LARGEST_Q = 0.5


class Theorem3(NamedTuple):
    """At each step: the first term over ‖Δ_0‖, the best r, and R(Δ_0, r)/‖Δ_0‖.

    The best r is None where it lies among degrees that were not counted one by one.
    """

    bound: Array
    best_r: list[int | None]
    residual: Array


def theorem3(modes: Modes, schedule: Schedule, steps: Array) -> Theorem3:
    """Minimise Π(1 - η_s λ_r) + R(Δ_0, r)/‖Δ_0‖ over r, counted with multiplicity."""
    order = np.argsort(-modes.eigenvalues, kind="stable")
    from_here_on = np.cumsum(modes.energies[order][::-1])[::-1]
    outside = np.append(from_here_on[1:], 0)
    residuals = np.sqrt(np.maximum(outside, 0) / modes.energies.sum())
    counted = order < len(modes.counts)
    # A stand-in is a place to stop only if it holds energy that can be learned.
    stops = counted | ((modes.eigenvalues[order] > 0) & (modes.energies[order] > 0))
    # r can be counted only down to the first stand-in, whose multiplicity is not known.
    first_uncounted = np.flatnonzero(~counted & (modes.eigenvalues[order] > 0))[:1]
    ranked = order[: first_uncounted[0]] if len(first_uncounted) else order[counted]
    ranks = list(accumulate(modes.counts[index] for index in ranked))

    order, residuals = order[stops], residuals[stops]
    contraction = np.abs(schedule.contraction(modes.eigenvalues[order], steps))
    # A step that overshoots can leave a larger eigenvalue's mode the slowest.
    bounds = np.maximum.accumulate(contraction, axis=1) + residuals
    best = bounds.argmin(axis=1)
    best_r = [ranks[index] if index < len(ranks) else None for index in best]
    return Theorem3(bounds.min(axis=1), best_r, residuals[best])


def paper_rate(problem: Problem) -> float | None:
    """Give Corollary 4's λ as the paper means it: Φ's eigenvalue at the polynomial's degree."""
    target = problem.domain.harmonic_target
    if target is None or target.degree is None or problem.optimiser.momentum:
        return None
    rate = problem.whole_dynamics.eigenvalue(target.degree)
    # A list of eigenvalues may end before that degree.
    return None if math.isnan(rate) else rate


def is_papers_network(problem: Problem) -> bool:
    """Say whether the problem is one-sample SGD on the network that the bounds are proved for."""
    papers = Architecture(problem.architecture.depth)
    is_plain = problem.batch_size == 1 and not problem.optimiser.momentum
    return problem.architecture == papers and is_plain and problem.kernel is None


def largest_theta(problem: Problem) -> float:
    """Give the θ below which the full bounds hold for the steps θ/(t+1)."""
    return _LARGEST_Q / (_Q_PER_LAYER * problem.architecture.depth)


def c2_constant(problem: Problem) -> float | None:
    """Give c_2 = θL·e^q·√(1/(1-2q) + 1), q = √44·Lθ/9, where Theorem 3 applies.

    That needs the steps θ/(t+1) with q < 1/2.
    """
    size = problem.lr * problem.architecture.depth
    q = _Q_PER_LAYER * size
    if problem.schedule != "inverse" or q >= _LARGEST_Q or not is_papers_network(problem):
        return None
    return size * math.exp(q) * math.sqrt(1 / (1 - 2 * q) + 1)


def require_share(error: float) -> None:
    """Refuse an error that is not a share of the starting error."""
    if limits.require_positive("error", error) >= 1:
        raise InputError("error is a share of the starting error, as in 0.1, so it is below 1.")


class Horizon(NamedTuple):
    """A step constant θ, and the base-10 logarithm of the steps that it needs."""

    theta: float
    log10_steps: float


def remark5_horizon(problem: Problem, *, error: float) -> Horizon:
    """Give the steps θ/(t+1) with which Remark 5 of Xu and Zhu guarantees an error, and how many.

    With ε = error·‖f*‖ and the paper's λ: θ = 9ε/(8√44·(‖f*‖ + τ)·L), and T = (6‖f*‖/ε)^(1/θλ).

    Args:
        problem: Its target must be a polynomial.
        error: The share of the starting error to reach, below 1.

    Returns:
        `theta`, and `log10_steps`, since T itself is usually beyond float64.

    >>> round(remark5_horizon(Problem("sqrt(5)*x1"), error=0.5).log10_steps)
    4775
    """
    require_share(error)
    rate = paper_rate(problem)
    if rate is None:
        raise InputError("Remark 5 is about polynomial targets, and SGD with no momentum.")
    norm = math.sqrt(problem.target.energy)
    theta = error * norm / (8 * _Q_PER_LAYER * (norm + problem.noise) * problem.architecture.depth)
    return Horizon(theta, math.log10(6 / error) / (theta * rate) if rate else math.inf)


def target_rates(problem: Problem, dynamics: Dynamics) -> tuple[float, float, float]:
    """Give a polynomial's slowest eigenvalue, the paper's rate, and its fastest eigenvalue."""
    rate = paper_rate(problem)
    if rate is None:
        return math.nan, math.nan, math.nan
    target = problem.domain.require_degrees()
    if target.degree is not None and not problem.has_silent_layers:
        rate = dynamics.eigenvalue(target.degree)
    present = modes_reached(problem, dynamics).eigenvalues[list(target.energies)].tolist()
    present += map(dynamics.eigenvalue, target.faint_degrees)
    return min(present), rate, max(present)


def corollary4_terms(problem: Problem, dynamics: Dynamics, steps: Array) -> Array:
    """Give Corollary 4's first term in two rows: with the sound rate, and with the paper's."""
    if paper_rate(problem) is None:
        return np.full((2, len(steps)), np.nan)
    slowest, as_stated, fastest = problem.step_sizes.contraction(
        target_rates(problem, dynamics), steps
    ).T
    # A step that overshoots can leave the largest eigenvalue's mode the slowest.
    return np.array([np.maximum(np.abs(slowest), np.abs(fastest)), as_stated])


def modes_reached(problem: Problem, dynamics: Dynamics) -> Modes:
    """Give the eigenspaces, as far out as the problem's steps reach."""
    return dynamics.modes_for(problem.optimiser.horizon(problem.step_sizes, problem.steps))
