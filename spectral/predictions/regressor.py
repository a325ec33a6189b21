"""Kernel ridge regression on a data set, with its mean and its variance at new points."""

import numpy as np
from numpy.typing import ArrayLike

from spectral import limits
from spectral.arrays import Array
from spectral.data.dataset import Dataset
from spectral.eigen.matrices.entries import Entries
from spectral.eigen.matrices.solving import solver_for
from spectral.errors import InputError, require_type
from spectral.kernels.named import KernelLike, as_kernel
from spectral.runtime.progress import progress_bar

_POINTS_AT_ONCE = 128


class KernelRegressor:
    """The fit f(x) = k(x)ᵀ(K + ridge·I)⁻¹y, with K the Gram matrix and k(x) the kernel's values.

    Up to 12,000 points, K is factorised, and if it is singular the weights are the shortest that
    fit best. Beyond that, conjugate gradients fit the labels to a millionth of their size.

    Args:
        kernel: Anything that `as_kernel` reads.
        data: The training points and their labels.
        ridge: What is added to the Gram matrix's diagonal. With 0 the fit interpolates.

    Attributes:
        weights: (K + ridge·I)⁻¹y, in the shape of the labels.

    >>> fit = KernelRegressor("1 + t", Dataset([[1, 0], [-1, 0]], [3.5, 1.5]))
    >>> fit.mean([[0, 1]]).round(9).tolist(), fit.variance([[0, 1], [1, 0]]).round(9).tolist()
    ([2.5], [1.0, 0.0])
    """

    def __init__(self, kernel: KernelLike, data: Dataset, *, ridge: float = 0.0) -> None:
        require_type("data", data, Dataset)
        self.kernel, self.data = as_kernel(kernel), data
        self.kernel.require_finite()
        self.ridge = limits.require_positive("ridge", ridge, or_zero=True)
        points, labels = data.labelled()
        self._solver = solver_for(self.kernel, points, self.ridge)
        self.weights = self._solver.solve(data.label_columns).reshape(labels.shape)

    def mean(self, points: ArrayLike) -> Array:
        """Give the fit's value, which is a Gaussian process's posterior mean.

        Args:
            points: One point to a row. Images are flattened, and each is scaled to length 1.

        Returns:
            An array of shape (n,), or (n, outputs). `Dataset.accuracy` takes it as it is.
        """
        rows, entries = self._read(points)
        return entries.times(rows, self.data.points, self.weights)

    def variance(self, points: ArrayLike) -> Array:
        """Give h(1) - k(x)ᵀ(K + ridge·I)⁻¹k(x), that process's posterior variance.

        Its prior has the covariance h, and its labels have noise of variance `ridge`, which is not
        added here. With the NNGP this is the Bayesian network's variance. With the NTK it is not
        the spread of trained networks. Beyond 12,000 points, it takes one more fit for every 128
        points.

        Args:
            points: One point to a row, as for `mean`.

        Returns:
            An array of shape (n,). All outputs have the same variance.
        """
        rows, entries = self._read(points)
        explained = []
        for first in progress_bar(
            range(0, len(rows), _POINTS_AT_ONCE), desc="Variance", shown=True
        ):
            columns = entries.matrix(self.data.points, rows[first : first + _POINTS_AT_ONCE])
            explained.append(np.sum(columns * self._solver.solve(columns), axis=0))
        return np.asarray(np.maximum(self.kernel.trace - np.concatenate(explained), 0))

    def _read(self, points: ArrayLike) -> tuple[Array, Entries]:
        rows = Dataset(points).points
        if rows.shape[1] != self.data.dim:
            raise InputError(
                f"The fit has {self.data.dim} coordinates, but these points have {rows.shape[1]}."
            )
        return rows, Entries(self.kernel, len(rows) * len(self.data.points))

    def __repr__(self) -> str:
        return f"Regression on {self.data} with {self.kernel} and ridge {self.ridge:g}"
