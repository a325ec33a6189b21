"""The learning curve of kernel ridge regression against sample size."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache, cached_property, partial

import numpy as np
from numpy.typing import ArrayLike
lazy from scipy.optimize import minimize_scalar

from spectral import limits
from spectral.arrays import Array
from spectral.domains.base import Domain
from spectral.dynamics.base import Dynamics
from spectral.dynamics.regression import RidgeEstimate
from spectral.dynamics.uncertainty import Uncertain, uncertain
from spectral.errors import InputError, require_type
from spectral.kernels.base import Kernel
from spectral.problem import Problem
from spectral.runtime.cancellation import stop_if_cancelled

_RIDGES_TRIED = 10.0 ** np.arange(7, -9, -1)
"""As multiples of the kernel's trace."""
_GAIN = 1e-6
"""A ridge is called better than none if it lowers the squared error by this share."""


def ridge_curve(problem: Problem, *, sizes: ArrayLike, ridge: float = 0.0) -> Array:
    """Estimate the test error of kernel ridge regression, (K + ridge·I)⁻¹, by sample size.

    Args:
        problem: Gives the target, the kernel and the label noise. Its steps and momentum are not
            used.
        sizes: The numbers of training points.
        ridge: What is added to the Gram matrix's diagonal.

    Returns:
        The root mean square error over the target's norm, for each size. On a data set it is the
        error on the points that are held out, so each size must leave some. Any test set is taken
        to be more of the same points.

    >>> ridge_curve(Problem("x1", init="mirrored"), sizes=[10, 100]).round(2).tolist()
    [0.67, 0.15]
    """
    require_type("problem", problem, Problem)
    ridge = limits.require_positive("ridge", ridge, or_zero=True)
    counts = [limits.require_positive("A size", size) for size in np.atleast_1d(sizes)]
    theory = RidgeTheory(problem.domain, problem.training_kernel, problem.noise)
    if obstacle := theory.obstacle(counts):
        raise InputError(obstacle)
    found = theory.errors(counts, ridge)
    found.warn_if_estimated("the error")
    return found.value


@dataclass(frozen=True)
class RidgeTheory:
    """The estimate for one target, kernel and label noise, at any size and ridge."""

    domain: Domain
    kernel: Kernel
    noise: float

    @cached_property
    def dynamics(self) -> Dynamics:
        """The modes, which are found once for all questions."""
        return self.domain.regression_dynamics(self.kernel, self.noise)

    def at(self, size: float, ridge: float) -> RidgeEstimate:
        """Give the whole estimate, with errors that are not normalised."""
        stop_if_cancelled()
        return self._estimate(self.dynamics, size, ridge)

    def _estimate(self, dynamics: Dynamics, size: float, ridge: float) -> RidgeEstimate:
        if self._obstacle_at(size):
            return RidgeEstimate(math.nan, math.nan, math.nan)
        return self.domain.ridge_estimate(dynamics, size, ridge, self.noise)

    @cached_property
    def _obstacle_at(self) -> Callable[[float], str | None]:
        return cache(partial(self.domain.ridge_obstacle, self.dynamics))

    def obstacle(self, sizes: Sequence[float]) -> str | None:
        """Say why the estimate is NaN from one of these sizes on, if it is."""
        return next(filter(None, map(self._obstacle_at, sorted(sizes))), None)

    def normalised(self, squares: ArrayLike) -> Array:
        """Turn mean squares into root mean squares over the target's norm."""
        return np.asarray(np.sqrt(np.maximum(squares, 0) / self.dynamics.start))

    def errors(self, sizes: Sequence[float], ridge: float) -> Uncertain:
        """Give the normalised test error at each size, with what estimated energies add to it."""

        def curve(dynamics: Dynamics) -> Array:
            found = [self._estimate(dynamics, n, ridge) for n in sizes]
            return np.asarray(np.sqrt(np.maximum([own.error for own in found], 0) / dynamics.start))

        return uncertain(self.dynamics, curve)

    def best_ridge(self, size: float) -> tuple[float, float]:
        """Give the ridge with the lowest estimated error, and that normalised error.

        It is 0 if no ridge helps, and infinite if the best that regression can do is to give 0.
        """
        if self._obstacle_at(size):
            return math.nan, math.nan
        ridges = _RIDGES_TRIED * float(self.kernel.trace)
        errors = np.array([self.at(size, ridge).error for ridge in ridges.tolist()])
        best = int(errors.argmin())
        if errors[best] >= self.dynamics.start * (1 - _GAIN):
            return math.inf, 1.0
        if errors[-1] <= errors[best] * (1 + _GAIN):
            try:
                if (bare := self.at(size, 0.0).error) <= errors[best] * (1 + _GAIN):
                    return 0.0, float(self.normalised(bare))
            except InputError:
                pass  # The Gram matrix is singular, so the smallest ridge stands in for none.
        centre = math.log10(ridges[best])
        found = minimize_scalar(
            lambda exponent: self.at(size, 10**exponent).error,
            bounds=(centre - 1, centre + 1),
            method="bounded",
            options={"xatol": 1e-3},
        )
        return float(10**found.x), float(self.normalised(found.fun))
