"""Gram matrices in torch against NumPy's: on a card with --gpu, and otherwise on CPU tensors."""

import numpy as np
import pytest

from network import gram, gram_device
from network.steps import devices
from spectral import (
    Architecture,
    Dataset,
    InputError,
    Problem,
    as_kernel,
    gram_matrix,
    gram_spectrum,
    ntk,
    predict,
    sample_sphere,
)
from spectral.eigen.matrices.entries import Entries
from spectral.eigen.matrices.tiles import TiledGram

DEEP = ntk(Architecture())


@pytest.fixture
def jobs(request, monkeypatch):
    """List the jobs that the card has really done."""
    done = []
    if not request.config.getoption("--gpu"):
        monkeypatch.setattr(devices, "chosen_card", lambda _: "cpu")
        monkeypatch.setattr(devices, "free_memory", lambda _: 10**10)
    monkeypatch.setattr(gram, "_ENTRIES_AT_ONCE", 500_000)

    def watch(name):
        method = getattr(gram.GramCard, name)

        def watched(*arguments, **options):
            found = method(*arguments, **options)
            done.extend([] if found is None else [name])
            return found

        monkeypatch.setattr(gram.GramCard, name, watched)

    for name in ("hold", "times", "eigenpairs"):
        watch(name)
    yield done
    gram._tried.cache_clear()


@pytest.fixture
def points(rng):
    """Some points are equal, some opposite and some all but equal."""
    points = sample_sphere(1600, dim=6, rng=rng)
    points[1500:1550], points[1550:1580] = points[:50], -points[50:80]
    points[1580:] = points[80:100] + 1e-9 * rng.standard_normal((20, 6))
    return points / np.linalg.norm(points, axis=1, keepdims=True)


@pytest.mark.parametrize("kernel", [DEEP, as_kernel("cos(3*t)")], ids=["tabulated", "formula"])
def test_products(kernel, points, jobs, rng):
    matrix, vectors = gram_matrix(kernel, points), rng.standard_normal((len(points), 3))
    with gram_device("cuda"):
        held = TiledGram(kernel, points)
        np.testing.assert_allclose(held @ vectors, matrix @ vectors, rtol=0, atol=1e-11)
    np.testing.assert_allclose(held @ vectors[:, 0], matrix @ vectors[:, 0], rtol=0, atol=1e-11)
    np.testing.assert_allclose(held.row_squares(), np.sum(matrix**2, axis=1), rtol=1e-12)
    assert jobs == ["hold"]


def test_products_with_other_points(points, jobs, rng):
    rows, weights = points[700:], rng.standard_normal((len(points), 2))
    with gram_device("cuda"):
        found = Entries(DEEP, np.inf).times(rows, points, weights)
    np.testing.assert_allclose(found, gram_matrix(DEEP, rows, points) @ weights, atol=1e-11)
    assert jobs == ["times"]


@pytest.mark.parametrize(("size", "job"), [(300, "eigenpairs"), (1600, "hold")])
def test_spectra(size, job, points, jobs):
    data = Dataset(points[:size], points[:size, 0] ** 2)
    expected = gram_spectrum(DEEP, data, count=8)
    with gram_device("cuda"):
        found = gram_spectrum(DEEP, data, count=8)
        unlabelled = gram_spectrum(DEEP, data.points, count=8)
    for own in (found, unlabelled):
        np.testing.assert_allclose(own.eigenvalues, expected.eigenvalues, rtol=0, atol=own.error)
    np.testing.assert_allclose(found.label_energies, expected.label_energies, atol=1e-12)
    assert jobs == [job] * 2


def test_a_curve(points, jobs):
    def curve():
        return predict(Problem(Dataset(points, points[:, 0]), batch_size=None)).error

    with gram_device("cuda"):
        found = curve()
    np.testing.assert_allclose(found, curve(), rtol=1e-9)
    assert jobs


@pytest.mark.parametrize(("device", "free"), [("auto", 10**10), ("cpu", 10**10), ("cuda", 10**4)])
def test_what_is_small_or_does_not_fit_stays_on_the_cpu(device, free, points, jobs, monkeypatch):
    monkeypatch.setattr(devices, "free_memory", lambda _: free)
    with gram_device(device):
        found = TiledGram(DEEP, points) @ points
        gram_spectrum(DEEP, points[:100])
    np.testing.assert_allclose(found, gram_matrix(DEEP, points) @ points, atol=1e-11)
    assert not jobs


def test_a_card_that_gives_wrong_entries_is_refused(points, jobs, monkeypatch):
    read = gram.read_cubics
    monkeypatch.setattr(gram, "read_cubics", lambda *arguments: read(*arguments).float().double())
    with pytest.raises(InputError, match="Cannot compute on cuda.*other"), gram_device("cuda"):
        gram_spectrum(DEEP, points[:100])
