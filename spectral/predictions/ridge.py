"""The learning curve of kernel ridge regression against sample size."""

from dataclasses import replace

import numpy as np
from numpy.typing import ArrayLike

from spectral import limits
from spectral.arrays import Array
from spectral.dynamics.base import Dynamics
from spectral.dynamics.uncertainty import uncertain
from spectral.errors import require_type
from spectral.problem import Problem


def ridge_curve(problem: Problem, *, sizes: ArrayLike, ridge: float = 0.0) -> Array:
    """Estimate the test error of kernel ridge regression, (K + ridge·I)⁻¹, by sample size.

    Args:
        problem: Gives the target, the kernel and the label noise. Its steps and momentum are not
            used.
        sizes: The numbers of training points.
        ridge: What is added to the Gram matrix's diagonal.

    Returns:
        The root mean square error over the target's norm, for each size. On a data set it is the
        error on the points that are held out, so each size must leave some.

    >>> ridge_curve(Problem("x1", init="mirrored"), sizes=[10, 100]).round(2).tolist()
    [0.67, 0.15]
    """
    require_type("problem", problem, Problem)
    ridge = limits.require_positive("ridge", ridge, or_zero=True)
    counts = [limits.require_positive("A size", size) for size in np.atleast_1d(sizes)]
    # Regression starts from no network's output, and every sample brings its own luck.
    regression = replace(
        problem, init="mirrored", kernel=problem.training_kernel, batch_size=1, momentum=0
    )

    def curve(dynamics: Dynamics) -> Array:
        errors = [problem.domain.ridge_error(dynamics, n, ridge, problem.noise) for n in counts]
        return np.asarray(np.sqrt(np.maximum(errors, 0) / dynamics.start))

    found = uncertain(regression.dynamics, curve)
    found.warn_if_estimated("the error")
    return found.value
