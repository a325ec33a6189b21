"""The exact learning curve of SGD with momentum μ at infinite width, mode by mode.

As in torch.optim.SGD, v <- μv + gradient and then θ <- θ - ηv. Beside its squared error e, a mode
has the mean product c of its error and its velocity, and the velocity's energy u. Both are 0 at
first, and are held over the eigenvalue β. With E = Σ e, batch size B and label noise τ:

    u <- μ²u + 2μβc + (1 - 1/B)βe + βN(E + τ²)/B        w = μc + e
    e <- e - 2ηβw + η²βu                                 c <- w - ηu
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike

from spectral.arrays import Array
from spectral.dynamics.recursion import Recursion, apply_powers
from spectral.dynamics.schedule import Schedule
from spectral.runtime.cancellation import stop_if_cancelled

_ENTRIES_AT_ONCE = 2**16
_LONGEST_BLOCK = 1024
_WORK_IN_A_STEP = 10**5
"""One step of Python's loop takes as long as this many multiplications in a matrix product."""
_BUILD_UP = 4
"""The velocity's noise takes less than this many of its own time constants to reach the error."""


@dataclass(frozen=True)
class MomentumRecursion(Recursion):
    """The recursion above, for one set of modes."""

    momentum: float

    def feedback(self, lr: float, steps: float = math.inf) -> float:
        """For finitely many steps this errs on the low side, which only makes a search go on."""
        momentum, pull = self.momentum, lr * self.modes.eigenvalues
        losses = damping(pull, momentum, self._sampling)
        if pull.max() >= 2 * (1 + momentum):
            return math.inf
        gathered: Array | float = 1.0
        if steps < math.inf:
            decay = pull * losses / (1 + momentum) / (1 - momentum) ** 2
            gathered = -np.expm1(-steps * decay / (1 + decay * _BUILD_UP / (1 - momentum)))
        return float(lr * self._sampling * np.sum(gathered * self.modes.traces / losses))

    def energies(self, schedule: Schedule, steps: Array) -> Array:
        modes, last = self.modes, int(steps[-1])
        if self.batch_size is None:
            left = mean_share_left(schedule, self.momentum, modes.eigenvalues, steps)
            return np.asarray(modes.energies * left**2)
        squaring = last.bit_length() * (3 * len(modes.energies)) ** 3
        if schedule.is_constant and squaring < last * _WORK_IN_A_STEP:
            return self._by_squaring(schedule.lr, steps)
        return self._by_walking(schedule, steps)

    @cached_property
    def _terms(self) -> Array:
        """Give what one step adds to (e, c, u) from (e, c, u, E + τ²), by power of η and mode."""
        momentum, values = self.momentum, self.modes.eigenvalues
        one, none, sampling = np.ones_like(values), np.zeros_like(values), self._sampling
        w = np.array([one, momentum * one, none, none])
        from_gradient = (1 - sampling) * values, sampling * self.modes.traces
        u = np.array([from_gradient[0], 2 * momentum * values, momentum**2 * one, from_gradient[1]])
        zero = np.zeros_like(w)
        terms = np.array([[zero, w, u], [-2 * values * w, -u, zero], [values * u, zero, zero]])
        terms[0, 1, 1] -= 1
        terms[0, 2, 2] -= 1
        return terms

    def _changes(self, rates: Array) -> Array:
        return np.tensordot(np.vander(rates, 3, increasing=True), self._terms, axes=1)

    def _by_squaring(self, lr: float, steps: Array) -> Array:
        """Apply powers of the matrix that takes the state (every e, c and u, τ²) one step on."""
        [changes], size = self._changes(np.array([lr])), len(self.modes.energies)
        matrix = np.zeros((3 * size + 1, 3 * size + 1))
        matrix[:-1, :-1] = np.block([[np.diag(own) for own in row[:3]] for row in changes])
        gains = changes[:, 3].reshape(-1, 1)
        matrix[:-1, :size] += gains
        matrix[:-1, -1:] = gains
        start = np.concatenate([self.modes.energies, np.zeros(2 * size), [self.noise**2]])
        return apply_powers(matrix, start, steps)[:, :size]

    def blocks(self, schedule: Schedule, stop: int) -> Iterator[tuple[int, Array]]:
        size, step, noise = len(self.modes.energies), 0, self.noise**2
        state = np.zeros((4, size))
        state[0] = self.modes.energies
        moments, energies, totals = state[:3], state[0], state[3]
        length = min(1 + _ENTRIES_AT_ONCE // size, _LONGEST_BLOCK)
        for rates in schedule.pieces(0, stop - 1, length):
            rows = np.empty((len(rates), size))
            for row, changes in zip(rows, self._changes(rates), strict=True):
                row[:] = energies
                totals.fill(energies.sum() + noise)
                moments += np.einsum("ijk,jk->ik", changes, state)
            yield step, rows
            step += len(rates)
        yield stop - 1, energies[None]


def steady_loss(sums: Array, products: Array, momentum: float, sampling: float) -> Array:
    """Give the noise that a step must add to two modes' mean product to hold it at 1.

    The arguments are the sums and products of their ηλ, μ, and one over the batch size.
    """
    swing = (momentum * sums**2 - (1 + momentum) ** 2 * products) / (1 - momentum**2)
    return np.asarray((1 - momentum) * sums + swing + sampling * products)


def damping(pulls: Array, momentum: float, sampling: float) -> Array:
    """Give the `steady_loss` of a mode with itself, over its ηλ."""
    return 2 * (1 - momentum) - ((1 - momentum) / (1 + momentum) - sampling) * pulls


def mean_share_left(
    schedule: Schedule, momentum: float, eigenvalues: ArrayLike, steps: ArrayLike
) -> Array:
    """Give the share of a mode's mean error that is left, with a row for each increasing step.

    One step multiplies that share and its velocity by [[1 - ηβ, -ηβμ], [1, μ]]. The share can
    swing below 0.
    """
    values, steps = np.atleast_1d(np.asarray(eigenvalues, dtype=float)), np.asarray(steps)
    with np.errstate(over="ignore", invalid="ignore"):
        if schedule.is_constant:
            return _left_by_squaring(schedule.lr * values, momentum, steps)
        state, rows = np.array([np.ones_like(values), np.zeros_like(values)]), []
        for span in schedule.spans(steps, 1 + _ENTRIES_AT_ONCE // len(values)):
            for rates in span:
                state = np.einsum("ijk,jk->ik", _product(np.outer(rates, values), momentum), state)
            rows.append(state[0])
    return np.array(rows)


def _left_by_squaring(pulls: Array, momentum: float, steps: Array) -> Array:
    """The matrix is [[a, b], [c, d]]. `drift` is a - 1, with the digits that a slow mode needs."""
    drift, a, b = -pulls, 1 - pulls, -momentum * pulls
    c, d = np.ones_like(pulls), np.full_like(pulls, momentum)
    left, velocity = np.ones((len(steps), len(pulls))), np.zeros((len(steps), len(pulls)))
    for bit in range(int(steps.max()).bit_length()):
        stop_if_cancelled()
        chosen = (steps >> bit) & 1 == 1
        own, moving = left[chosen], velocity[chosen]
        left[chosen], velocity[chosen] = a * own + b * moving, c * own + d * moving
        returned, trace = b * c, a + d
        drift = drift * (2 + drift) + returned
        a = np.where(np.abs(drift) < 0.5, 1 + drift, a**2 + returned)
        b, c, d = b * trace, c * trace, d**2 + returned
    return left


def _product(pulls: Array, momentum: float) -> Array:
    """Multiply the steps' matrices for each mode, in pairs, so that Python's loop is short."""
    one = np.ones_like(pulls)
    matrices = np.array([[1 - pulls, -momentum * pulls], [one, momentum * one]])
    while (count := matrices.shape[2]) > 1:
        paired = np.einsum("ijtk,jltk->iltk", matrices[:, :, 1::2], matrices[:, :, : count - 1 : 2])
        matrices = np.concatenate([paired, matrices[:, :, count - count % 2 :]], axis=2)
    return matrices[:, :, 0]
