"""Fitted kernel regressors, against NumPy's dense solvers."""

import numpy as np
import pytest

from spectral import (
    Architecture,
    Dataset,
    InputError,
    KernelRegressor,
    Problem,
    gram_matrix,
    limits,
    ntk,
    ridge_curve,
)
from spectral.domains.data import basis, regression

PHI = ntk(Architecture(3))


@pytest.mark.parametrize("is_large", [False, True])
@pytest.mark.parametrize("ridge", [0, 0.02])
def test_the_mean_and_variance_are_a_gaussian_process_s(ridge, is_large, rng, monkeypatch):
    if is_large:
        monkeypatch.setattr(limits, "WHOLE_SPECTRUM_POINTS", 0)
        monkeypatch.setattr(limits, "GRAM_TILE_BYTES", 200_000)
    points, new = rng.standard_normal((300, 6)), rng.standard_normal((5, 6))
    data = Dataset(points, points[:, :3].argmax(axis=1), classes="all")
    fit, cross = KernelRegressor(PHI, data, ridge=ridge), gram_matrix(PHI, new, points)
    smoother = cross @ np.linalg.inv(gram_matrix(PHI, points) + ridge * np.eye(300))
    tolerance = 1e-5 if is_large else 1e-10
    np.testing.assert_allclose(fit.mean(new), smoother @ data.labels, atol=tolerance)
    expected = PHI.trace - np.sum(smoother * cross, axis=1)
    np.testing.assert_allclose(fit.variance(new), expected, rtol=tolerance)


@pytest.mark.parametrize("is_large", [False, True])
def test_copies_of_a_point_are_fitted_by_their_mean(is_large, rng, monkeypatch):
    if is_large:
        monkeypatch.setattr(limits, "WHOLE_SPECTRUM_POINTS", 0)
    points, labels = rng.standard_normal((40, 4)), rng.standard_normal(50)
    fit = KernelRegressor(PHI, Dataset(np.vstack([points, 2 * points[:10]]), labels))
    np.testing.assert_allclose(fit.mean(points[:10]), (labels[:10] + labels[40:]) / 2, atol=1e-5)


def test_the_linear_kernel_gives_least_squares(rng):
    data = Dataset(rng.standard_normal((30, 4)), rng.standard_normal(30))
    slopes = np.linalg.lstsq(*data.labelled())[0]
    np.testing.assert_allclose(KernelRegressor("t", data).mean(np.eye(4)), slopes)
    with pytest.raises(InputError, match="indefinite"):
        KernelRegressor("1 - t", data)
    with pytest.raises(InputError, match="has 4 coordinates"):
        KernelRegressor("t", data).mean(np.eye(3))


def test_the_estimate_from_random_probes_is_that_of_the_whole_spectrum(rng, monkeypatch):
    points = rng.standard_normal((600, 10))
    problem = Problem(Dataset(points, np.sign(points[:, 0] * points[:, 1])), noise=0.3)
    whole = ridge_curve(problem, sizes=[20, 200, 500], ridge=0.01)
    monkeypatch.setattr(basis, "ALWAYS_WHOLE", 0)
    monkeypatch.setattr(limits, "WHOLE_SPECTRUM_POINTS", 0)
    monkeypatch.setattr(regression, "_LARGEST_WHOLE", 0)
    probed = ridge_curve(problem, sizes=[20, 200, 500], ridge=0.01)
    np.testing.assert_allclose(probed, whole, rtol=0.01)
