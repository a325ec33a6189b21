"""What SGD does to the mean squared error at infinite width."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence

from spectral.arrays import Array
from spectral.dynamics.modes import Modes
from spectral.dynamics.schedule import Schedule

_SETTLED = 100
"""After this many of its time constants, a mode has learned all that it will."""
_NO_ENERGY = 1e-20


class Dynamics(ABC):
    """One target, kernel, noise and batch size, under any step sizes.

    It is built once for a problem, and then answers for the curve, the stable step and the floor.
    Every error here is a mean square, without label noise, and is not normalised.
    """

    unremarkable_error = 0.02
    """A bare number needs no warning if approximations move it by less than this share."""
    unresolved = (
        "The answer depends on degrees of the target that are too high to estimate, or on "
        "eigenvalues beyond the end of a list. Use fewer steps or samples, a longer list, "
        "or a polynomial or a formula in one linear form, whose energies are exact."
    )
    """What to tell the user if approximations leave an answer no digit."""
    swinging_steps = 0
    """For this many first steps the error can swing, so a search must look at each of them."""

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

    @property
    def start(self) -> float:
        """The error at step 0."""
        return float(self.modes.energies.sum())

    def stable_lr_error(self) -> float:
        """Estimate how far `stable_lr` may be from the true limit."""
        return 0.0

    def sketch(self, schedule: Schedule, steps: Array) -> Array:
        """Give the curve well enough to guide a search, whose result `curve` then confirms."""
        return self.curve(schedule, steps)

    def reached(self, schedule: Schedule, steps: Array, level: float) -> Array:
        """Mark the steps whose error is at most `level`. Only the first mark needs to be right."""
        return self.curve(schedule, steps) <= level

    def modes_for(self, horizon: float) -> Modes:
        """Give every mode that matters until the optimiser's `horizon`."""
        return self.modes

    def never_learned(self) -> float:
        """Give the part of the starting error that no step can remove."""
        return float(self.modes.energies[self.modes.eigenvalues == 0].sum())

    def stays_above(self, level: float, lr: float, steps: int) -> bool:
        """Say whether a constant step, still above a level after so many steps, always will be."""
        modes = self.modes
        learning = (modes.energies > _NO_ENERGY * self.start) & (modes.eigenvalues > 0)
        slowest = modes.eigenvalues[learning].min(initial=modes.eigenvalues.max())
        return bool(self.floor(lr) > level and steps * lr * slowest > _SETTLED)

    def resampled(self, batch_size: int, noise: float) -> Dynamics | None:
        """Change the batch size and the noise, and keep the spectrum. None if that cannot be."""
        return None

    # The next three serve only domains that have harmonic degrees.

    def eigenvalue(self, degree: int) -> float:
        """Give the kernel's eigenvalue at a harmonic degree."""
        raise NotImplementedError

    def is_stuck(self, degree: int) -> bool:
        """Say whether that eigenvalue is exactly 0, and not merely below float64's range."""
        raise NotImplementedError

    def by_degree(self, schedule: Schedule, steps: Array, degrees: Sequence[int]) -> Array:
        """Give the error in each of these degrees (columns) at each of the steps (rows)."""
        raise NotImplementedError

    def redrawn(self) -> Sequence[Dynamics]:
        """Where the target's energies are estimates, give the dynamics of other such estimates."""
        return ()

    def extremes(self) -> Sequence[Dynamics]:
        """Where an approximation is not negligible, give versions that err as far as it can."""
        return ()
