"""Where a problem's points come from. Training and theory ask the domain, and never its kind."""

from abc import ABC, abstractmethod
from typing import ClassVar, NamedTuple

import numpy as np

from spectral.arrays import Array
from spectral.data.dataset import Dataset
from spectral.dynamics.base import Dynamics
from spectral.dynamics.eigenspaces import EigenspaceDynamics
from spectral.dynamics.optimiser import Optimiser, Sgd
from spectral.dynamics.regression import RidgeEstimate, population_estimate
from spectral.dynamics.schedule import Schedule
from spectral.errors import InputError
from spectral.kernels.base import Kernel
from spectral.numerics.spaces import SPHERE, Space
from spectral.targets.base import Target


class Score(NamedTuple):
    """A quantity at each step, and its standard error, which is 0 where it is exact."""

    value: Array
    stderr: Array


class RegressionSample(NamedTuple):
    """Points in rows, with their labels before any noise."""

    points: Array
    labels: Array
    test_points: Array
    test_labels: Array
    unseen_until: Array
    """For each test point, the most first training points that it is not among."""


class Domain(ABC):
    """A distribution of points, with the values to learn on them."""

    space: ClassVar[Space] = SPHERE
    """Where a target function of this domain is split. Data lies on the sphere."""
    usual_noise: ClassVar[float]
    """The label noise of a problem that names none."""

    @abstractmethod
    def draw(self, size: int, rng: np.random.Generator) -> tuple[Array, Array]:
        """Draw points in rows, and their labels before any noise."""

    def test_set(self, size: int, rng: np.random.Generator) -> tuple[Array, Array]:
        """Give the points and labels on which an error is measured."""
        return self.draw(size, rng)

    def test_size(self, size: int) -> int:
        """Count the points that `test_set` gives when it is asked for this many."""
        return self.size or size

    @property
    def size(self) -> int | None:
        """The number of points, if they can all be listed."""
        return None

    @property
    def outputs(self) -> int:
        """The values to learn at each point. With more than one, labels have a last axis."""
        return 1

    @property
    def has_classes(self) -> bool:
        """Whether the labels are classes, as ±1 or as one-hot rows."""
        return False

    @property
    def scored_data(self) -> Dataset | None:
        """The data set, if a held-out error or an accuracy is measured on it."""
        return None

    def scores(
        self,
        dynamics: Dynamics,
        optimiser: Optimiser,
        noise: float,
        schedule: Schedule,
        steps: Array,
    ) -> dict[str, Score]:
        """Predict those at the increasing steps from 0, by the names of their columns."""
        return {}

    def settings(self) -> dict[str, object]:
        """Give what a result must record of the domain, beside the target's name."""
        return {}

    def everything(self) -> tuple[Array, Array]:
        """Give every point and its label, for the full batch."""
        raise InputError("Full-batch training needs a finite data set.")

    @abstractmethod
    def dynamics(
        self, kernel: Kernel, start_kernel: Kernel | None, optimiser: Optimiser, noise: float
    ) -> Dynamics:
        """Set up training at infinite width, from an output with the covariance `start_kernel`."""

    def regression_dynamics(self, kernel: Kernel, noise: float) -> Dynamics:
        """Set up what `ridge_estimate` needs. Regression starts from no network's output."""
        return self.dynamics(kernel, None, Sgd(1), noise)

    def ridge_estimate(
        self, dynamics: Dynamics, size: float, ridge: float, noise: float
    ) -> RidgeEstimate:
        """Estimate what kernel ridge regression does on `size` points."""
        assert isinstance(dynamics, EigenspaceDynamics), "Any other domain has its own estimate."
        return population_estimate(dynamics.regression_modes, size, ridge, noise)

    def ridge_obstacle(self, dynamics: Dynamics, size: float) -> str | None:
        """Say why `ridge_estimate` would be far off at this size, if it would."""
        return None

    def regression_sample(
        self, size: int, test_size: int, rng: np.random.Generator
    ) -> RegressionSample:
        """Draw training points, of which any first few are a fair sample too, and test points."""
        training, test = self.draw(size, rng), self.test_set(test_size, rng)
        return RegressionSample(*training, *test, np.full(len(test[0]), size))

    @property
    def harmonic_target(self) -> Target | None:
        """The target, if this domain splits it by harmonic degree."""
        return None

    def require_degrees(self) -> Target:
        """Give that target, or refuse work that is by degree."""
        if self.harmonic_target is None:
            raise InputError(
                "The error splits by degree on the sphere and the cube, not on a data set."
            )
        return self.harmonic_target

    @property
    def remarks(self) -> tuple[str, ...]:
        """What a reader of any result must know about how the points were read."""
        return ()
