"""SGD with momentum at infinite width, written the obvious ways."""

import numpy as np

from spectral import gram_matrix


def recursion(eigenvalues, traces, energies, rates, momentum, batch_size, noise):
    """Give the mean squared error before the first step and after each one, in long doubles."""
    sampling = 0 if batch_size is None else 1 / batch_size
    beta, e = np.array([eigenvalues, energies], dtype=np.longdouble)
    c, u, errors = 0 * e, 0 * e, [e.sum()]
    for lr in rates:
        gradient = (1 - sampling) * beta**2 * e + sampling * beta * traces * (e.sum() + noise**2)
        u = momentum**2 * u + 2 * momentum * beta * c + gradient
        w = momentum * c + beta * e
        e, c = e - 2 * lr * w + lr**2 * u, w - lr * u
        errors.append(e.sum())
    return np.array(errors, dtype=float)


def data_step(gram, moments, lr, momentum, batch_size, noise=0.0):
    """Advance the second moments of the n residuals and their n velocities, stacked."""
    size = len(gram)
    mean, eye, residual = gram / size, np.eye(size), moments[:size, :size]
    moved = np.block([[eye - lr * mean, -lr * momentum * eye], [mean, momentum * eye]])
    luck = gram * (np.diag(residual) + noise**2) @ mean - mean @ residual @ mean
    sampled = np.kron(np.outer([-lr, 1], [-lr, 1]), luck) / (batch_size or np.inf)
    return moved @ moments @ moved.T + sampled


def data_curve(gram, start, rates, momentum, batch_size, noise):
    """Give the mean squared residual before the first step and after each one."""
    moments, errors = np.pad(start, (0, len(gram))), [np.trace(start)]
    for lr in rates:
        moments = data_step(gram, (moments + moments.T) / 2, lr, momentum, batch_size, noise)
        errors.append(np.trace(moments[: len(gram), : len(gram)]))
    return np.array(errors) / len(gram)


def on_data(problem):
    """Give `data_curve` for a problem."""
    points, labels = problem.target.labelled()
    start = np.outer(labels, labels)
    if problem.start_kernel is not None:
        start += gram_matrix(problem.start_kernel, points)
    gram, rates = (
        gram_matrix(problem.training_kernel, points),
        problem.step_sizes.rates(0, problem.steps),
    )
    noise = problem.noise if problem.batch_size else 0
    return data_curve(gram, start, rates, problem.momentum, problem.batch_size, noise)


def simulate(problem, runs, rng):
    """Give each run's final mean squared error, as a growing sum of kernel sections."""
    batch, errors = problem.batch_size, []
    for _ in range(runs):
        points, residuals = problem.domain.draw(problem.steps * batch + 60, rng)
        gram, velocity = problem.training_kernel(np.clip(points[:-60] @ points.T, -1, 1)), 0
        for step, lr in enumerate(problem.step_sizes.rates(0, problem.steps)):
            own = slice(step * batch, (step + 1) * batch)
            noisy = residuals[own] + problem.noise * rng.standard_normal(batch)
            velocity = problem.momentum * velocity + noisy @ gram[own] / batch
            residuals = residuals - lr * velocity
        errors.append(np.mean(residuals[-60:] ** 2))
    return np.array(errors)
