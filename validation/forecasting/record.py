"""The forecast for one width."""

from dataclasses import dataclass
from enum import StrEnum

import numpy as np

from spectral import Prediction, Problem
from spectral.arrays import Array
from validation.forecasting.design import Shape

RESOLUTION = 1e-6
"""Below this share of the starting error, a network's rounding decides where it ends up."""

CLOSE = 0.1
"""The exact curve holds while a network's error is within this share of it."""
_DOMINANT = 2
"""One cause opens the gap alone if it is this many times the other."""


class Cause(StrEnum):
    """What takes a finite network off the exact curve."""

    MOVEMENT = "movement"
    RANDOMNESS = "randomness"
    BOTH = "both"


class Status(StrEnum):
    """Where a forecast's numbers come from, or why some are missing."""

    STAND_INS = "from stand-ins"
    TRAINED = "trained"
    CANNOT_TELL = "cannot tell"
    DIVERGES = "diverges"


@dataclass(frozen=True)
class Forecast:
    """A learning curve at one width. Errors are root mean squares over their value at step 0.

    An entry that could not be told is NaN. Elsewhere `value = exact + movement + randomness`.
    Where the error is below a millionth, only the band is given, and it reaches down to 0.

    Attributes:
        prediction: The theory at infinite width, at the same steps.
        width: The real width.
        status: "from stand-ins", "trained", "cannot tell" or "diverges".
        value: The error at each step.
        low: The lower edge of a 95% band at each step, for both sampling and extrapolation.
        high: Its upper edge.
        movement: What the kernel's movement adds, beyond its randomness. It is often negative.
        randomness: What the starting kernel's randomness would add if the kernel never moved.
        stand_ins: The networks behind these numbers, the one with the widest blocks first.
        runs: How often each of them was trained.
        wanted_precision: The band that was aimed at, as a share of the error. It is infinite if
            a plan had its answer without that.
        work: The cost of all stand-ins that were tried, in weight updates.
    """

    prediction: Prediction
    width: int
    status: Status
    value: Array
    low: Array
    high: Array
    movement: Array
    randomness: Array
    stand_ins: tuple[Shape, ...]
    runs: int
    wanted_precision: float
    work: float

    @property
    def problem(self) -> Problem:
        """What is learned."""
        return self.prediction.problem

    @property
    def steps(self) -> Array:
        """The checkpoints."""
        return self.prediction.steps

    @property
    def exact(self) -> Array:
        """The curve at infinite width."""
        return self.prediction.error

    @property
    def precision(self) -> float:
        """The band's greatest reach, as a share of the value. It is NaN if a value is."""
        return float(np.max(self.high / self.value) - 1)

    @property
    def clear_gaps(self) -> Array:
        """How far the exact curve is off, as a ratio above 1. It is 0 inside the band."""
        outside = (self.exact < self.low) | (self.exact > self.high)
        with np.errstate(divide="ignore"):
            ratios = np.maximum(self.value, self.exact) / np.minimum(self.value, self.exact)
        return np.where(outside & np.isfinite(self.value), ratios, 0)

    @property
    def opening(self) -> int | None:
        """The index of the first clear gap that is 10%, or else of the widest, if there is one."""
        gaps = self.clear_gaps
        if not gaps.any():
            return None
        return int(np.argmax(gaps >= min(1 + CLOSE, gaps.max())))

    @property
    def cause(self) -> Cause | None:
        """What opens the gap to the exact curve, if there is one and that can be told."""
        if (at := self.opening) is None or np.isnan(self.movement[at]):
            return None
        movement, randomness = abs(self.movement[at]), abs(self.randomness[at])
        if movement > _DOMINANT * randomness:
            return Cause.MOVEMENT
        return Cause.RANDOMNESS if randomness > _DOMINANT * movement else Cause.BOTH
