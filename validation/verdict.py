"""Decide whether runs and theory agree.

A difference counts when it passes the sampling margin, set so that all of a report's tests
together err with chance 1%, and also an allowance of 5% in the rate for finite width.
"""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from spectral.sphere import Array
from validation.statistics import Measured

CHANCE = 0.01
ALLOWANCE = 0.05
_ROUNDING = 1e-5


class Gaps(NamedTuple):
    """+1 above a curve, -1 below it, or 0. A suspect gap would be clear if runs were many."""

    clear: Array
    suspect: Array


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

    def compare(self, observed: Measured, curve: Array) -> Gaps:
        """Hold the runs against a curve, step by step."""
        slack = np.abs(ALLOWANCE * curve * np.log(np.maximum(np.abs(curve), 1e-300))) + _ROUNDING
        gap = observed.value - curve

        def beyond(margin: Array) -> Array:
            return np.asarray(np.sign(gap) * (np.abs(gap) > margin + slack))

        many_runs = observed._replace(runs=10**6, stderr=np.nan_to_num(observed.stderr))
        return Gaps(beyond(self.margin(observed)), beyond(self.margin(many_runs)))

    def resolves(self, observed: Measured, curve: Array) -> Array:
        """Mark the steps at which the runs are precise enough to tell a curve from no learning."""
        return np.asarray(np.abs(1 - curve) > 2 * self.margin(observed) + _ROUNDING)

    def curve(
        self, observed: Measured, curve: Array, early: int, rates: set[str]
    ) -> tuple[str, int | None]:
        """Give the verdict, and the index from which finite width takes over.

        `early` is the index of the last step in the rates' fit, and `rates` holds their outcomes.
        """
        clear, suspect = self.compare(observed, curve)
        if "disagrees" in rates or clear[: early + 1].any():
            return "disagrees", None
        parting = int(np.abs(clear).argmax()) if clear.any() else len(curve)
        while early + 1 < parting < len(curve) and suspect[parting - 1] == suspect[parting]:
            parting -= 1
        evidence = "agrees" in rates or self.resolves(observed, curve)[:parting].any()
        if not evidence or suspect[:parting].any() and not clear.any():
            return "inconclusive", None
        return ("agrees early", parting) if clear.any() else ("agrees", None)

    def bound(self, observed: Measured, bound: Array, steps: Array) -> dict[str, Any]:
        """Say whether a bound "holds", is "exceeded" or is "unclear", and from which step."""
        clear, suspect = self.compare(observed, bound)
        if not (suspect > 0).any():
            return {"status": "holds", "step": None}
        status = "exceeded" if (clear > 0).any() else "unclear"
        return {"status": status, "step": int(steps[(suspect > 0).argmax()])}
