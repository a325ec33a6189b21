"""The exact learning curve of SGD at infinite width, mode by mode.

With e_k the mean squared error in mode k, E = Σ e_k, batch size B and label noise τ:

    e_k <- (1 - 2ηβ_k + (1 - 1/B)η²β_k²)·e_k + η²β_k²N_k·(E + τ²)/B
"""

import math
from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
lazy from scipy.linalg.blas import dtrsv
lazy from scipy.optimize import bisect

from spectral.arrays import Array
from spectral.dynamics.modes import Modes
from spectral.dynamics.schedule import Schedule
from spectral.runtime.cancellation import stop_if_cancelled

_BLOCK = 96
"""The steps that are taken together, by solving one triangular system."""
_RATES_AT_ONCE = 2**14
_SAFE_DECAY = (1e-150, 100)
"""A block divides by each mode's decay, so it ends before that leaves this range."""
_WIPED_OUT = 1e-100
"""This stands in for a decay of exactly 0, which could not be divided by."""
_MOST_MODES_TO_SQUARE = 400
_MOST_STEPS_TO_WALK = 10**5
"""A constant step is walked only where the modes are many and the steps are few."""
_MOST_HALVINGS = 1100
"""A bisection of this many steps reaches the smallest float64."""


@dataclass(frozen=True)
class Recursion(ABC):
    """How an optimiser moves each mode's mean squared error e_k. No batch size is the full one."""

    modes: Modes
    noise: float
    batch_size: int | None

    @property
    def _sampling(self) -> float:
        """1/B, the weight of one sample's luck."""
        return 0.0 if self.batch_size is None else 1 / self.batch_size

    @abstractmethod
    def feedback(self, lr: float, steps: float = math.inf) -> float:
        """Give the share of a steady E + τ² that has returned as error after so many steps.

        A constant step is stable if this stays below 1.
        """

    def stable_lr(self) -> float:
        """Give the constant step size from which the error grows without bound."""
        # Beyond this step the fastest mode overshoots even without sampling noise. Momentum
        # moves that limit up, but by less than a factor of 2.
        overshoot = 2 / float(self.modes.eigenvalues.max())

        def excess(share: float) -> float:
            return min(self.feedback(share * overshoot), 2) - 1

        # The feedback jumps to infinity there, which faster root finders do not allow for.
        share = bisect(excess, 0, 4, xtol=np.finfo(float).tiny, maxiter=_MOST_HALVINGS)
        return float(share * overshoot)

    @abstractmethod
    def energies(self, schedule: Schedule, steps: Array) -> Array:
        """Give e_k at the increasing steps, one step to a row."""

    @abstractmethod
    def blocks(self, schedule: Schedule, stop: int) -> Iterator[tuple[int, Array]]:
        """Yield e_k at every step below `stop`, as a block's first step and its rows."""

    def _by_walking(self, schedule: Schedule, steps: Array) -> Array:
        rows: list[Array] = []
        for start, block in self.blocks(schedule, int(steps[-1]) + 1):
            while len(rows) < len(steps) and steps[len(rows)] < start + len(block):
                rows.append(block[steps[len(rows)] - start])
        return np.array(rows)


class SgdRecursion(Recursion):
    """The recursion above, for one set of modes."""

    def _coefficients(self, rates: Array) -> tuple[Array, Array]:
        """For each step size, give each mode's relative change and its gain on E + τ²."""
        pull = np.multiply.outer(rates, self.modes.eigenvalues)
        gain = pull * np.multiply.outer(rates * self._sampling, self.modes.traces)
        return pull * ((1 - self._sampling) * pull - 2), gain

    def feedback(self, lr: float, steps: float = math.inf) -> float:
        pull = lr * self.modes.eigenvalues
        damping = 2 - (1 - self._sampling) * pull
        if damping.min() <= 0:
            return math.inf
        gathered = 1.0 if steps == math.inf else -np.expm1(-steps * pull * damping)
        return float(lr * self._sampling * np.sum(gathered * self.modes.traces / damping))

    def energies(self, schedule: Schedule, steps: Array) -> Array:
        if self.batch_size is None:
            return self.modes.energies * schedule.contraction(self.modes.eigenvalues, steps) ** 2
        few_modes = len(self.modes.energies) <= _MOST_MODES_TO_SQUARE
        if schedule.is_constant and (few_modes or steps[-1] > _MOST_STEPS_TO_WALK):
            return self._by_squaring(schedule.lr, steps)
        return self._by_walking(schedule, steps)

    def _by_squaring(self, lr: float, steps: Array) -> Array:
        """Apply powers of the matrix that takes the state (e_0, e_1, ..., τ²) one step on."""
        change, gain = (np.append(values, 0) for values in self._coefficients(np.array(lr)))
        start = np.append(self.modes.energies, self.noise**2)
        return apply_powers(np.diag(change) + gain[:, None], start, steps)[:, :-1]

    def blocks(self, schedule: Schedule, stop: int) -> Iterator[tuple[int, Array]]:
        step, energies = 0, self.modes.energies
        for rates in schedule.pieces(0, stop - 1, _RATES_AT_ONCE):
            while len(rates):
                after = self._advance(energies, rates[:_BLOCK])
                yield step, np.vstack([energies, after[:-1]])
                step, energies, rates = step + len(after), after[-1], rates[len(after) :]
        yield stop - 1, energies[None]

    def _advance(self, energies: Array, rates: Array) -> Array:
        """Give e_k after each of these steps, or after as many of them as is safe.

        The totals E + τ² within a block solve a triangular system, so Python's loop is short.
        """
        change, gain = self._coefficients(rates)
        decay = np.cumprod(np.where(change == -1, _WIPED_OUT, 1 + change), axis=0)
        smallest, largest = _SAFE_DECAY
        if decay.min() < smallest or decay.max() > largest:
            unsafe = ((np.abs(decay) < smallest) | (np.abs(decay) > largest)).any(axis=1)
            length = max(1, int(unsafe.argmax())) if unsafe.any() else len(decay)
            decay, gain = decay[:length], gain[:length]
        # What step s adds to the total at a later step t is coupled through decay[t]/decay[s].
        sources = gain / decay
        before = np.vstack([np.ones_like(energies), decay[:-1]])
        coupling = (sources @ -before.T).T
        totals = dtrsv(coupling, before @ energies + self.noise**2, lower=1, diag=1)
        return np.asarray(decay * (energies + np.cumsum(sources * totals[:, None], axis=0)))


def apply_powers(change: Array, start: Array, steps: Array) -> Array:
    """Give (1 + change)^t·start in one row for each of the increasing steps t.

    The matrix's diagonal is held twice. The distance from 1 keeps the digits of a mode that barely
    moves, and the value itself those of a mode that has all but died out.
    """
    drift, coupling = change.diagonal(), change - np.diag(change.diagonal())
    diagonal = 1 + drift
    states = np.tile(start, (len(steps), 1))
    for bit in range(int(steps[-1]).bit_length()):
        stop_if_cancelled()
        chosen = (steps >> bit) & 1 == 1
        states[chosen] = states[chosen] * diagonal + states[chosen] @ coupling.T
        square = coupling @ coupling
        returned = square.diagonal().copy()
        coupling = square + coupling * np.add.outer(diagonal, diagonal)
        np.fill_diagonal(coupling, 0)
        drift = drift * (2 + drift) + returned
        diagonal = np.where(drift > -0.5, 1 + drift, diagonal**2 + returned)
    return states
