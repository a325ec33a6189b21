"""The optimiser: one description from which both the theory and the training step follow."""

import math
from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any, Protocol, Self

import numpy as np
from numpy.typing import ArrayLike

from spectral.arrays import Array
from spectral.dynamics.modes import Modes
from spectral.dynamics.momentum import MomentumRecursion, mean_share_left
from spectral.dynamics.recursion import Recursion, SgdRecursion
from spectral.dynamics.schedule import Schedule

_SWING_E_FOLDS = 40


class Weights(Protocol):
    """A NumPy array or a torch tensor, which can be changed in place."""

    def __isub__(self, other: Any, /) -> Self: ...
    def __add__(self, other: Any, /) -> Self: ...
    def __mul__(self, factor: float, /) -> Self: ...


@dataclass(frozen=True)
class Optimiser(ABC):
    """Turns the gradient of a batch's mean loss into a change of the weights."""

    batch_size: int | None
    """The samples in one step. None is all of them, with no sampling noise."""
    momentum = 0.0
    """The share of its velocity that a step keeps from the one before."""

    @property
    def swinging_steps(self) -> int:
        """The steps after which any swing that momentum gives to the error has died down."""
        return math.ceil(_SWING_E_FOLDS / -math.log(self.momentum)) if self.momentum else 0

    def horizon(self, schedule: Schedule, step: int) -> float:
        """Give the time in which gradient flow would move a slow mode at least as far."""
        return float(schedule.elapsed([step])[0]) / (1 - self.momentum)

    def reach(self, rates: Array) -> Array:
        """Give, at [t, s], the factor with which step s's gradient has acted by step t."""
        reach = np.zeros((len(rates) + 1, len(rates)))
        decays = self.momentum ** np.arange(len(rates))
        for step, rate in enumerate(rates):
            reach[step + 1, : step + 1] = reach[step, : step + 1] + rate * decays[step::-1]
        return reach

    def travel(self, schedule: Schedule, steps: Array) -> Array:
        """Give the share of a very slow mode that is learned by each step, over its eigenvalue."""
        if not self.momentum:
            return schedule.elapsed(steps)
        rates = schedule.rates(0, int(steps[-1]))
        velocities = (1 - self.momentum ** np.arange(1, len(rates) + 1)) / (1 - self.momentum)
        return np.append(0, np.cumsum(rates * velocities))[steps]

    def share_left(self, schedule: Schedule, eigenvalues: ArrayLike, steps: ArrayLike) -> Array:
        """Give the share of a mode's mean error that is left, by step (rows) and eigenvalue."""
        return schedule.contraction(eigenvalues, steps)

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


@dataclass(frozen=True)
class Momentum(Sgd):
    """As in torch.optim.SGD: v <- μv + gradient, and then θ <- θ - ηv."""

    momentum: float

    def share_left(self, schedule: Schedule, eigenvalues: ArrayLike, steps: ArrayLike) -> Array:
        return mean_share_left(schedule, self.momentum, eigenvalues, steps)

    def recursion(self, modes: Modes, noise: float) -> Recursion:
        return MomentumRecursion(modes, noise, self.batch_size, self.momentum)

    def update(
        self, weights: Weights, gradient: Weights, rate: float, memory: dict[str, Weights]
    ) -> None:
        memory["velocity"] = memory.get("velocity", gradient * 0.0) * self.momentum + gradient
        weights -= memory["velocity"] * rate

    def __str__(self) -> str:
        joiner = "with" if self.batch_size in (1, None) else "and"
        return f"{super().__str__()} {joiner} momentum {self.momentum:g}"


def sgd(batch_size: int | None, momentum: float) -> Sgd:
    """Give the optimiser for a batch size and a momentum, which may be 0."""
    return Momentum(batch_size, momentum) if momentum else Sgd(batch_size)
