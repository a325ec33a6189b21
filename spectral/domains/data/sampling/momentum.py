"""The second moments of mini-batch SGD on data, with momentum μ.

Each eigenvector has a residual r and a velocity v, so a pair of them has four moments, in a 2 by 2
matrix C. With A_a = [[1 - ηλ_a, -ημ], [λ_a, μ]], g = (-η, 1) and the drive of `grouped_moments`:

    C <- A_a·C·A_bᵀ + g·gᵀ·λ_aλ_b·(Σ_i u_ia u_ib (d_i + τ²) - C_rr)/B
"""

from collections.abc import Callable, Iterator
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from spectral.arrays import Array
from spectral.domains.data.sampling.grouped_moments import GroupedMoments, Moments
from spectral.domains.data.sampling.strides import (
    LARGEST_SWING,
    SINGLE_STEPS,
    VANISHED,
    is_out_of_range,
    steady_stretch,
)
from spectral.dynamics.schedule import Schedule
from spectral.runtime.cancellation import stop_if_cancelled

_STRIDES_KEPT = 16


def exact_steps(
    values: Array, moments: Array, momentum: float, gradient_noise: Callable[[Array], Array]
) -> Callable[[float], Array]:
    """Give a function that takes one step of a given size, and returns the residual's moments.

    Args:
        values: The eigenvalues of Gram/n.
        moments: The residual's second moments at step 0, in their eigenbasis.
        momentum: μ.
        gradient_noise: Gives the covariance of a batch's gradient from the residual's moments.

    Returns:
        The function. It keeps the velocity's moments itself.
    """
    moments = (moments + moments.T) / 2
    mixed, velocity = np.zeros_like(moments), np.zeros_like(moments)

    def step(lr: float) -> Array:
        nonlocal moments, mixed, velocity
        # `mixed` holds E r_a·v_b, and `ahead` the same for the old residual and the new velocity.
        ahead = momentum * mixed + moments * values
        velocity = momentum**2 * velocity + momentum * mixed.T * values + values[:, None] * ahead
        velocity += gradient_noise(moments)
        # Rounding leaves a part that is not symmetric, which a large step would amplify.
        velocity = (velocity + velocity.T) / 2
        moments = moments - lr * (ahead + ahead.T) + lr**2 * velocity
        mixed = ahead - lr * velocity
        return moments

    return step


class _Stride(NamedTuple):
    """What some steps do to each term's four moments, under a drive that changes linearly."""

    change: Array
    """The matrix that multiplies the moments, less the identity, with shape (terms, 4, 4)."""
    early: Array
    """The gains on the drive at the stride's start, with shape (terms, 4, 1)."""
    late: Array
    """The gains on the drive at its end."""

    def doubled(self) -> _Stride:
        """Take this stride twice. The drive in the middle is the mean of those at the ends."""

        def carried(gains: Array) -> Array:
            return np.asarray(gains + self.change @ gains)

        middle = (carried(self.late) + self.early) / 2
        change = 2 * self.change + self.change @ self.change
        return _Stride(change, carried(self.early) + middle, self.late + middle)


def _one_step(model: GroupedMoments, lr: float, momentum: float, sampling: float) -> _Stride:
    larger = (model.sums + np.sqrt(np.maximum(model.sums**2 - 4 * model.products, 0))) / 2
    smaller = np.divide(model.products, larger, out=np.zeros_like(larger), where=larger > 0)

    def mode_change(values: Array) -> Array:
        one = np.ones_like(values)
        rows = [[-lr * values, -lr * momentum * one], [values, (momentum - 1) * one]]
        return np.moveaxis(np.array(rows), 2, 0)

    def kronecker(left: Array, right: Array) -> Array:
        return np.asarray(np.einsum("...ij,...kl->...ikjl", left, right).reshape(-1, 4, 4))

    first, second, identity = mode_change(larger), mode_change(smaller), np.eye(2)
    change = kronecker(first, second) + kronecker(first, identity) + kronecker(identity, second)
    gains = np.tile(sampling * np.array([lr**2, -lr, -lr, 1]), (len(change), 1))
    change[:, :, 0] -= gains * model.products[:, None]
    return _Stride(change, gains[:, :, None], np.zeros_like(gains)[:, :, None])


class _State(NamedTuple):
    """The four moments of each mode and of each pool, and what they amount to."""

    energies: Array
    pools: Array
    squares: Array
    """Each group's d + τ²."""

    @property
    def error(self) -> float:
        return float(self.energies[:, 0].sum())


def momentum_strides(
    model: GroupedMoments,
    schedule: Schedule,
    momentum: float,
    sampling: float,
    noise: float,
    last: int,
    aim: float,
) -> Iterator[tuple[int, float]]:
    """Do what `strides` does, with momentum. Every stride's length is a power of 2."""

    @lru_cache(_STRIDES_KEPT)
    def stride(lr: float, doublings: int) -> _Stride:
        if doublings:
            return stride(lr, doublings - 1).doubled()
        return _one_step(model, lr, momentum, sampling)

    start, only_residual = model.start, np.eye(4, 1)
    state = _State(
        start.energies[:, None, None] * only_residual,
        start.pools[:, None] * only_residual,
        model.residuals(start) + noise**2,
    )
    step, doublings, slopes = 0, 0, np.zeros(len(state.squares) + 1)
    yield step, state.error
    while step < last:
        stop_if_cancelled()
        if is_out_of_range(state.error, noise):
            yield last, state.error
            return
        steady, _, _ = steady_stretch(schedule, step, 2**doublings, last, spread=10 * aim)
        doublings = steady.bit_length() - 1
        length, lr, _ = steady_stretch(schedule, step, 2**doublings, last, spread=10 * aim)
        if length > 1 and np.abs(stride(lr, doublings).change[:, 0, 0]).max() > LARGEST_SWING:
            doublings -= 1
            continue
        after = _advance(model, state, stride(lr, doublings), noise)
        growth = _logs(after) - _logs(state)
        missed = np.abs(growth - length * slopes)
        # The drive is taken as a straight line, from which even a steady decay bends away.
        weights = model.shares * (np.abs(state.squares) + np.abs(after.squares))
        bend = max(missed[0], (missed + growth**2 / 4)[1:] @ weights / weights.sum())
        if length > 1 and not bend < 4 * aim:
            doublings -= 1
            continue
        state, step, slopes = after, step + length, growth / length
        yield step, state.error
        if step >= SINGLE_STEPS and bend < aim:
            doublings += 1


def _logs(state: _State) -> Array:
    return np.asarray(np.log(np.maximum(np.append(state.error, state.squares), VANISHED)))


def _advance(model: GroupedMoments, state: _State, stride: _Stride, noise: float) -> _State:
    """Take one stride, and solve for the drive at its end."""
    size = len(state.energies)

    def driven(gains: Array, squares: Array) -> tuple[Array, Array]:
        unit = model.combine(model.start, np.zeros(len(gains)), (np.ones(len(gains)), squares))
        return gains[:size] * unit.energies[:, None, None], gains[size:] * unit.pools[:, None]

    energies, pools = driven(stride.early, state.squares)
    energies += state.energies + stride.change[:size] @ state.energies
    pools += state.pools + stride.change[size:] @ state.pools
    squares = model.residuals(Moments(energies[:, 0, 0], pools[:, 0])) + noise**2
    if stride.late.any():
        system = np.eye(len(squares)) - model.feedback(stride.late[:, 0, 0])
        squares[:] = np.linalg.solve(system, squares)
        more_energies, more_pools = driven(stride.late, squares)
        energies, pools = energies + more_energies, pools + more_pools
    return _State(energies, pools, squares)
