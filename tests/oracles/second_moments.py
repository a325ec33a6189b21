"""Mini-batch SGD on a data set at infinite width, by its exact second moments and by simulation."""

import numpy as np

from spectral import gram_matrix


def step(gram, moments, lr, batch_size, noise=0.0):
    """Advance C = E ΔΔᵀ, with Δ the residuals at the n points, by one step."""
    size = len(gram)
    pulled = gram @ moments / size
    sampled = gram * (np.diag(moments) + noise**2)
    second = ((1 - 1 / batch_size) * pulled + sampled / batch_size) @ gram / size
    return moments - lr * (pulled + pulled.T) + lr**2 * second


def curve(gram, moments, rates, batch_size, noise=0.0):
    """Give the mean squared residual before the first step and after each one."""
    errors = [np.trace(moments)]
    for lr in rates:
        moments = step(gram, (moments + moments.T) / 2, lr, batch_size, noise)
        errors.append(np.trace(moments))
    return np.array(errors) / len(gram)


def normalised_curve(problem):
    """Give a problem's root mean square error at every step, over its start."""
    points, labels = problem.target.labelled()
    start = np.outer(labels, labels)
    if problem.start_kernel is not None:
        start += gram_matrix(problem.start_kernel, points)
    rates = problem.step_sizes.rates(0, problem.steps)
    gram = gram_matrix(problem.training_kernel, points)
    squared = curve(gram, start, rates, problem.batch_size, problem.noise)
    return np.sqrt(squared / squared[0])


def spectral_radius(gram, lr, batch_size):
    """Give the growth per step of the noiseless recursion, from its whole n² by n² matrix."""
    size = len(gram)
    units = np.eye(size**2).reshape(-1, size, size)
    columns = [step(gram, (unit + unit.T) / 2, lr, batch_size).ravel() for unit in units]
    return np.abs(np.linalg.eigvals(columns)).max()


def simulate(gram, labels, rates, batch_size, noise, runs, rng):
    """Give each run's mean squared residual after the last step."""
    residuals = np.tile(labels, (runs, 1))
    for lr in rates:
        drawn = rng.integers(len(gram), size=(runs, batch_size))
        seen = np.take_along_axis(residuals, drawn, 1) + noise * rng.standard_normal(drawn.shape)
        residuals = residuals - lr / batch_size * np.einsum("rb,rbi->ri", seen, gram[drawn])
    return np.mean(residuals**2, axis=1)
