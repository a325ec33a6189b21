"""Finite networks against the kernels of infinitely wide ones, and against autograd."""

import numpy as np
import pytest

from network import empirical_ntk, initialise
from network.models.fully_connected import unit_rows
from spectral import (
    Architecture,
    InputError,
    gram_matrix,
    initial_kernel,
    nngp,
    ntk,
    sample_sphere,
)
from tests.oracles import autograd


@pytest.mark.parametrize("init", ["mirrored", "gaussian"])
@pytest.mark.parametrize("residual", [None, 0.7])
def test_empirical_ntk_matches_the_jacobian(init, residual, rng):
    architecture = Architecture(3, "gelu", 1.2, 0.3, True, residual)
    points = sample_sphere(4, dim=3, rng=rng)
    network = initialise(architecture, dim=3, width=12, init=init, dtype="float64")
    expected = autograd.tangent_kernels(architecture, autograd.copy_layers(network), points)
    np.testing.assert_allclose(empirical_ntk(network, points), expected, atol=1e-13)


def within_error(samples, expected, width):
    """Allow four standard errors, and a bias of order depth/width."""
    margin = 4 * np.std(samples, axis=0) / len(samples) ** 0.5 + 6 * np.abs(expected).max() / width
    # A wider margin would let a wrong factor through.
    assert margin.max() < 0.15 * np.abs(expected).max()
    return np.all(np.abs(np.mean(samples, axis=0) - expected) <= margin)


@pytest.mark.parametrize("activation", autograd.ACTIVATIONS)
@pytest.mark.parametrize(
    "options",
    [{}, {"weight_std": 1.4, "bias_std": 0.3, "train_readout": True}],
    ids=["plain", "full"],
)
@pytest.mark.slow
def test_finite_networks_have_their_kernels(activation, options, rng):
    architecture, points = Architecture(2, activation, **options), sample_sphere(3, dim=3, rng=rng)
    for init in ("symmetric", "mirrored", "gaussian"):
        networks = (
            initialise(architecture, dim=3, width=400, init=init, seed=[rng]) for _ in range(60)
        )
        kernels = [empirical_ntk(network, points).sum(axis=0) for network in networks]
        assert within_error(kernels, gram_matrix(initial_kernel(architecture, init), points), 400)


@pytest.mark.parametrize(
    "architecture", [Architecture(3, residual=0.5), Architecture(3, "erf", 1.4, 0.3, True, 1.2)]
)
def test_residual_networks_have_their_kernels_layer_by_layer(architecture, rng):
    points = sample_sphere(3, dim=3, rng=rng)
    networks = (initialise(architecture, dim=3, width=300, seed=[rng]) for _ in range(80))
    kernels = np.array([empirical_ntk(network, points) for network in networks])
    for layer in architecture.trained_layers:
        expected = gram_matrix(ntk(architecture, layers=[layer]), points)
        assert within_error(kernels[:, layer - 1], expected, 300)


@pytest.mark.slow
def test_gaussian_outputs_have_the_nngp_covariance(rng):
    architecture, points = Architecture(2, bias_std=0.3), sample_sphere(3, dim=3, rng=rng)
    outputs = [
        initialise(architecture, dim=3, width=128, init="gaussian", seed=[rng])(points).numpy()
        for _ in range(4000)
    ]
    assert within_error(
        [np.outer(f, f) for f in outputs], gram_matrix(nngp(architecture), points), 128
    )


def test_symmetric_initialisation_silences_the_lower_layers(rng):
    network, points = (
        initialise(Architecture(), dim=5, width=200, dtype="float64"),
        sample_sphere(9, dim=5, rng=rng),
    )
    kernels = empirical_ntk(network, points)
    # The lower gradients cancel up to rounding, 1e-16, and a kernel is a product of two.
    assert np.abs(kernels[:3]).max() < 1e-28
    # At infinite width the last layer's diagonal is 2^-4.
    assert np.diag(kernels[3]).min() > 0.01
    assert network(points).abs().max() < 1e-15


@pytest.mark.slow
def test_many_points_need_no_jacobian(rng):
    network = initialise(Architecture(depth=2), dim=5, width=10_000, init="gaussian")
    points = sample_sphere(3000, dim=5, rng=rng)
    kernel = empirical_ntk(network, points).sum(axis=0)
    # An entry's standard deviation is about 1/√width, and this allows six of them.
    assert np.abs(kernel - gram_matrix(ntk(network.architecture), points)).max() < 0.06


def test_points_off_the_sphere_are_rescaled_as_in_the_gram_matrix(rng):
    network = initialise(Architecture(2), dim=4, width=16, init="gaussian", dtype="float64")
    unit = sample_sphere(4, dim=4, rng=rng)
    scaled = unit * [[3], [1], [1e200], [1e-200]]
    np.testing.assert_allclose(network(scaled), network(unit), atol=1e-13)
    np.testing.assert_allclose(
        empirical_ntk(network, scaled), empirical_ntk(network, unit), atol=1e-13
    )
    assert np.array_equal(unit_rows(unit), unit)
    assert np.array_equal(unit_rows(scaled)[1], unit[1])
    with pytest.raises(InputError, match="row 2 is all zeros"):
        network([[1, 0, 0, 0], [0, 0, 0, 0]])
