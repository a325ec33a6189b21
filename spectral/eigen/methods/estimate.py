"""What each method is asked for, and what it returns."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from flint import arb

from spectral.arrays import Array
from spectral.kernels.base import Kernel
from spectral.numerics.unbounded_floats import UnboundedFloats

EPS = float(np.finfo(float).eps)
LOOK_AHEAD = 2
"""A request runs this many degrees past the last one that is needed."""
_FLOAT_TOLERANCE = 5e-13
"""Half of 1e-12, which leaves room for the rounding of a printed value."""
_LOG_SURELY_ZERO = math.log(1e-200)
"""A bound this far below the error allowed to its neighbours marks an eigenvalue as 0."""
_LOG_DIP_TO_ZERO = math.log(1e-20)
"""The same, in a table whose end is known, so that the eigenvalue is no part of a steep fall."""


@dataclass(frozen=True)
class Request:
    """Eigenvalues up to a degree, to 12 digits in float64 or to `digits` in balls."""

    kernel: Kernel
    dim: int
    max_degree: int
    digits: int | None = None

    @property
    def log_tolerance(self) -> float:
        """The log of the relative error allowed. Extra digits make sure of the last rounding."""
        if self.digits is None:
            return math.log(_FLOAT_TOLERANCE)
        return -(self.digits + 2) * math.log(10)

    @property
    def bits(self) -> int:
        """The bits that the tolerance stands for."""
        return math.ceil(-self.log_tolerance / math.log(2))

    def short(self, estimate: Estimate) -> Array:
        """List the degrees that are not yet accurate enough."""
        good = estimate.log_relative_errors <= self.log_tolerance
        return np.flatnonzero(~good & ~self.kernel.support.zeros(len(good) - 1))

    def is_met(self, estimate: Estimate, *, thorough: bool = False) -> bool:
        """Say whether each degree is accurate, or is all but surely 0.

        An eigenvalue that is 0 by coincidence never gains a digit. It is given up once its bound
        is far below the nearest eigenvalues that are known. A lone dip between known ones is
        given up sooner than the end of a table, unless the check is `thorough`.
        """
        short = self.short(estimate)
        if len(short) == 0:
            return True
        relative = estimate.log_relative_errors
        known = np.flatnonzero(np.isfinite(relative) & (relative <= self.log_tolerance))
        if len(known) == 0 or np.any(relative[short] < 0):
            return False
        logs, after = estimate.values.log()[known], np.searchsorted(known, short)
        nearest = np.minimum(logs[np.maximum(after - 1, 0)], logs[np.minimum(after, len(logs) - 1)])
        depth = _LOG_SURELY_ZERO
        if not thorough and known[-1] >= self.max_degree - LOOK_AHEAD:
            depth = _LOG_DIP_TO_ZERO
        depth += self.log_tolerance
        return bool(np.all(estimate.log_errors[short] < nearest + depth))


@dataclass(frozen=True)
class Estimate:
    """Values by degree, the logs of their absolute errors, and any digits beyond float64.

    Attributes:
        values: The eigenvalues, to float64's precision.
        log_errors: The natural logarithm of each absolute error, or inf where nothing is known.
        balls: The values at full precision, or zeros if the method worked in float64.
    """

    values: UnboundedFloats
    log_errors: Array
    balls: Array

    @classmethod
    def of_floats(cls, values: UnboundedFloats, log_errors: Array) -> Estimate:
        """Hold a float64 result."""
        log_errors = np.where(np.isnan(log_errors + values.mantissa), np.inf, log_errors)
        return cls(values, log_errors, np.full(len(values), arb(0), dtype=object))

    @classmethod
    def of_balls(cls, balls: list[arb], log_errors: Array) -> Estimate:
        """Hold a high-precision result."""
        rounded = cls.of_floats(UnboundedFloats.of_balls(balls), log_errors)
        return cls(rounded.values, rounded.log_errors, np.array(balls, dtype=object))

    @classmethod
    def nothing(cls, max_degree: int) -> Estimate:
        """Stand for a method that got nowhere."""
        return cls.of_floats(
            UnboundedFloats.of(np.zeros(max_degree + 1)), np.full(max_degree + 1, np.inf)
        )

    @cached_property
    def log_relative_errors(self) -> Array:
        """The log of error over size, which is -inf where there is no error."""
        with np.errstate(invalid="ignore"):
            return np.where(
                self.log_errors == -np.inf, -np.inf, self.log_errors - self.values.log()
            )

    def improved(self, other: Estimate) -> Estimate:
        """Take each degree from whichever has the smaller error. The other may be shorter."""
        better = np.flatnonzero(other.log_errors < self.log_errors[: len(other.values)])
        log_errors, balls = self.log_errors.copy(), self.balls.copy()
        log_errors[better], balls[better] = other.log_errors[better], other.balls[better]
        return Estimate(self.values.overlaid(other.values, better), log_errors, balls)


def log_distance(first: list[arb], second: list[arb]) -> Array:
    """Return log|first - second| for midpoints."""
    return UnboundedFloats.of_balls(
        a.mid() - b.mid() for a, b in zip(first, second, strict=True)
    ).log()
