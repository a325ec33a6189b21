"""Decide whether runs and theory agree.

A difference counts when it passes the sampling margin, set so that all of a report's tests
together err with chance 1%, and also an allowance of 5% in the rate for finite width.
"""

from dataclasses import dataclass

import numpy as np

from spectral.sphere import Array
from validation.statistics import Measured

CHANCE = 0.01
ALLOWANCE = 0.05
_ROUNDING = 1e-5


@dataclass(frozen=True)
class Judge:
    """Holds the number of tests that share the chance of a false alarm."""

    tests: int

    def margin(self, observed: Measured) -> Array:
        """Give the sampling margin for one of the tests."""
        return np.asarray(observed.margin(CHANCE / self.tests))

    def rate(self, observed: Measured, predicted: float, elapsed: float) -> str:
        """Compare a fitted rate with an eigenvalue. `elapsed` is Σ η over the fit."""
        margin = self.margin(observed)
        if abs(observed.value - predicted) > margin + ALLOWANCE * predicted + _ROUNDING / elapsed:
            return "disagrees"
        # Agreement means little unless a rate that is off by half would have been noticed.
        return "agrees" if margin < (predicted / 2 or ALLOWANCE / elapsed) else "inconclusive"

    def excess(self, observed: Measured, curve: Array) -> Array:
        """Give +1 where the runs lie clearly above a curve, -1 clearly below, and else 0."""
        slack = ALLOWANCE * curve * np.abs(np.log(np.maximum(np.abs(curve), 1e-300)))
        difference = observed.value - curve
        clear = np.abs(difference) > self.margin(observed) + np.abs(slack) + _ROUNDING
        return np.asarray(np.where(clear, np.sign(difference), 0))

    def resolves(self, observed: Measured, curve: Array) -> bool:
        """Say whether the runs are precise enough to tell this curve from no learning."""
        return bool(np.any(np.abs(1 - curve) > 2 * self.margin(observed) + _ROUNDING))


def first_step(steps: Array, where: Array) -> int | None:
    """Give the first step at which something holds."""
    return int(steps[where.argmax()]) if where.any() else None
