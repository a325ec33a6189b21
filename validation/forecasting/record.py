"""The forecast for one width."""

from dataclasses import dataclass
from enum import StrEnum

import numpy as np

from spectral import Problem
from spectral.arrays import Array
from validation.forecasting.design import Shape

RESOLUTION = 1e-6
"""Below this share of the starting error, a network's rounding decides where it ends up."""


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
    Where the error is below `RESOLUTION`, only the band is given, and it reaches down to 0.
    """

    problem: Problem
    width: int
    status: Status
    steps: Array
    exact: Array
    """The curve at infinite width."""
    value: Array
    low: Array
    """With `high`, a 95% band at each step that covers both sampling and extrapolation."""
    high: Array
    movement: Array
    """What the kernel's movement adds, beyond its randomness. It is often negative."""
    randomness: Array
    """What the starting kernel's randomness would add if the kernel stayed where it starts."""
    stand_ins: tuple[Shape, ...]
    """The networks behind these numbers, the one with the widest blocks first."""
    runs: int
    """How often each of them was trained."""
    wanted_precision: float
    work: float
    """The cost of all stand-ins that were tried, in the units of `run_work`."""

    @property
    def precision(self) -> float:
        """The band's greatest reach, as a share of the value. It is NaN if a value is."""
        return float(np.max(self.high / self.value) - 1)
