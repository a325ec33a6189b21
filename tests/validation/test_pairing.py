from dataclasses import replace

import numpy as np
import pytest

from network import Simulation, train
from network.sampling import first_samples
from spectral import Architecture, Dataset, InputError, Problem, ntk, sample_sphere
from spectral.dynamics.optimiser import Momentum
from validation import needed_steps, validate
from validation.comparison.pairing import kernel_sgd, last_paired_step, pair

SHALLOW = Problem("x1 + x1*x2", architecture=Architecture(1), init="mirrored", steps=40)
POINTS = sample_sphere(300, dim=5, rng=np.random.default_rng(0))
DATA = Dataset(POINTS, np.sign(POINTS[:, 0]))


@pytest.mark.parametrize(("steps", "batch"), [(150, 1), (30, 7), (3, 100), (1, 1100)])
@pytest.mark.parametrize("momentum", [0, 0.8])
def test_the_twin_is_sgd_taken_one_step_at_a_time(rng, steps, batch, momentum):
    kernel, tests = ntk(Architecture(2)), sample_sphere(9, dim=4, rng=rng)
    points = sample_sphere(steps * batch, dim=4, rng=rng).reshape(steps, batch, 4)
    labels, rates = rng.standard_normal((steps, batch)), rng.uniform(0, 2 * (1 - momentum), steps)
    read = np.unique([0, steps // 2, steps])
    found = kernel_sgd(kernel, points, labels, rates, tests, read, Momentum(batch, momentum))

    everywhere = np.vstack([*points, tests])
    for scale, changes in zip((1 / 1.5, 1, 1.5), found, strict=True):
        outputs, pull = [np.zeros(len(everywhere))], 0
        for step in range(steps):
            errors = labels[step] - outputs[-1][step * batch : (step + 1) * batch]
            pull = momentum * pull + scale * kernel(everywhere @ points[step].T) @ errors / batch
            outputs.append(outputs[-1] + rates[step] * pull)
        np.testing.assert_allclose(changes, np.array(outputs)[read, -9:], atol=1e-12)


@pytest.mark.parametrize(
    "changes",
    [
        {},
        {"init": "gaussian"},
        {"init": "symmetric", "batch_size": 5, "schedule": "inverse"},
        {"target": "random_labels"},
        {"target": DATA, "init": "gaussian"},
        {"target": Dataset(POINTS[:30], POINTS[:30, 0]), "batch_size": None, "steps": 5},
    ],
    ids=str,
)
def test_a_very_wide_network_follows_its_twin_point_by_point(changes):
    problem = replace(SHALLOW, **changes)
    runs = train(problem, Simulation(20_000, 2, checkpoints=2), progress=False)
    twins = pair(runs, problem.training_kernel)
    assert twins.steps[-1] == problem.steps
    # The kernel's noise at this width is about 1%. Other samples would leave a gap near 100%.
    assert np.linalg.norm(twins.network - twins.twin) < 0.04 * np.linalg.norm(twins.twin)
    if problem.domain.size is None:
        errors = np.mean((twins.start_errors[:, None] - twins.network) ** 2, axis=2)
        np.testing.assert_allclose(errors, runs.records["squared_error"], rtol=1e-9)


def test_samples_are_drawn_again_across_blocks():
    problem = Problem("x1", dim=5000, steps=100, batch_size=2)  # A block holds 13 steps.
    (short, _), (points, labels) = (first_samples(problem, 3, 1, steps) for steps in (13, 30))
    assert (points.shape, labels.shape) == ((30, 2, 5000), (30, 2))
    np.testing.assert_array_equal(points[:13], short)


@pytest.mark.parametrize("width", [10, 10_000])
@pytest.mark.parametrize("batch", [1, 100, 10**5])
def test_the_paired_stretch_is_bounded_however_long_the_training(width, batch):
    problem, simulation = Problem("x1", steps=10**6, batch_size=batch), Simulation(width)
    last = last_paired_step(problem, simulation)
    assert last == 1 or 1 < last * batch <= 1000
    assert needed_steps(problem, simulation)[-1] == last


def test_records_too_large_to_keep_are_refused_before_training():
    with pytest.raises(InputError, match="100,000 runs at 10,001 checkpoints"):
        validate(replace(SHALLOW, steps=10**4), Simulation(10, 100_000, checkpoints=10_000))
