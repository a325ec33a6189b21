"""Mini-batch SGD on data, against the exact recursion of its second moments."""

import itertools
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
    gram_matrix,
    plan,
    predict,
    stable_lr,
    steps_to_error,
)
from spectral.domains.data import basis
from spectral.domains.data.sampling import moments
from tests.oracles import second_moments
from tests.oracles.momentum import on_data
from tests.oracles.second_moments import normalised_curve


def two_clusters(rng, size=60):
    """Tight clusters, in which the small one has random labels."""
    small = np.arange(size) >= 5 * size // 6
    points = rng.standard_normal((2, 5))[small * 1] + 0.02 * rng.standard_normal((size, 5))
    return Dataset(points, np.where(small, rng.choice([-1.0, 1.0], size), 1.0))


def rare_labels(rng):
    return Dataset(rng.standard_normal((70, 10)) + 1, np.arange(70) < 2)


def duplicates(rng):
    rows = rng.integers(15, size=70)
    return Dataset(rng.standard_normal((15, 4))[rows], rows % 3 + rng.standard_normal(70) / 3)


def cube(rng):
    corners = np.array(list(itertools.product([-1.0, 1.0], repeat=6)))
    return Dataset(corners, corners[:, 0] * corners[:, 1] + 5 * (np.arange(64) == 3))


def near_the_limit(data, **options):
    problem = Problem(data, **{"init": "mirrored", "batch_size": 10, "steps": 300} | options)
    return replace(problem, lr=0.9 * stable_lr(problem))


@pytest.fixture
def grouped_only(monkeypatch):
    """Make a small data set take the path of a large one."""
    monkeypatch.setattr(moments, "_CHEAP_WORK", 0)
    monkeypatch.setattr(moments, "_AFFORDABLE_WORK", 0)


def test_the_recursion_matches_simulated_sgd(rng):
    problem = near_the_limit(two_clusters(rng, 12), noise=0.3, steps=20)
    problem = replace(problem, lr=problem.lr / 2)
    points, labels = problem.target.labelled()
    gram, rates = gram_matrix(problem.training_kernel, points), [problem.lr] * 20
    errors = second_moments.simulate(gram, labels, rates, 10, 0.3, 64_000, rng)
    stderr = errors.std() / math.sqrt(len(errors))
    assert abs(predict(problem).error[-1] ** 2 - errors.mean()) < 4 * stderr < 0.02 * errors.mean()


OPTIONS = [
    {},
    {"batch_size": 1, "noise": 0.3},
    {"batch_size": 500, "init": "gaussian", "architecture": Architecture(2, bias_std=1.0)},
    {"batch_size": 2, "schedule": "1 - t/300"},
]


@pytest.mark.parametrize("options", OPTIONS, ids=str)
def test_small_data_is_exact(options, rng):
    problem = near_the_limit(two_clusters(rng), **options)
    prediction = predict(problem, checkpoints=300)
    np.testing.assert_allclose(prediction.error, normalised_curve(problem), rtol=1e-8)
    assert "predicted_stderr" not in prediction.table().columns


@pytest.mark.usefixtures("grouped_only")
@pytest.mark.parametrize("options", OPTIONS, ids=str)
@pytest.mark.parametrize("make", [two_clusters, rare_labels, duplicates, cube])
def test_grouped_curves_are_right_to_two_percent(make, options, rng):
    problem = near_the_limit(make(rng), **options)
    prediction = predict(problem, checkpoints=300)
    np.testing.assert_allclose(prediction.error, normalised_curve(problem), rtol=0.02)
    assert len(prediction.table().rows()[-1]["predicted"].as_tuple().digits) <= 4


@pytest.mark.usefixtures("grouped_only")
def test_fine_groups_and_pools_approach_the_exact_recursion(rng, monkeypatch):
    monkeypatch.setattr(moments, "_RESOLUTIONS", [moments.Resolution(24, 1.002, 1e-7)] * 2)
    data = Dataset(rng.standard_normal((24, 3)), np.arange(24) < 2)
    problem = near_the_limit(data, batch_size=1, steps=100)
    found = predict(problem, checkpoints=100).error
    np.testing.assert_allclose(found, normalised_curve(problem), rtol=1e-4)


@pytest.mark.usefixtures("grouped_only")
def test_resolutions_that_disagree_are_refused(rng, monkeypatch):
    coarse = moments.Resolution(1, 1.3, 1e-3), moments.Resolution(8, 1.3, 1e-3)
    monkeypatch.setattr(moments, "_RESOLUTIONS", coarse)
    with pytest.raises(InputError, match="cannot be predicted to 2%"):
        predict(near_the_limit(two_clusters(rng)))


@pytest.mark.parametrize("batch", [1, 3, 100])
def test_the_stable_step_is_where_the_moments_start_to_grow(batch, rng):
    problem = Problem(two_clusters(rng, 12), batch_size=batch)
    gram, limit = gram_matrix(problem.whole_kernel, problem.target.points), stable_lr(problem)
    assert second_moments.spectral_radius(gram, 0.999 * limit, batch) < 1
    assert second_moments.spectral_radius(gram, 1.001 * limit, batch) > 1
    with pytest.raises(DivergenceError):
        predict(replace(problem, lr=3 * limit, schedule="1", init="mirrored"))


def test_leading_modes_give_the_stable_step_of_a_larger_set(rng):
    # Repeating every row changes nothing about how batches are drawn.
    data = Dataset(rng.standard_normal((150, 20)) + 0.3, np.ones(150))
    repeated = Dataset(np.tile(data.points, (8, 1)), np.ones(1200))
    for batch in (4, None):
        small, large = (stable_lr(Problem(own, batch_size=batch)) for own in (data, repeated))
        assert large == pytest.approx(small, rel=2e-3)
    gram = gram_matrix(Problem(data).whole_kernel, data.points)
    assert small == pytest.approx(2 * 150 / np.linalg.eigvalsh(gram)[-1])


def test_the_floor_is_where_the_normalised_curve_settles(rng):
    problem = near_the_limit(duplicates(rng), noise=0.3, steps=1500)
    assert predict(problem).floor == pytest.approx(normalised_curve(problem)[-1], rel=0.01)
    assert predict(replace(problem, steps=10**8)).error[-1] == pytest.approx(
        predict(problem).floor, rel=0.01
    )


@pytest.mark.parametrize("schedule", ["constant", "1/(1 + t/2000)"])
@pytest.mark.parametrize("batch", [4, None])
def test_steps_to_error_is_the_first_crossing(schedule, batch, rng):
    problem = Problem(cube(rng), init="mirrored", lr=1, batch_size=batch, schedule=schedule)
    steps = steps_to_error(problem, error=0.3)
    before, after = predict(replace(problem, steps=steps), checkpoints=[steps - 1]).error[1:]
    assert before > 0.3 >= after
    assert steps > 256


def test_a_plan_builds_and_diagonalises_one_gram_matrix(rng, monkeypatch):
    calls = []
    work = basis.gram_spectrum
    monkeypatch.setattr(basis, "gram_spectrum", lambda *a, **k: calls.append(a) or work(*a, **k))
    problem = Problem(cube(rng), init="mirrored", batch_size=4, steps=200)
    facts = {row["quantity"]: row["value"] for row in plan(problem, error=0.5).rows()}
    assert len(calls) == 1
    best = normalised_curve(replace(problem, lr=float(facts["best_lr"])))[-1]
    assert float(facts["error_at_best_lr"]) == pytest.approx(best, rel=0.01)
    assert best < normalised_curve(replace(problem, lr=0.8 * float(facts["best_lr"])))[-1]


def test_rounding_does_not_make_a_floor():
    """The Gaussian kernel is strictly definite, so only copies that disagree leave a floor."""
    points = np.random.default_rng(0).standard_normal((100, 2))
    rough = Dataset(points, np.sign(points[:, 0]))
    assert predict(Problem(rough, kernel="gaussian(1)", batch_size=None, steps=1)).floor is None
    copies = Dataset([[1, 0], [1, 0], [0, 1]], [1, -1, 1])
    found = predict(Problem(copies, kernel="gaussian(1)", batch_size=None, steps=1))
    assert found.floor == pytest.approx(math.sqrt(2 / 3))


def test_noise_that_the_full_batch_averages_away_gets_a_remark():
    problem = Problem(Dataset(np.eye(3), [1, 2, 3]), batch_size=None, steps=1)
    assert "no effect" in " ".join(predict(replace(problem, noise=0.5)).remarks())
    assert "no effect" not in " ".join(predict(problem).remarks())


@pytest.mark.parametrize(("seed", "momentum"), [(0, 0), (1, 0.1)])
def test_a_step_that_overshoots_the_first_mode_can_be_followed_for_long(seed, momentum):
    """These are two cases in which an unlimited stride gives a singular system."""
    points = 1 + 0.3 * np.random.default_rng(seed).standard_normal((300, 10))
    data = Dataset(points, np.sign(points[:, 0] - 1))
    problem = Problem(data, architecture=Architecture(2), init="mirrored", lr=3, momentum=momentum)
    if momentum:
        problem = replace(problem, lr=0.97 * stable_lr(problem))
    found = predict(replace(problem, steps=10_000), checkpoints=[50]).error
    squares = on_data(replace(problem, steps=50))
    assert found[1] == pytest.approx(math.sqrt(squares[-1] / squares[0]), rel=0.01)
    assert found[2] < found[1]
