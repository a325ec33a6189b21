"""Each run's twin: an infinitely wide network that trains on the very same samples.

From the run's own initial output f_0, the twin is

    f_t = f_0 + Σ_(s<t) a_s h(⟨x_s, ·⟩),   a_s = η_s (y_s - f_s(x_s)) / B.

With momentum μ, η_s becomes Σ_(s<=j<t) η_j μ^(j-s), as each sample keeps acting.

The luck of the draw is the same for both, so only the width and the kernel can part them.
"""

import math
from dataclasses import dataclass, replace

import numpy as np
lazy from scipy.linalg.blas import dtrsm

from network import Runs, Simulation
from network.execution import choose_execution
from network.probes.error import share_regression, watched_rows
from network.problem_model import initial_model
from network.sampling import Stream, batch_size, first_samples, streams
from network.steps.choice import outputs_at
from network.training import single_threaded_workers
from spectral import Problem, limits
from spectral.arrays import Array
from spectral.dynamics.optimiser import Optimiser, Sgd
from spectral.kernels.base import Kernel
from spectral.runtime.cancellation import stop_if_cancelled

RIVAL_FACTOR = 1.5
"""Agreement must rule out the two rival kernels that are this much smaller and larger."""

_PLAIN = Sgd(batch_size=None)
_SCALES = np.array([1 / RIVAL_FACTOR, 1, RIVAL_FACTOR])
_FEWEST_SAMPLES, _MOST_SAMPLES = 256, 1000
_UPDATES_PER_PAIR = 5000
"""Training updates this many weights for each pair of samples that a twin may use."""
_BLOCK = 64
"""The twin solves for about this many samples at a time."""


@dataclass(frozen=True)
class Twins:
    """Changes in the output since step 0, with shape (runs, steps, watched test points)."""

    steps: Array
    network: Array
    twin: Array
    slower: Array
    """The twin's change under the smaller rival kernel."""
    faster: Array
    """The twin's change under the larger rival kernel."""
    start_errors: Array
    """Label minus output at step 0, with shape (runs, watched test points)."""
    regressions: Array
    """Each run's `share_regression`, with shape (runs, degrees, watched test points)."""
    movement: Array
    """The network's root mean square change over √(h(1)·width), with shape (runs, steps).

    It gauges the share by which the weights, and so the kernel, have had to move.
    """

    def at(self, steps: Array) -> Twins:
        """Keep only these steps."""
        own = np.searchsorted(self.steps, steps)
        by_step = ("network", "twin", "slower", "faster", "movement")
        return replace(self, steps=steps, **{name: getattr(self, name)[:, own] for name in by_step})


def weight_count(problem: Problem, simulation: Simulation) -> int:
    """Count the weights in the hidden layers of one network."""
    width = simulation.width
    return int(width * (problem.dim + (problem.architecture.depth - 1) * width))


def last_paired_step(problem: Problem, simulation: Simulation) -> int:
    """Say how far the twins go. Their cost grows as the square of their samples.

    Args:
        problem: What is learned.
        simulation: The networks, whose cost the twins should add little to.

    Returns:
        A step from 1 to the problem's last.
    """
    batch = batch_size(problem)
    updates = problem.steps * batch * weight_count(problem, simulation)
    samples = min(max(math.isqrt(updates // _UPDATES_PER_PAIR), _FEWEST_SAMPLES), _MOST_SAMPLES)
    return min(max(1, samples // batch), problem.steps)


def require_room_for_twins(problem: Problem, simulation: Simulation, steps: Array) -> None:
    """Refuse, before any training, runs whose outputs at these checkpoints would not fit."""
    points = problem.domain.test_size(simulation.test_points)
    paired = np.count_nonzero(steps <= last_paired_step(problem, simulation))
    # The records are copied once, and so are the network's and the three twins' changes.
    floats = 2 * (len(steps) + 4 * paired) * len(watched_rows(points)) * simulation.runs
    floats *= problem.domain.outputs
    limits.require_memory(
        f"Comparing {simulation.runs:,} runs at {len(steps):,} checkpoints", 8 * int(floats)
    )


def pair(runs: Runs, kernel: Kernel) -> Twins:
    """Train each run's twin, up to `last_paired_step`.

    Args:
        runs: Trained networks.
        kernel: The twins' kernel.

    Returns:
        The networks and their twins, at the runs' checkpoints in that stretch.
    """
    problem, simulation = runs.problem, runs.simulation
    steps = runs.steps[runs.steps <= last_paired_step(problem, simulation)]
    rates = problem.step_sizes.rates(0, int(steps[-1]))
    # Each output at a test point counts as one more test point.
    outputs = runs.records["outputs"][:, : len(steps)].reshape(simulation.runs, len(steps), -1)

    def follow(run: int) -> tuple[Array, Array, Array]:
        stop_if_cancelled()
        [rng] = streams(simulation.seed, [run], Stream.PROBES)
        tests, truth = problem.domain.test_set(simulation.test_points, rng)
        watched = watched_rows(len(tests))
        points, labels = first_samples(problem, simulation.seed, run, len(rates))
        errors = labels - _initial_outputs(runs, run, points, labels.shape)
        with np.errstate(over="ignore", invalid="ignore"):  # The larger rival may diverge.
            changes = kernel_sgd(
                kernel, points, errors, rates, tests[watched], steps, problem.optimiser
            )
        return changes, truth[watched].ravel(), share_regression(problem, tests[watched])

    # A twin may draw its network again, so no more run at once than did in training.
    with single_threaded_workers(choose_execution(problem, simulation).runs_on_cores) as pool:
        followed = list(pool.map(follow, range(simulation.runs)))
    changes, truths, regressions = map(np.array, zip(*followed, strict=True))
    network = outputs - outputs[:, :1]
    scale = problem.training_kernel.trace * simulation.width / problem.domain.outputs
    return Twins(
        steps=steps,
        network=network,
        slower=changes[:, 0],
        twin=changes[:, 1],
        faster=changes[:, 2],
        start_errors=truths - outputs[:, 0],
        regressions=regressions,
        movement=np.sqrt(np.mean(network**2, axis=2) / scale),
    )


def kernel_sgd(
    kernel: Kernel,
    points: Array,
    errors: Array,
    rates: Array,
    tests: Array,
    steps: Array,
    optimiser: Optimiser = _PLAIN,
) -> Array:
    """Run SGD at infinite width, under the smaller rival, the kernel and the larger rival.

    Args:
        kernel: The kernel h.
        points: The samples, with shape (steps, batch, dim).
        errors: Their labels minus the initial output, with shape (steps, batch), or
            (steps, batch, outputs).
        rates: The step size of each step.
        tests: The points at which to read the output.
        steps: The increasing steps at which to read it, from 0.
        optimiser: Says how long each gradient keeps acting.

    Returns:
        The change in the output, with shape (3, steps, tests·outputs).
    """
    batch = errors.shape[1]
    samples = points.reshape(-1, points.shape[2])
    reach, step_of = optimiser.reach(rates) / batch, np.arange(len(samples)) // batch
    residuals = _scaled_residuals(kernel, samples, errors.reshape(len(samples), -1).T, reach, batch)
    changes = np.zeros((len(_SCALES), len(steps), residuals.shape[1], len(tests)))
    for start in range(0, len(samples), _MOST_SAMPLES):
        stop_if_cancelled()
        values = kernel(samples[start : start + _MOST_SAMPLES] @ tests.T)
        for index, step in enumerate(steps):
            seen = values[: max(0, step * batch - start)]
            own = slice(start, start + len(seen))
            changes[:, index] += (residuals[..., own] * reach[step, step_of[own]]) @ seen
    return changes.mT.reshape(len(_SCALES), len(steps), -1)


def _scaled_residuals(
    kernel: Kernel, samples: Array, errors: Array, reach: Array, batch: int
) -> Array:
    """Give c·(y_s - f_s(x_s)) for each scale c of the kernel, a block of whole steps at a time.

    `errors` has a row for each output, and so has each scale's part of the result.
    """
    step_of = np.arange(len(samples)) // batch

    def felt(by: slice, of: slice) -> Array:
        """Give how much each sample's output has changed with each earlier one's residual."""
        return np.asarray(kernel(samples[by] @ samples[of].T) * reach[step_of[by]][:, step_of[of]])

    residuals = np.zeros((len(_SCALES), *errors.shape))
    length = batch * max(1, _BLOCK // batch)
    for start in range(0, len(samples), length):
        own = slice(start, start + length)
        learned = residuals[..., :start] @ felt(own, slice(start)).T
        residuals[..., own] = _SCALES[:, None, None] * (errors[:, own] - learned)
        if length == batch:
            continue
        # A sample also feels the block's earlier steps, which makes a triangular system.
        within = felt(own, own)
        for rows, scale in zip(residuals, _SCALES, strict=True):
            rows[:, own] = dtrsm(1.0, scale * within, rows[:, own].T, lower=1, diag=1).T
    return residuals


def _initial_outputs(runs: Runs, run: int, points: Array, shape: tuple[int, ...]) -> Array:
    """Evaluate one run's starting network at points of shape (steps, batch, dim)."""
    problem, simulation = runs.problem, runs.simulation
    if problem.start_kernel is None:
        return np.zeros(shape)
    network = initial_model(problem, simulation, [run], runs.dtype)
    return outputs_at(network, points.reshape(-1, problem.dim)).reshape(shape)
