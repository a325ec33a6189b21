"""Means over runs, always with their standard errors."""

import math
from statistics import NormalDist
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike
lazy from scipy.special import stdtrit
lazy from scipy.stats import linregress

from spectral.arrays import Array


class Measured(NamedTuple):
    """An estimate from independent runs. With one run the standard error is NaN."""

    value: Any
    stderr: Any
    runs: int

    def margin(self, chance: float = 0.05) -> Any:
        """Give the half-width of Student's interval that misses with this chance."""
        return self.stderr * stdtrit(max(1, self.runs - 1), 1 - chance / 2)


def normal_quantile(chance: float) -> float:
    """Give the standard deviations that a normal variable exceeds, either way, with this chance."""
    return NormalDist().inv_cdf(1 - chance / 2)


def mean(samples: ArrayLike) -> Measured:
    """Average along the first axis."""
    values = np.asarray(samples, dtype=float)
    spread = values.std(axis=0, ddof=1) if len(values) > 1 else np.nan * values[0]
    return Measured(values.mean(axis=0), spread / math.sqrt(len(values)), len(values))


def normalised_error(squared: Array, start: Array | None = None) -> Measured:
    """Give √(mean squared/mean start) for records of shape (runs, checkpoints).

    `start` defaults to step 0. It comes from the same test points, so their noise largely cancels.
    """
    start = squared[:, 0] if start is None else start
    ratio = squared.mean(axis=0) / start.mean()
    stderr = mean(squared - ratio * start[:, None]).stderr / start.mean()
    value = np.sqrt(np.where(ratio > 0, ratio, np.nan))
    return Measured(value, stderr / (2 * value), len(squared))


def power_law(x: ArrayLike, y: ArrayLike) -> tuple[float, float]:
    """Fit y = c·x^exponent. Give the exponent, and its standard error from the scatter."""
    sizes, values = np.asarray(x, dtype=float), np.asarray(y, dtype=float)
    usable = values > 0
    if len(set(sizes[usable])) < 2:
        return math.nan, math.nan
    fit = linregress(np.log(sizes[usable]), np.log(values[usable]))
    return float(fit.slope), float(fit.stderr) if usable.sum() > 2 else math.nan
