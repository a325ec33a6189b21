"""Kernel SGD simulated directly: the learner is a growing sum of kernel sections."""

import numpy as np

from spectral import sample_sphere


def squared_errors(kernel, target, rates, *, batch, noise, runs, rng, start_kernel=None):
    """Give each run's final mean squared error, on fresh test points."""
    errors, seen = [], len(rates) * batch
    for _ in range(runs):
        points = sample_sphere(seen + 60, dim=target.dim, rng=rng)
        cosines = np.clip(points @ points.T, -1, 1)
        gram, residuals = kernel(cosines[:seen]), target(points)
        if start_kernel is not None:
            covariance = start_kernel(cosines) + 1e-12 * np.eye(len(points))
            residuals -= np.linalg.cholesky(covariance) @ rng.standard_normal(len(points))
        for step, rate in enumerate(rates):
            own = slice(step * batch, (step + 1) * batch)
            noisy = residuals[own] + noise * rng.standard_normal(batch)
            residuals = residuals - rate / batch * noisy @ gram[own]
        errors.append(np.mean(residuals[seen:] ** 2))
    return np.array(errors)
