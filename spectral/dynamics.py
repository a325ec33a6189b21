"""What SGD does to the mean squared error at infinite width."""

from abc import ABC, abstractmethod
from collections.abc import Iterator

from spectral.modes import Modes
from spectral.schedule import Schedule
from spectral.sphere import Array


class Dynamics(ABC):
    """One target, kernel, noise and batch size, under any step sizes.

    It is built once for a problem, and then answers for the curve, the stable step and the floor.
    Every error here is a mean square, without label noise, and is not normalised.
    """

    @property
    @abstractmethod
    def modes(self) -> Modes:
        """The kernel's eigenspaces, with the starting error's energy in each."""

    @abstractmethod
    def curve(self, schedule: Schedule, steps: Array) -> Array:
        """Give the error at each of the increasing steps."""

    @abstractmethod
    def blocks(self, schedule: Schedule, stop: int) -> Iterator[tuple[int, Array]]:
        """Yield the error at every step below `stop`, as a block's first step and its errors."""

    @abstractmethod
    def stable_lr(self) -> float:
        """Give the constant step size from which the error grows without bound."""

    @abstractmethod
    def floor(self, lr: float) -> float:
        """Give the error that a stable constant step settles at."""
