"""A data set, whose rows are drawn with replacement."""

from dataclasses import dataclass

import numpy as np

from spectral.arrays import Array
from spectral.data.dataset import Dataset
from spectral.data.labels import listing
from spectral.domains.base import Domain, RegressionSample, Score
from spectral.domains.data.basis import GramBasis
from spectral.domains.data.dynamics import DataDynamics
from spectral.domains.data.full_batch import FullBatchDynamics
from spectral.domains.data.mini_batch import MiniBatchDynamics
from spectral.domains.data.regression import obstacle_of_copies, ridge_estimate
from spectral.domains.data.scoring.scores import predicted_scores, score_names
from spectral.dynamics.base import Dynamics
from spectral.dynamics.optimiser import Optimiser, Sgd
from spectral.dynamics.regression import RidgeEstimate
from spectral.dynamics.schedule import Schedule
from spectral.errors import InputError
from spectral.kernels.base import Kernel


@dataclass(frozen=True)
class DataDomain(Domain):
    """Labelled points. The error is measured on all of them."""

    data: Dataset
    usual_noise = 0.0

    def __post_init__(self) -> None:
        if not self.data.labelled()[1].any():
            raise InputError("The labels are all 0: there is nothing to learn.")
        if self.data.test is not None and not self.data.test.energy:
            raise InputError("The held-out labels are all 0, so their error has no scale.")

    def draw(self, size: int, rng: np.random.Generator) -> tuple[Array, Array]:
        return self.data.draw(size, rng)

    def test_set(self, size: int, rng: np.random.Generator) -> tuple[Array, Array]:
        return self.everything()

    @property
    def size(self) -> int:
        return len(self.data.points)

    @property
    def outputs(self) -> int:
        return self.data.outputs

    @property
    def has_classes(self) -> bool:
        return self.data.classes is not None

    @property
    def scored_data(self) -> Dataset | None:
        return self.data if score_names(self.data) else None

    def scores(
        self,
        dynamics: Dynamics,
        optimiser: Optimiser,
        noise: float,
        schedule: Schedule,
        steps: Array,
    ) -> dict[str, Score]:
        return predicted_scores(_basis_of(dynamics), optimiser, noise, schedule, steps)

    def settings(self) -> dict[str, object]:
        settings: dict[str, object] = {}
        if self.outputs > 1:
            settings["outputs"] = self.outputs
        if self.data.test is not None:
            settings["held_out_points"] = len(self.data.test.points)
        return settings

    def everything(self) -> tuple[Array, Array]:
        return self.data.labelled()

    def dynamics(
        self, kernel: Kernel, start_kernel: Kernel | None, optimiser: Optimiser, noise: float
    ) -> Dynamics:
        basis = GramBasis(self.data, kernel, start_kernel)
        if optimiser.batch_size is None:
            return FullBatchDynamics(basis, optimiser.momentum)
        return MiniBatchDynamics(basis, optimiser.batch_size, noise, optimiser.momentum)

    def regression_dynamics(self, kernel: Kernel, noise: float) -> Dynamics:
        """The estimate takes a test set to be more of the same points."""
        data = self.data
        if data.test is not None:
            both = zip(data.labelled(), data.test.labelled(), strict=True)
            data = Dataset(*map(np.concatenate, both))
        return DataDomain(data).dynamics(kernel, None, Sgd(None), noise)

    def ridge_estimate(
        self, dynamics: Dynamics, size: float, ridge: float, noise: float
    ) -> RidgeEstimate:
        if self.data.test is not None and size > self.size:
            raise InputError(f"The data has {self.size:,} training points, and not {size:g}.")
        return ridge_estimate(_basis_of(dynamics), size, ridge, noise)

    def ridge_obstacle(self, dynamics: Dynamics, size: float) -> str | None:
        return obstacle_of_copies(_basis_of(dynamics).data.points, size)

    def regression_sample(
        self, size: int, test_size: int, rng: np.random.Generator
    ) -> RegressionSample:
        """Rows are drawn without replacement. With no test set, the last ones drawn serve."""
        order, (points, labels) = rng.permutation(self.size), self.everything()
        training = points[order[:size]], labels[order[:size]]
        if (test := self.data.test) is not None:
            return RegressionSample(*training, *test.labelled(), np.full(len(test.points), size))
        places = np.arange(self.size)[-test_size:]
        return RegressionSample(*training, points[order[places]], labels[order[places]], places)

    @property
    def remarks(self) -> tuple[str, ...]:
        data, remarks = self.data, list(self.data.remarks)
        if self.outputs > 1:
            each = (
                "column of labels" if data.classes is None else f"class ({listing(data.classes)})"
            )
            remarks.append(f"Each {each} has one output, and their squared errors are added up.")
        if data.test is not None:
            remarks.append(
                f"{len(data.test.points):,} points are held out. Whatever is not called held-out "
                f"is on the {self.size:,} training points."
            )
        return tuple(remarks)


def _basis_of(dynamics: Dynamics) -> GramBasis:
    assert isinstance(dynamics, DataDynamics), "These are the dynamics that this domain gave."
    return dynamics.basis
