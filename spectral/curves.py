"""The exact learning curve of SGD at infinite width.

With e_k the mean squared error in mode k, E = Σ e_k, batch size B and label noise τ:

    e_k <- (1 - 2ηβ_k + (1 - 1/B)η²β_k²)·e_k + η²β_k²N_k·(E + τ²)/B
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from spectral.modes import Modes
from spectral.schedule import Schedule
from spectral.sphere import Array

_BLOCK = 96
_LARGEST_MATRIX = 400


@dataclass(frozen=True)
class Dynamics:
    """The recursion for one set of modes. `batch_size=None` is gradient descent."""

    modes: Modes
    noise: float
    batch_size: int | None

    @property
    def _sampling(self) -> float:
        return 0.0 if self.batch_size is None else 1 / self.batch_size

    def _coefficients(self, rates: Array) -> tuple[Array, Array]:
        """For each step size, give each mode's relative change and its gain on E + τ²."""
        pull = np.multiply.outer(rates, self.modes.eigenvalues)
        gain = pull * np.multiply.outer(rates * self._sampling, self.modes.traces)
        return pull * ((1 - self._sampling) * pull - 2), gain

    def feedback(self, lr: float) -> float:
        """Give the share of E + τ² that returns as error. A constant step is stable below 1."""
        damping = 2 - (1 - self._sampling) * lr * self.modes.eigenvalues
        if damping.min() <= 0:
            return math.inf
        return float(lr * self._sampling * np.sum(self.modes.traces / damping))

    def stable_lr(self) -> float:
        """Give the constant step size from which the error grows without bound."""
        low, high = 0.0, 2 / float(self.modes.eigenvalues.max())
        for _ in range(100):
            middle = (low + high) / 2
            low, high = (middle, high) if self.feedback(middle) < 1 else (low, middle)
        return high

    def floor(self, lr: float) -> float:
        """Give the E that a stable constant step settles at."""
        stuck = self.modes.energies[self.modes.eigenvalues == 0].sum()
        feedback = self.feedback(lr)
        return float((stuck + feedback * self.noise**2) / (1 - feedback))

    def energies(self, schedule: Schedule, steps: Array) -> Array:
        """Give e_k at the increasing steps, one step to a row."""
        if schedule.is_constant and (
            len(self.modes.energies) <= _LARGEST_MATRIX or steps[-1] > 1e5
        ):
            return self._by_squaring(schedule.lr, steps)
        rows: list[Array] = []
        for start, block in self.blocks(schedule, int(steps[-1]) + 1):
            while len(rows) < len(steps) and steps[len(rows)] < start + len(block):
                rows.append(block[steps[len(rows)] - start])
        return np.array(rows)

    def _by_squaring(self, lr: float, steps: Array) -> Array:
        """Apply powers of the step's matrix, held as its difference from the identity."""
        change, gain = self._coefficients(np.array(lr))
        step = np.diag(np.append(change, 0)) + np.append(gain, 0)[:, None]
        states = np.tile(np.append(self.modes.energies, self.noise**2), (len(steps), 1))
        for bit in range(int(steps[-1]).bit_length()):
            chosen = (steps >> bit) & 1 == 1
            states[chosen] += states[chosen] @ step.T
            step = 2 * step + step @ step
        # A mode that has died out ends as rounding here, but never lies below its mean decay.
        mean = Schedule(lr, "constant").contraction(self.modes.eigenvalues, steps)
        return np.asarray(np.maximum(states[:, :-1], self.modes.energies * mean**2))

    def blocks(self, schedule: Schedule, stop: int) -> Iterator[tuple[int, Array]]:
        """Yield e_k at every step below `stop`, as the first step and the rows of a block.

        Within a block the totals E + τ² solve one triangular system, so Python's loop is short.
        """
        from scipy.linalg.blas import dtrsv

        energies, start = self.modes.energies, 0
        rates, first_rate = np.empty(0), 0
        while start < stop:
            if start == first_rate + len(rates):
                # The last row needs no step of its own, so the schedule may end before it.
                rates, first_rate = schedule.rates(start, min(start + 2**14, stop - 1)), start
                rates = rates if len(rates) else np.zeros(1)
            change, gain = self._coefficients(rates[start - first_rate :][:_BLOCK])
            decay = np.cumprod(np.where(change == -1, 1e-100, 1 + change), axis=0)
            # The system divides by the decay, so a block ends before that leaves a safe range.
            if decay.min() < 1e-150 or decay.max() > 100:
                unsafe = ((np.abs(decay) < 1e-150) | (np.abs(decay) > 100)).any(axis=1)
                length = max(1, int(unsafe.argmax())) if unsafe.any() else len(decay)
                decay, gain = decay[:length], gain[:length]
            sources, before = gain / decay, np.vstack([np.ones_like(energies), decay[:-1]])
            coupling = (sources @ -before.T).T
            totals = dtrsv(coupling, before @ energies + self.noise**2, lower=1, diag=1)
            after = decay * (energies + np.cumsum(sources * totals[:, None], axis=0))
            yield start, np.vstack([energies, after[:-1]])
            energies, start = after[-1], start + len(decay)
