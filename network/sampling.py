"""Each run's random streams, and the samples that it trains on."""

from collections.abc import Iterable, Iterator
from enum import IntEnum

import numpy as np

from spectral import Problem
from spectral.arrays import Array

_MOST_STEPS_IN_BLOCK = 2048
_COORDINATES_IN_BLOCK = 2**17


class Stream(IntEnum):
    """What a run draws. Each has its own generator, so that none can disturb another."""

    WEIGHTS = 0
    SAMPLES = 1
    PROBES = 2


def streams(seed: int, runs: Iterable[int], purpose: Stream) -> list[np.random.Generator]:
    """Give each of these runs its generator for one purpose."""
    seeds = (np.random.SeedSequence(seed, spawn_key=(run, int(purpose))) for run in runs)
    return [np.random.default_rng(own) for own in seeds]


def batch_size(problem: Problem) -> int:
    """Give the samples in one step."""
    if problem.batch_size is None:
        points, _ = problem.domain.everything()
        return len(points)
    return problem.batch_size


def sample_blocks(
    problem: Problem, generators: list[np.random.Generator]
) -> Iterator[tuple[int, Array, Array]]:
    """Yield a first step, points (runs, steps, batch, dim) and labels (runs, steps, batch).

    Their length depends only on the samples' shape, so checkpoints cannot change a draw. With
    several outputs, the labels have one more axis.
    """
    batch = batch_size(problem)
    length = max(1, min(_MOST_STEPS_IN_BLOCK, _COORDINATES_IN_BLOCK // (batch * problem.dim)))

    def draw(rng: np.random.Generator) -> tuple[Array, Array]:
        if problem.batch_size is None:
            points, labels = problem.domain.everything()
            return np.tile(points, (length, 1)), np.concatenate([labels] * length)
        points, labels = problem.domain.draw(length * batch, rng)
        return points, labels + problem.noise * rng.standard_normal(labels.shape)

    for start in range(0, problem.steps, length):
        points, labels = map(np.stack, zip(*map(draw, generators), strict=True))
        yield (
            start,
            points.reshape(-1, length, batch, problem.dim),
            labels.reshape(-1, length, batch, *labels.shape[2:]),
        )


def first_samples(problem: Problem, seed: int, run: int, steps: int) -> tuple[Array, Array]:
    """Draw again what one run trained on at first.

    Args:
        problem: What the run learned.
        seed: The simulation's seed.
        run: The run's number, from 0.
        steps: How many steps to draw, at most the problem's.

    Returns:
        Points of shape (steps, batch, dim), and noisy labels of shape (steps, batch).
    """
    points, labels = [], []
    for start, own_points, own_labels in sample_blocks(
        problem, streams(seed, [run], Stream.SAMPLES)
    ):
        points.append(own_points[0, : steps - start])
        labels.append(own_labels[0, : steps - start])
        if start + own_labels.shape[1] >= steps:
            break
    return np.concatenate(points), np.concatenate(labels)
