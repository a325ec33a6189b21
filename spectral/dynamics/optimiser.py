"""The optimiser: one description from which both the theory and the training step follow."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any, Protocol, Self

from spectral.dynamics.modes import Modes
from spectral.dynamics.recursion import Recursion, SgdRecursion


class Weights(Protocol):
    """A NumPy array or a torch tensor, which can be changed in place."""

    def __isub__(self, other: Any, /) -> Self: ...
    def __mul__(self, factor: float, /) -> Self: ...


@dataclass(frozen=True)
class Optimiser(ABC):
    """Turns the gradient of a batch's mean loss into a change of the weights."""

    batch_size: int | None
    """The samples in one step. None is all of them, with no sampling noise."""

    @abstractmethod
    def recursion(self, modes: Modes, noise: float) -> Recursion:
        """Give what it does to each mode's error at infinite width, under this label noise."""

    @abstractmethod
    def update(
        self, weights: Weights, gradient: Weights, rate: float, memory: dict[str, Weights]
    ) -> None:
        """Change one array of weights in place.

        `memory` belongs to that array and starts empty. It holds what is carried between steps.
        """


class Sgd(Optimiser):
    """Plain stochastic gradient descent: θ <- θ - η·gradient."""

    def recursion(self, modes: Modes, noise: float) -> Recursion:
        return SgdRecursion(modes, noise, self.batch_size)

    def update(
        self, weights: Weights, gradient: Weights, rate: float, memory: dict[str, Weights]
    ) -> None:
        weights -= gradient * rate

    def __str__(self) -> str:
        names = {1: "one-sample SGD", None: "gradient descent"}
        return names.get(self.batch_size, f"SGD with batch size {self.batch_size}")
