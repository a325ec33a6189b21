"""Carry the errors of a target's estimated energies into anything that is predicted from them."""

import warnings
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from spectral.arrays import Array
from spectral.dynamics.base import Dynamics
from spectral.errors import AccuracyWarning, InputError

_LARGEST_SHARE_FROM_CUT = 0.1


class Uncertain(NamedTuple):
    """Predicted values. Where the energies are exact, both errors are 0."""

    value: Array
    sampling_error: Array
    cut_error: Array
    """How far the values can move with the degrees in which unplaced energy really lies."""

    @property
    def stderr(self) -> Array:
        """Both errors together."""
        return np.asarray(np.hypot(self.sampling_error, self.cut_error))

    def require_resolved(self) -> None:
        """Refuse values of which the unknown degrees leave no digit."""
        if np.any(self.cut_error > _LARGEST_SHARE_FROM_CUT * np.abs(self.value)):
            raise InputError(
                "The answer depends on degrees of the target that are too high to estimate. Use "
                "fewer steps or samples, or a polynomial or a formula in one linear form, whose "
                "energies are exact."
            )

    def warn_if_estimated(self, what: str) -> None:
        """Say how precise a bare number is, since it cannot show that itself."""
        self.require_resolved()
        if np.any(self.stderr > 0):
            share = float(np.max(self.stderr / np.maximum(np.abs(self.value), 1e-300)))
            warnings.warn(
                f"The target's energies are estimates, so {what} has a standard error of "
                f"{share:.1%}.",
                AccuracyWarning,
                stacklevel=3,
            )


def uncertain(dynamics: Dynamics, compute: Callable[[Dynamics], ArrayLike]) -> Uncertain:
    """Compute something, and again for each alternative to an estimated target.

    NaN stands for "there is none". If only some alternatives have a value, the error is infinite.
    """
    value = np.asarray(compute(dynamics), dtype=float)

    def distance(other: Dynamics) -> Array:
        moved = np.asarray(compute(other), dtype=float)
        both_missing = np.isnan(moved) & np.isnan(value)
        return np.where(both_missing, 0, np.nan_to_num(np.abs(moved - value), nan=np.inf))

    none = [np.zeros_like(value)]
    sampled = np.array([distance(other) for other in dynamics.redrawn()] or none)
    bounded = np.array([distance(other) for other in dynamics.extremes()] or none)
    return Uncertain(value, np.sqrt(np.mean(sampled**2, axis=0)), bounded.max(axis=0))
