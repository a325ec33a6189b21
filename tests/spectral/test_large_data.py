"""The methods for large data sets, run on small ones and held against dense linear algebra."""

import pickle
from dataclasses import replace

import numpy as np
import pytest
from sklearn.datasets import load_digits

from spectral import (
    Architecture,
    Dataset,
    InputError,
    Problem,
    as_kernel,
    gram_matrix,
    gram_spectrum,
    limits,
    ntk,
    predict,
    sample_sphere,
    stable_lr,
    steps_to_error,
)
from spectral.domains.data import basis
from spectral.eigen.matrices.entries import Entries
from spectral.eigen.matrices.tiles import TiledGram
from tests.oracles.second_moments import normalised_curve

PHI = ntk(Architecture())


@pytest.fixture
def never_diagonalised(monkeypatch):
    monkeypatch.setattr(basis, "ALWAYS_WHOLE", 0)
    monkeypatch.setattr(limits, "WHOLE_SPECTRUM_POINTS", 0)


def cloud(rng, size=300):
    points = rng.standard_normal((size, 8)) + 0.5
    return Dataset(points, np.sign(points[:, 0] * points[:, 1]))


def tight_clusters(rng, size=100):
    """One eigenvalue is nearly the whole trace, so a large step overshoots it."""
    small = np.arange(size) < 5
    return Dataset(np.eye(2, 6)[small * 1] + 0.05 * rng.standard_normal((size, 6)), small * 0.5)


def gradient_descent(problem):
    points, labels = problem.target.labelled()
    pull, errors = gram_matrix(problem.training_kernel, points) / len(points), [labels]
    for lr in problem.step_sizes.rates(0, problem.steps):
        errors.append(errors[-1] - lr * pull @ errors[-1])
    return np.linalg.norm(errors, axis=1) / np.linalg.norm(labels)


@pytest.mark.parametrize("network", [Architecture(4), Architecture(3, "gelu", bias_std=0.3)])
@pytest.mark.parametrize("dim", [2, 30])
def test_a_table_of_the_kernel_matches_it_to_rounding(network, dim, rng):
    points = sample_sphere(200, dim=dim, rng=rng)
    points = np.vstack([points, -points[:20], points[:20]])
    tabulated, direct = Entries(ntk(network), 1e9), Entries(ntk(network), 0)
    assert tabulated.error > 0 == direct.error
    gap = tabulated.block(points, points) - direct.block(points, points)
    assert np.abs(gap).max() < 1e-14 * ntk(network).trace


def test_a_gram_matrix_between_two_sets_is_a_block_of_their_joint_one(rng):
    first, second = rng.standard_normal((300, 4)), rng.standard_normal((7, 4))
    second[0] = 3 * first[5]
    joint = gram_matrix(PHI, np.vstack([first, second]))
    np.testing.assert_allclose(gram_matrix(PHI, first, second), joint[:300, 300:], rtol=1e-13)
    with pytest.raises(InputError, match="4 coordinates, but other_points have 3"):
        gram_matrix(PHI, first, second[:, :3])


@pytest.mark.parametrize("room", [10**10, 10**7, 2 * 10**6, 0])
def test_products_are_the_same_however_many_tiles_are_kept(room, rng, monkeypatch):
    monkeypatch.setattr(limits, "GRAM_TILE_BYTES", room)
    points, vectors = sample_sphere(1400, dim=5, rng=rng), rng.standard_normal((1400, 3))
    kernel = as_kernel("exp(t) - 1.5")
    gram, dense = TiledGram(kernel, points), kernel(np.clip(points @ points.T, -1, 1))
    for own in (vectors, vectors[:, 0]):
        gap = np.abs(gram @ own - dense @ own).max()
        assert gap <= 1e-12 + 5 * gram.error * np.linalg.norm(vectors[:, 0])
    np.testing.assert_allclose(gram.row_squares(), np.sum(dense**2, axis=1), rtol=1e-9)
    assert gram.error < 1e-9
    assert sum(tile.nbytes for tile, _ in gram._tiles.values()) <= room


def test_a_second_matrix_takes_the_room_of_the_first(rng, monkeypatch):
    monkeypatch.setattr(limits, "GRAM_TILE_BYTES", 3 * 10**6)
    points, ones = sample_sphere(900, dim=5, rng=rng), np.ones(900)
    first, second = (TiledGram(as_kernel(name), points) for name in ("exp(t)", "t^2"))
    before = first @ ones
    second @ ones
    assert second._tiles
    assert not first._tiles
    np.testing.assert_array_equal(first @ ones, before)


def test_leading_eigenvalues_from_rounded_tiles_are_within_their_stated_error(rng, monkeypatch):
    monkeypatch.setattr(limits, "GRAM_TILE_BYTES", 2 * 10**6)
    data = cloud(rng, 600)
    found = gram_spectrum(PHI, data, count=6)
    dense = np.linalg.eigvalsh(gram_matrix(PHI, data.points) / 600)[::-1]
    assert np.abs(found.eigenvalues - dense[:6]).max() < found.error < 1e-10


@pytest.mark.usefixtures("never_diagonalised")
@pytest.mark.parametrize("schedule", ["constant", "1/(1 + t/300)"])
def test_the_full_batch_curve_is_that_of_gradient_descent(schedule, rng):
    problem = Problem(cloud(rng), init="mirrored", batch_size=None, steps=1500, schedule=schedule)
    problem = replace(problem, lr=0.99 * stable_lr(problem))
    expected = gradient_descent(problem)
    np.testing.assert_allclose(predict(problem, checkpoints=30).error, expected[::50], rtol=1e-7)
    assert problem.dynamics.basis.fineness[0] < 100
    assert steps_to_error(replace(problem), error=0.4) == np.argmax(expected <= 0.4)


def test_theorem_3_from_leading_eigenvalues_is_that_of_the_whole_spectrum(rng, request):
    points = cloud(rng, 500).points
    problem = Problem(Dataset(points, np.sign(points[:, 0])), init="mirrored", batch_size=None)
    whole = predict(problem).theorem3
    request.getfixturevalue("never_diagonalised")
    prediction = predict(replace(problem))
    useful = whole.bound < 0.95
    assert useful.sum() > 5
    np.testing.assert_allclose(prediction.theorem3.bound[useful], whole.bound[useful], rtol=1e-6)
    assert prediction.theorem3.best_r[-1] == whole.best_r[-1]
    assert np.all(prediction.theorem3.bound >= whole.bound - 1e-6)
    assert "leading eigenvalues" in prediction.bounds_remark()


@pytest.mark.usefixtures("never_diagonalised")
@pytest.mark.parametrize(("data", "batch"), [(tight_clusters, 1), (cloud, 1), (cloud, 16)])
def test_the_mini_batch_curve_is_within_one_percent(data, batch, rng):
    problem = Problem(data(rng, 150), init="mirrored", batch_size=batch, steps=200, noise=0.2)
    problem = replace(problem, lr=0.8 * stable_lr(problem))
    found = predict(problem, checkpoints=200)
    np.testing.assert_allclose(found.error, normalised_curve(problem), rtol=0.01)
    assert found.error_stderr[1:].all()


def test_fifteen_passes_at_a_large_step_keep_to_their_stated_error(request):
    """Stand-ins that only have the right total noise are 2% too low here, and claim 0.2%."""
    points, digits = (own[:1000] for own in load_digits(return_X_y=True))
    data = Dataset(points, np.where(digits >= 5, 1.0, -1.0))
    problem = Problem(data, init="mirrored", lr=4.4, steps=15_000, noise=0)
    whole = predict(problem, checkpoints=5).error
    request.getfixturevalue("never_diagonalised")
    found = predict(replace(problem), checkpoints=5)
    np.testing.assert_allclose(found.error, whole, rtol=0.01)
    assert np.all(np.abs(found.error - whole)[1:] <= 2 * found.error_stderr[1:])


def outliers_among_clusters(rng, size=700):
    """Only eight isolated points have labels, so each one's noise must return to it."""
    points = rng.standard_normal((6, 50))[np.arange(size) % 6]
    points += 0.3 * rng.standard_normal((size, 50))
    points[:8] = rng.standard_normal((8, 50))
    data = Dataset(points, 1.0 * (np.arange(size) < 8))
    return Problem(data, architecture=Architecture(2), init="mirrored", lr=2.8, steps=3000, noise=0)


def test_isolated_points_are_not_left_to_stand_ins(rng, monkeypatch):
    problem = outliers_among_clusters(rng)
    whole = predict(problem, checkpoints=5).error
    monkeypatch.setattr(basis, "ALWAYS_WHOLE", 0)
    np.testing.assert_allclose(predict(replace(problem), checkpoints=5).error, whole, rtol=0.01)


@pytest.mark.slow
def test_where_they_must_be_the_stated_error_covers_them(rng, request):
    problem = replace(outliers_among_clusters(rng), lr=1.5)
    whole = predict(problem, checkpoints=5).error
    request.getfixturevalue("never_diagonalised")
    found = predict(replace(problem), checkpoints=5)
    assert np.all(np.abs(found.error - whole)[1:] <= 2 * found.error_stderr[1:])
    with pytest.raises(InputError, match="a few isolated points"):
        predict(replace(problem, lr=2.8))


@pytest.mark.usefixtures("never_diagonalised")
def test_copies_of_a_point_with_different_labels_set_the_floor(rng):
    points, labels = cloud(rng, 100).labelled()
    data = Dataset(np.vstack([points, 3 * points[:10]]), np.append(labels, -labels[:10]))
    problem = pickle.loads(pickle.dumps(Problem(data, batch_size=None, steps=10**8, lr=10)))
    found = predict(problem)
    # The best output at each of the ten doubled points is 0.
    assert found.floor == pytest.approx(np.sqrt(20 / 110))
    assert found.error[-1] == pytest.approx(found.floor)


@pytest.mark.usefixtures("never_diagonalised")
def test_what_needs_the_whole_spectrum_is_not_guessed(rng):
    data = cloud(rng)
    assert predict(Problem(data, batch_size=None, kernel="(1 + t)^2/8")).floor is None
    # A random initial output is served by the whole spectrum wherever that fits in memory.
    assert predict(Problem(data, init="gaussian", batch_size=None)).error[-1] < 1
    with limits.memory_ceiling(0), pytest.raises(InputError, match="whole Gram spectrum"):
        predict(Problem(data, init="gaussian"))
    with pytest.raises(InputError, match="indefinite"):
        predict(Problem(data, batch_size=None, kernel="1 + t - t^2/2"))
