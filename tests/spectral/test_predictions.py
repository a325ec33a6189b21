import math
from dataclasses import replace

import numpy as np
import pytest

from spectral import (
    Architecture,
    Dataset,
    DivergenceError,
    InputError,
    Problem,
    best_lr,
    gram_matrix,
    ntk,
    plan,
    predict,
    remark5_horizon,
    ridge_curve,
    sample_sphere,
    spectrum,
    stable_lr,
    steps_to_error,
)
from spectral.dynamics.schedule import Schedule
from tests.oracles.function_space import squared_errors
from tests.oracles.recursion import plain_recursion

NOISY = Problem("x1^2 + x2", init="mirrored", noise=0.3)


def final_energy(prediction):
    return prediction.start * prediction.error[-1] ** 2


@pytest.mark.parametrize(
    ("target", "init", "expected"),
    [
        ("sqrt(5)*x1", "mirrored", [0.709, 0.501, 0.179, 0.042, 0.022]),
        ("sqrt(5)*x1", "symmetric", [0.921, 0.847, 0.659, 0.433, 0.188]),
        ("sqrt(35)*x1*x2", "mirrored", [0.919, 0.839, 0.639, 0.404, 0.164]),
        ("sqrt(35)*x1*x2", "symmetric", [0.985, 0.968, 0.919, 0.843, 0.708]),
    ],
)
def test_independently_computed_curves(target, init, expected):
    # The values are the recursion of docs/predictions.md, worked out apart from this library.
    prediction = predict(Problem(target, init=init), checkpoints=[100, 200, 500, 1000])
    assert prediction.error[1:].round(3).tolist() == expected


@pytest.mark.parametrize(
    ("batch", "lr", "steps", "energy"), [(1, 4, 100, 0.05484), (4, 12, 30, 0.04529)]
)
def test_independently_computed_energies(batch, lr, steps, energy):
    # These too are that recursion's, worked out apart from this library.
    prediction = predict(replace(NOISY, batch_size=batch, lr=lr, steps=steps))
    assert final_energy(prediction) == pytest.approx(energy, abs=5e-6)


@pytest.mark.parametrize(
    "changes",
    [
        {"lr": 3, "steps": 60},
        {"lr": 10, "steps": 20, "batch_size": 4},
        {"lr": 12, "steps": 40, "schedule": "inverse"},
        {"lr": 6, "steps": 60, "schedule": "1/sqrt(t+1)", "init": "gaussian"},
        {"lr": 5, "steps": 60, "init": "symmetric"},
    ],
)
def test_exact_curve_matches_sgd_in_function_space(changes, rng):
    problem = replace(NOISY, **changes)
    simulated = squared_errors(
        problem.training_kernel,
        problem.target,
        problem.step_sizes.rates(0, problem.steps),
        batch=problem.batch_size,
        noise=problem.noise,
        runs=500,
        rng=rng,
        start_kernel=problem.start_kernel,
    )
    stderr = simulated.std() / math.sqrt(len(simulated))
    assert (
        abs(final_energy(predict(problem)) - simulated.mean()) < 4 * stderr < 0.2 * simulated.mean()
    )


@pytest.mark.parametrize("lr", [0.3, 1.9])
def test_blocks_and_squaring_match_the_plain_recursion(lr):
    # A nearly constant kernel makes 1 - 2ηβ_0 strongly negative at the larger step.
    problem = replace(NOISY, kernel="0.9 + t/20 + t^2/20", lr=lr, steps=700)
    found = spectrum(problem.kernel, dim=5, max_degree=2)
    energies = np.array([float(problem.target.energies[k]) for k in range(3)])
    final = plain_recursion(found.eigenvalues, found.traces, energies, problem)
    for schedule in ("constant", np.ones_like):
        prediction = predict(replace(problem, schedule=schedule))
        by_degree = [prediction.error_of_degree(k)[-1] ** 2 for k in range(3)]
        np.testing.assert_allclose(by_degree, final / energies.sum(), rtol=1e-9)


def test_stability_and_floor():
    # The limit is 2/h(1), with h(1) = 1/4. At lr 4, x = 1/2 and the floor τ²x/(1 - x) is 0.3².
    with pytest.raises(DivergenceError, match="stable only below 8"):
        predict(Problem("x1", lr=9))
    with pytest.raises(DivergenceError):
        predict(Problem("x1", lr=100, schedule="1 + t"))
    settled = predict(replace(NOISY, lr=4, steps=10**8))
    assert settled.floor**2 * NOISY.target.energy == pytest.approx(0.09)
    assert settled.error[-1] == pytest.approx(settled.floor, rel=0.03)


@pytest.mark.parametrize("batch", [4, 64, None])
def test_the_stable_step_is_the_edge(batch):
    problem = replace(NOISY, batch_size=batch, noise=0)
    dynamics, limit = problem.dynamics, stable_lr(problem)
    with np.errstate(all="ignore"):
        below, above = (
            dynamics.curve(Schedule(share * limit, "constant"), np.array([10**7]))[0]
            for share in (0.97, 1.03)
        )
    assert below < 1e-3
    assert not above < 1e3


def test_the_papers_schedule_barely_moves():
    prediction = predict(Problem("x1", init="mirrored", lr=0.15, schedule="inverse", steps=10**6))
    # Σ η is 0.15·(ln 1e6 + 0.577) = 2.16 and β_1 is 0.0117, and exp(-2.16·0.0117) is 0.975.
    assert prediction.error[-1] == pytest.approx(0.975, abs=5e-4)
    # These are the paper's q and c_2 at θL = 0.15·4, and its last term with ‖x1‖ = 1/√5.
    q = math.sqrt(44) * 0.6 / 9
    assert prediction.c2 == pytest.approx(0.6 * math.exp(q) * math.sqrt(1 / (1 - 2 * q) + 1))
    assert prediction.table()["corollary4_full"][0] == pytest.approx(
        1 + 2 * prediction.c2 * (1 + 0.1 * 5**0.5)
    )
    assert "vacuous" in repr(prediction)


def test_the_sound_rate_is_the_slowest_degree_present():
    shallow = Architecture(depth=1)
    prediction = predict(Problem("1 + x1", architecture=shallow))
    # These are β_0 and β_1 of `closed_forms.depth1_ntk` at dim 5.
    assert (prediction.sound_rate, prediction.paper_rate) == pytest.approx((9 / 256, 1 / 20))
    # The power magnifies the last bit of the eigenvalue 2000 times.
    assert prediction.corollary4[-1] == pytest.approx((1 - 0.3 * 9 / 256) ** 2000, 1e-12, 0)
    stuck = Problem("x1*x2*x3", architecture=shallow)
    assert "never learned" in repr(predict(stuck))
    assert steps_to_error(stuck, error=0.9) is None


def test_theorem3_picks_the_best_r():
    problem = Problem("x1 + x1*x2/10", init="mirrored", steps=20_000)
    bound = predict(problem, checkpoints=[500]).theorem3
    rate = spectrum(ntk(Architecture()), dim=5, max_degree=1).eigenvalues[1]
    # x1 has the energy 1/5, and x1·x2 has 1/35. Degrees 0, 1 and 2 have 1, 5 and 14 harmonics.
    residual = math.sqrt((1 / 3500) / (1 / 5 + 1 / 3500))
    assert bound.best_r[1:] == [6, 20]
    assert bound.bound[1] == pytest.approx((1 - 0.3 * rate) ** 500 + residual)


def test_remark5_reaches_its_error():
    problem = Problem("x1", init="mirrored")
    theta, log10_steps = remark5_horizon(problem, error=0.5)
    prediction = predict(replace(problem, lr=theta, schedule="inverse"))
    # Remark 5 gives a sixth of the error to the first term, T^(-θλ), and the rest to the last.
    assert 10 ** (-log10_steps * theta * prediction.paper_rate) == pytest.approx(0.5 / 6)
    assert prediction.excess < 0.5 * 5 / 6


@pytest.mark.parametrize("schedule", ["constant", "5/(1 + t/100)", "5 - t/400"])
def test_steps_to_error_is_the_first_crossing(schedule):
    problem = replace(NOISY, schedule=schedule)
    steps = steps_to_error(problem, error=0.3)
    before, after = predict(replace(problem, steps=steps), checkpoints=[steps - 1]).error[1:]
    assert before > 0.3 >= after


def test_a_brief_dip_below_the_floor_is_found():
    problem = Problem("x1", init="mirrored", lr=1, noise=0.8, steps=300)
    curve = predict(problem, checkpoints=300).error
    assert curve[256] > 0.528
    assert steps_to_error(problem, error=0.528) == np.argmax(curve <= 0.528) > 128


def test_the_plan_explains_an_obstacle_and_offers_a_step():
    problem = Problem("x1*x2*x3", dim=10, init="mirrored")
    table = plan(problem, error=0.1)
    facts = dict(zip(table.columns["quantity"], table.columns["value"], strict=True))
    assert facts["steps_to_error"] is None
    assert "the floor is higher" in repr(table)
    faster = replace(problem, lr=facts["fastest_lr"], steps=facts["steps_at_fastest_lr"])
    assert predict(faster).error[-1] == pytest.approx(0.1, rel=1e-3)


@pytest.mark.parametrize(
    ("problem", "error"),
    [
        (Problem("harmonic(8)", 2, Architecture(1, bias_std=1), noise=0, batch_size=None), 0.05),
        (replace(NOISY, batch_size=8), 0.2),
        (replace(NOISY, noise=0), 0.1),
    ],
)
def test_no_step_size_is_faster_than_the_fastest(problem, error):
    facts = {row["quantity"]: row["value"] for row in plan(problem, error=error).rows()}
    printed = float(f"{facts['fastest_lr']:.6g}")
    assert steps_to_error(replace(problem, lr=printed), error=error) == facts["steps_at_fastest_lr"]
    sooner = np.arange(facts["steps_at_fastest_lr"])
    for lr in facts["stable_lr"] * np.append(np.linspace(0.01, 0.99, 99), 0.9999):
        curve = problem.dynamics.curve(Schedule(lr, "constant"), sooner)
        assert curve.min() > error**2 * curve[0]


def test_a_step_that_diverges_still_gets_a_plan():
    network = Architecture(weight_std=1.4142, train_readout=True)
    table = plan(Problem("x1*x2", dim=30, architecture=network, init="gaussian"))
    facts = {row["quantity"]: row["value"] for row in table.rows()}
    assert facts["stable_lr"] == pytest.approx(2 / ntk(network).trace)
    assert facts["best_lr"] < facts["stable_lr"] < 0.3
    assert facts["floor"] is facts["steps_to_error"] is None
    assert "lr 0.3 diverges" in repr(table)


def test_best_lr_beats_its_neighbours():
    best = best_lr(NOISY)
    errors = [predict(replace(NOISY, lr=best.lr * factor)).error[-1] for factor in (0.9, 1, 1.1)]
    assert errors[0] > errors[1] < errors[2]
    assert errors[1] == pytest.approx(best.error, rel=1e-4)


def test_gradient_descent_on_data_matches_iteration(rng):
    points = sample_sphere(40, dim=4, rng=rng)
    residuals = labels = np.sign(points[:, 0])
    gram = gram_matrix(ntk(Architecture()), points)
    for _ in range(50):
        residuals = residuals - 5 * gram @ residuals / 40
    prediction = predict(
        Problem(Dataset(points, labels), init="mirrored", lr=5, steps=50, batch_size=None)
    )
    assert prediction.error[-1] == pytest.approx(np.sqrt(np.mean(residuals**2)))
    assert np.all(prediction.error <= prediction.theorem3.bound + 1e-12)


@pytest.mark.parametrize(("size", "ridge"), [(30, 0.1), (200, 0.02), (100, 0)])
def test_ridge_curve_matches_regression(size, ridge, rng):
    errors = []
    for _ in range(60):
        points = sample_sphere(size + 150, dim=5, rng=rng)
        gram, values = gram_matrix(NOISY.whole_kernel, points), NOISY.target(points)
        weights = np.linalg.solve(
            gram[:size, :size] + ridge * np.eye(size),
            values[:size] + 0.3 * rng.standard_normal(size),
        )
        errors.append(np.mean((gram[size:, :size] @ weights - values[size:]) ** 2))
    # The formula is asymptotic in the dimension, so it is held to 10%.
    assert ridge_curve(NOISY, sizes=[size], ridge=ridge)[0] == pytest.approx(
        math.sqrt(np.mean(errors) / NOISY.target.energy), rel=0.1
    )


@pytest.mark.parametrize(("size", "ridge", "noise"), [(40, 0, 0), (250, 0, 0), (250, 0.2, 0.5)])
def test_ridge_curve_on_data_is_the_held_out_error(size, ridge, noise, rng):
    points = sample_sphere(300, dim=12, rng=rng)
    labels, gram = np.sign(points[:, 0]), gram_matrix(NOISY.whole_kernel, points)
    errors = []
    for _ in range(100):
        seen, held = np.split(rng.permutation(300), [size])
        noisy = labels[seen] + noise * rng.standard_normal(size)
        weights = np.linalg.solve(gram[np.ix_(seen, seen)] + ridge * np.eye(size), noisy)
        errors.append(np.mean((gram[np.ix_(held, seen)] @ weights - labels[held]) ** 2))
    problem = Problem(Dataset(points, labels), init="mirrored", noise=noise)
    assert ridge_curve(problem, sizes=[size], ridge=ridge)[0] == pytest.approx(
        math.sqrt(np.mean(errors)), rel=0.05
    )
    with pytest.raises(InputError, match="leaves none to test on"):
        ridge_curve(problem, sizes=[300])
