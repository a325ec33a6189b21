"""Residual networks at infinite width."""

from dataclasses import replace
from math import factorial

import numpy as np
import pytest
from scipy.integrate import quad

from spectral import Architecture, InputError, Problem, nngp, ntk, plan, predict, spectrum
from spectral.kernels.networks import initial_kernel

RESIDUAL = Architecture(3, residual=0.5)


def test_kernels_match_neural_tangents():
    """The values are from neural-tangents 0.6.5."""
    network, cosines = Architecture(3, weight_std=0.9, residual=1), [0.9, 0.5, -0.8]
    tangent = [0.7476892154526877, 0.335137723866499, -0.11309932526753065]
    covariance = [0.5919919275331738, 0.4206547955552854, 0.09962717600872091]
    np.testing.assert_allclose(ntk(network)(cosines), tangent, rtol=1e-13)
    np.testing.assert_allclose(nngp(network)(cosines), covariance, rtol=1e-13)


def test_a_linear_network_has_the_closed_form():
    """Each skip layer multiplies the covariance by g = 1 + α²s², and adds α²s² of it to the NTK."""
    depth, weight, branch = 4, 1.2**2, 0.5**2 * 1.2**2
    network = Architecture(depth, "leaky_relu(1)", weight_std=1.2, residual=0.5)
    growth = 1 + branch
    slope = weight**2 * (growth ** (depth - 1) + (depth - 1) * branch * growth ** (depth - 2))
    found = spectrum(ntk(network), dim=5, max_degree=3).eigenvalues
    np.testing.assert_allclose(found, [0, slope / 5, 0, 0], rtol=1e-13)


@pytest.mark.parametrize("cosine", [-0.9, 0.5, 1])
def test_a_power_of_relu_matches_integrals_in_each_layer(cosine):
    """Finite networks are no check here: at width 500 their kernels scatter by a factor of 100."""

    def average(power):
        """E relu(u)^p relu(v)^p in polar coordinates, where E r^(2p) is 2^p·p!."""
        angle = np.arccos(min(covariance / variance, 1))
        arc = quad(lambda a: (np.cos(a) * np.cos(a - angle)) ** power, angle - np.pi / 2, np.pi / 2)
        return (2 * variance) ** power * factorial(power) * arc[0] / (2 * np.pi)

    branch, variance, covariance, tangent = 0.5**2, 1, cosine, cosine
    for _ in range(2):
        own = branch * average(3)
        tangent = tangent * (1 + branch * 9 * average(2)) + own
        variance, covariance = variance + branch * 7.5 * variance**3, covariance + own
    found = ntk(Architecture(3, "relu^3", residual=0.5))(cosine)
    assert found == pytest.approx(tangent * 9 * average(2), rel=1e-11)


def test_the_layers_add_up():
    network, cosines = Architecture(4, "gelu", 1.1, 0.3, True, 0.7), np.linspace(-1, 1, 9)
    parts = sum(ntk(network, layers=[layer])(cosines) for layer in network.trained_layers)
    np.testing.assert_allclose(parts, ntk(network)(cosines), rtol=1e-13)


def test_the_skip_path_carries_odd_degrees_past_an_even_activation():
    plain = Architecture(2, "abs")
    assert spectrum(nngp(plain), dim=4, max_degree=3).eigenvalues[3] == 0
    assert spectrum(nngp(replace(plain, residual=1)), dim=4, max_degree=3).eigenvalues[3] > 0


@pytest.mark.parametrize("residual", [1e-7, 1e-3, 0.1, 0.5, 3])
@pytest.mark.parametrize(("activation", "bias"), [("relu", 0), ("leaky_relu(0.2)", 0.3)])
def test_tables_have_twelve_digits(residual, activation, bias):
    """A weak branch puts a singularity just beyond t = -1, which the contour must not enclose."""
    kernel = ntk(Architecture(3, activation, bias_std=bias, residual=residual))
    exact = spectrum(kernel, dim=3, max_degree=12, digits=16, method="quadrature").eigenvalues
    found = spectrum(kernel, dim=3, max_degree=12).eigenvalues
    np.testing.assert_allclose(found, exact.astype(float), rtol=1e-12)


def test_the_default_initialisation_follows_the_architecture():
    problem = Problem("x1", architecture=RESIDUAL)
    assert problem.init == "mirrored"
    assert replace(problem, architecture=Architecture()).init == "symmetric"
    assert replace(Problem("x1"), architecture=RESIDUAL).init == "mirrored"
    assert replace(Problem("x1", init="gaussian"), architecture=RESIDUAL).init == "gaussian"


def test_symmetric_is_refused():
    with pytest.raises(InputError, match="skip path is not paired"):
        replace(Problem("x1", init="symmetric"), architecture=RESIDUAL)
    with pytest.raises(InputError, match="skip path is not paired"):
        initial_kernel(RESIDUAL, "symmetric")


@pytest.mark.parametrize("residual", [0, -1, True, float("nan"), [0.5]])
def test_a_bad_factor_is_refused(residual):
    with pytest.raises(InputError, match="residual"):
        Architecture(residual=residual)


def test_the_papers_bounds_are_not_claimed():
    problem = Problem("x1", architecture=RESIDUAL, schedule="inverse", lr=0.1, steps=10)
    prediction = predict(problem)
    assert prediction.c2 is None
    assert "not proved for this network" in prediction.bounds_remark()
    assert "remark5_theta" not in plan(replace(problem, schedule="constant"))["quantity"].tolist()
