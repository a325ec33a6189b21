"""Carry the errors of estimates and approximations into anything that is predicted from them."""

import warnings
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from spectral.arrays import Array
from spectral.dynamics.base import Dynamics
from spectral.errors import AccuracyWarning, InputError
from spectral.runtime.cancellation import stop_if_cancelled
from spectral.runtime.progress import progress_bar

_LARGEST_SHARE_FROM_CUT = 0.1
_NO_ERROR = 1e-5
"""A curve that has fallen this far is shown without digits, and not refused."""


class Uncertain(NamedTuple):
    """Predicted values. Where the dynamics are exact, both errors are 0."""

    value: Array
    sampling_error: Array
    cut_error: Array
    """How far an approximation, such as a guess at a target's high degrees, can move them."""
    unremarkable: float = Dynamics.unremarkable_error
    unresolved: str = Dynamics.unresolved

    @property
    def stderr(self) -> Array:
        """Both errors together."""
        return np.asarray(np.hypot(self.sampling_error, self.cut_error))

    def require_resolved(self) -> None:
        """Refuse values of which approximations leave no digit."""
        if np.any(self.cut_error > _LARGEST_SHARE_FROM_CUT * np.abs(self.value) + _NO_ERROR):
            raise InputError(self.unresolved)

    def warn_if_estimated(self, what: str) -> None:
        """Say how precise a bare number is, since it cannot show that itself."""
        self.require_resolved()
        share = float(np.max(self.stderr / np.fmax(np.abs(self.value), 1e-300)))
        if self.sampling_error.any() or share > self.unremarkable:
            warnings.warn(
                f"The prediction is an estimate: {what} has a standard error of "
                f"{100 * share:.2g}%.",
                AccuracyWarning,
                stacklevel=3,
            )


def uncertain(dynamics: Dynamics, compute: Callable[[Dynamics], ArrayLike]) -> Uncertain:
    """Compute something, and again for each of the dynamics' alternatives.

    NaN stands for "there is none". If only some alternatives have a value, the error is infinite.
    """
    value = np.asarray(compute(dynamics), dtype=float)

    def distance(other: Dynamics) -> Array:
        stop_if_cancelled()
        moved = np.asarray(compute(other), dtype=float)
        both_missing = np.isnan(moved) & np.isnan(value)
        return np.where(both_missing, 0, np.nan_to_num(np.abs(moved - value), nan=np.inf))

    def distances(others: Sequence[Dynamics]) -> Array:
        if not others:
            return np.zeros((1, *value.shape))
        bar = progress_bar(others, desc="Finding the standard errors", shown=True)
        return np.array([distance(other) for other in bar])

    sampling_error = np.sqrt(np.mean(distances(dynamics.redrawn()) ** 2, axis=0))
    cut_error = distances(dynamics.extremes()).max(axis=0)
    return Uncertain(
        value, sampling_error, cut_error, dynamics.unremarkable_error, dynamics.unresolved
    )
