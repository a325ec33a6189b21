"""The theory of momentum, against plain recursions, simulation and reference values."""

from dataclasses import replace

import numpy as np
import pytest

from spectral import (
    Architecture,
    Dataset,
    DivergenceError,
    InputError,
    ListedSpectrum,
    Problem,
    gram_matrix,
    plan,
    predict,
    remark5_horizon,
    ridge_curve,
    sample_sphere,
    stable_lr,
    steps_to_error,
)
from spectral.domains.data.sampling import moments
from tests.oracles import momentum as oracle

RANKS = np.arange(1.0, 2001)
POWER_LAW = ListedSpectrum(RANKS**-1.2, energies=RANKS**-1.5, complete=True)
SHORT = ListedSpectrum([1, 0.3, 0.01], multiplicities=[1, 3, 20], energies=[1, 0, 1], complete=True)


def squared(problem, steps):
    return problem.dynamics.curve(problem.step_sizes, np.asarray(steps))


def plain(problem):
    listed, rates = problem.kernel.listed, problem.step_sizes.rates(0, problem.steps)
    options = problem.momentum, problem.batch_size, problem.noise
    return oracle.recursion(listed.eigenvalues, listed.traces, listed.energies, rates, *options)


def near_limit(problem, share):
    return replace(problem, lr=share * stable_lr(problem))


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({"lr": 0.4, "momentum": 0.9, "steps": 80}, 0.05724),
        ({"lr": 4, "momentum": 0.7, "steps": 30, "batch_size": 4}, 0.04349),
    ],
)
def test_the_curve_matches_reference_values_and_simulation(options, expected, rng):
    # The values come from a separate implementation of the recursion, made before this one.
    problem = Problem("x1^2 + x2", init="mirrored", noise=0.3, **options)
    [found] = squared(problem, [problem.steps])
    assert found == pytest.approx(expected, abs=5e-6)
    errors = oracle.simulate(problem, 300, rng)
    assert abs(errors.mean() - found) < 4 * errors.std() / 300**0.5 < 0.2 * found


@pytest.mark.parametrize("momentum", [0.3, 0.99])
@pytest.mark.parametrize("batch_size", [1, 300, None])
@pytest.mark.parametrize("schedule", ["constant", "1 - t/600"])
def test_pooled_modes_follow_the_plain_recursion(momentum, batch_size, schedule):
    problem = Problem(
        POWER_LAW, momentum=momentum, batch_size=batch_size, schedule=schedule, steps=500
    )
    problem, steps = near_limit(problem, 0.95), np.arange(0, 501, 7)
    assert squared(problem, steps) == pytest.approx(plain(problem)[steps], rel=2e-6)


@pytest.mark.parametrize("momentum", [0.5, 0.999])
@pytest.mark.parametrize("batch_size", [2, None])
def test_long_runs_by_squaring_follow_the_plain_recursion(momentum, batch_size):
    problem = Problem(SHORT, momentum=momentum, batch_size=batch_size, steps=5000, noise=0)
    problem, steps = near_limit(problem, 0.2), np.array([0, 1, 37, 999, 5000])
    assert squared(problem, steps) == pytest.approx(plain(problem)[steps], rel=1e-8, abs=1e-200)


@pytest.mark.parametrize("batch_size", [1, None])
def test_tiny_steps_for_a_long_time_are_gradient_flow(batch_size):
    problem = Problem(SHORT, momentum=0.9, lr=1e-15, noise=0, batch_size=batch_size)
    assert squared(problem, [10**14]) == pytest.approx(np.exp(-2) + np.exp(-0.02), rel=1e-9)


@pytest.mark.parametrize("momentum", [0.2, 0.9])
@pytest.mark.parametrize("batch_size", [1, 50, None])
def test_the_stable_step_and_the_floor(momentum, batch_size):
    problem = Problem(SHORT, momentum=momentum, batch_size=batch_size, steps=1)
    below, above = near_limit(problem, 1 - 1e-4), near_limit(problem, 1 + 1e-4)
    assert squared(below, [10**12]) == pytest.approx(below.dynamics.floor(below.lr), rel=1e-6)
    with np.errstate(all="ignore"):
        assert not squared(above, [10**8]) < 1e50
    with pytest.raises(DivergenceError, match=f"momentum {momentum}"):
        predict(above)


def test_the_first_crossing_is_found_among_swings():
    one_mode = ListedSpectrum([1.0], energies=[1.0], complete=True)
    problem = Problem(one_mode, momentum=0.999, lr=1e-5, batch_size=None, steps=3000)
    expected = int(np.argmax(plain(problem) <= 0.003**2))
    assert expected > 256
    assert steps_to_error(problem, error=0.003) == expected


def test_a_plan_holds_when_it_is_followed():
    problem = Problem("x1*x2", init="mirrored", momentum=0.9, batch_size=8, steps=200)
    found = {row["quantity"]: row["value"] for row in plan(problem, error=0.3).rows()}
    finals = [predict(replace(problem, lr=found["best_lr"] * s)).error[-1] for s in (0.9, 1, 1.1)]
    assert min(finals) == finals[1] == pytest.approx(found["error_at_best_lr"])
    steps = found["steps_at_fastest_lr"]
    curve = predict(replace(problem, lr=found["fastest_lr"], steps=steps), checkpoints=steps).error
    assert curve[-1] <= 0.3 < curve[:-1].min()


def test_no_bound_is_claimed_and_regression_is_unchanged():
    problem = Problem("x1", momentum=0.5, schedule="inverse", lr=0.01)
    table = predict(problem).table()
    for name in ("corollary4", "corollary4_paper", "theorem3"):
        assert np.isnan(table[name]).all()
    assert "not proved with momentum" in table.notes[-1]
    assert "remark5_theta" not in plan(replace(problem, schedule="constant"))["quantity"]
    with pytest.raises(InputError, match="no momentum"):
        remark5_horizon(problem, error=0.1)
    assert ridge_curve(problem, sizes=[9]) == ridge_curve(replace(problem, momentum=0), sizes=[9])


@pytest.mark.parametrize("momentum", [-0.1, 1, np.nan, "0.9"])
def test_bad_momentum_is_refused(momentum):
    with pytest.raises(InputError, match="momentum"):
        Problem("x1", momentum=momentum)


def clustered(size, rng):
    """Most points are spread out, and a tight cluster has labels of the other sign."""
    points = sample_sphere(size, dim=4, rng=rng)
    points[: size // 6] = points[0] + 0.1 * points[: size // 6]
    return Dataset(points, np.where(np.arange(size) < size // 6, -3, 1 + points[:, 0]))


@pytest.mark.parametrize("batch_size", [1, 20, None])
@pytest.mark.parametrize(
    "schedule", ["constant", pytest.param("1/sqrt(1 + t/50)", marks=pytest.mark.slow)]
)
def test_curves_on_data(batch_size, schedule, rng, monkeypatch):
    options = {"momentum": 0.9, "batch_size": batch_size, "schedule": schedule, "noise": 0.2}
    problem = Problem(clustered(40, rng), None, Architecture(2), "gaussian", 400, **options)
    problem, steps = near_limit(problem, 0.8), np.arange(401)
    expected = oracle.on_data(problem)
    assert squared(problem, steps) == pytest.approx(expected, rel=1e-6)
    level = np.sqrt(expected[:300].min() / expected[0]) * 1.001
    assert steps_to_error(problem, error=level) == np.argmax(expected <= level**2 * expected[0])
    monkeypatch.setattr(moments, "_CHEAP_WORK", 0)
    monkeypatch.setattr(moments, "_AFFORDABLE_WORK", 0)
    assert squared(replace(problem), steps) == pytest.approx(expected, rel=0.01)


def test_the_curve_on_data_matches_simulation(rng):
    problem = Problem(clustered(12, rng), momentum=0.8, batch_size=2, steps=25, noise=0.3, lr=1)
    points, labels = problem.target.labelled()
    gram, residuals, velocity = (
        gram_matrix(problem.training_kernel, points),
        np.tile(labels, (20_000, 1)),
        0,
    )
    for _ in range(25):
        drawn = rng.integers(12, size=(20_000, 2))
        seen = np.take_along_axis(residuals, drawn, 1) + 0.3 * rng.standard_normal(drawn.shape)
        velocity = 0.8 * velocity + np.einsum("rb,rbi->ri", seen, gram[drawn]) / 2
        residuals = residuals - velocity
    assert squared(problem, [25]) == pytest.approx(np.mean(residuals**2), rel=0.01)


@pytest.mark.parametrize("batch_size", [1, 5, None])
def test_the_stable_step_and_the_floor_on_data(batch_size, rng):
    data = Dataset(sample_sphere(6, dim=4, rng=rng), rng.standard_normal(6))
    problem = Problem(data, init="mirrored", momentum=0.7, batch_size=batch_size, noise=0.5)
    gram, limit = gram_matrix(problem.training_kernel, data.points), stable_lr(problem)
    units = np.eye(144).reshape(-1, 12, 12)
    images = [oracle.data_step(gram, (u + u.T) / 2, limit, 0.7, batch_size).ravel() for u in units]
    assert np.abs(np.linalg.eigvals(images)).max() == pytest.approx(1, abs=1e-6)
    problem = replace(problem, lr=0.6 * limit, steps=1000)
    assert problem.dynamics.floor(problem.lr) == pytest.approx(
        oracle.on_data(problem)[-1], rel=1e-3
    )
