import math

import mpmath as mp
import numpy as np
import pytest
import sympy

from spectral import Architecture, InputError, as_kernel, gram_matrix, laplace_kernel, nngp, ntk

PAPER = Architecture()


def test_closed_forms_match_neural_tangents(reference):
    rows = reference("kernels.csv")
    assert len(rows) == 720  # All of the table was read.
    for row in rows:
        scales = float(row["weight_std"]), float(row["bias_std"])
        network = Architecture(int(row["depth"]), row["activation"], *scales, train_readout=True)
        for name, build in (("ntk", ntk), ("nngp", nngp)):
            assert abs(build(network)(float(row["cosine"])) - float(row[name])) < 1e-12, row


def relu_terms(cosine, depth):
    """Each layer's part of the paper's kernel, by the arc-cosine recursion in mpmath."""
    cosine, terms = mp.mpf(cosine), []
    for _ in range(depth):
        angle = mp.acos(cosine)
        terms = [term * (1 - angle / mp.pi) for term in [*terms, cosine]]
        cosine = (mp.sin(angle) + (mp.pi - angle) * cosine) / mp.pi
    return [float(term / 2**depth) for term in terms]


def test_the_papers_kernel(many_digits):
    expected = [sum(relu_terms(cosine, 4)) for cosine in (0.5, 0, -1)]
    np.testing.assert_allclose(ntk(PAPER)([0.5, 0, -1]), expected, atol=1e-13, rtol=0)
    by_layer = [ntk(PAPER, layers=[layer])(0.5) for layer in (1, 2, 3, 4)]
    np.testing.assert_allclose(by_layer, relu_terms(0.5, 4), atol=1e-13, rtol=0)


def test_a_deep_kernel_is_tiny_but_not_zero(many_digits):
    kernel = ntk(Architecture(depth=50))
    # At t = 1, each of the L layers gives 2^-L.
    assert kernel(1.0) == pytest.approx(50 / 2**50, rel=1e-12, abs=0)
    assert kernel(0.0) == pytest.approx(sum(relu_terms(0, 50)), rel=1e-12, abs=0)


def test_a_point_against_itself_is_exact(rng):
    x = np.ones(3) / math.sqrt(3)
    assert x @ x > 1
    assert ntk(PAPER)(x @ x) == 0.25  # L/2^L at depth 4.
    points = np.tile(rng.standard_normal((40, 3)), (2, 1))
    gram = gram_matrix(ntk(PAPER), points)
    assert set(np.diag(gram)) == set(np.diag(gram, 40)) == {0.25}


@pytest.mark.parametrize(
    ("closed", "formula"), [("erf", "erf(x)"), ("gelu", "x*(1+erf(x/sqrt(2)))/2"), ("sin", np.sin)]
)
def test_numerical_activations_match_closed_forms(closed, formula):
    t = np.linspace(-1, 1, 21)
    exact, numerical = (ntk(Architecture(3, a, 1.3, 0.2, True))(t) for a in (closed, formula))
    np.testing.assert_allclose(numerical, exact, rtol=1e-12)


def test_tanh_matches_two_dimensional_quadrature():
    nodes, weights = np.polynomial.hermite_e.hermegauss(150)
    other = 0.6 * nodes[:, None] + 0.8 * nodes
    expected = (weights * np.tanh(nodes)) @ np.tanh(other) @ weights / (2 * np.pi)
    assert nngp(Architecture(1, "tanh"))(0.6) == pytest.approx(expected, rel=1e-12)


@pytest.mark.parametrize(
    "source",
    [
        "exp(t-1)",
        "e^(t − 1)",
        "gaussian(2)",
        sympy.exp(sympy.Symbol("t") - 1),
        lambda t: np.exp(t - 1),
        lambda t: math.exp(t - 1),
    ],
)
def test_ways_to_give_a_kernel(source):
    np.testing.assert_allclose(as_kernel(source)([0.0, 0.5]), np.exp([-1, -0.5]))


def test_kernel_algebra():
    t, first, second = np.array([-0.4, 0.7]), ntk(PAPER), laplace_kernel(2)
    expected = 3 * first(t) * np.exp(-np.sqrt(2 - 2 * t) / 2) + first(t) / 4 - 1
    np.testing.assert_allclose((3 * first * second + first / 4 - 1)(t), expected)


@pytest.mark.parametrize(
    ("build", "cause"),
    [
        (lambda: ntk(PAPER)(1.5), r"\[-1, 1\]"),
        (lambda: ntk(PAPER, layers=[5]), "from 1 to 4"),
        (lambda: Architecture(activation="rleu"), "Did you mean 'relu'"),
        (lambda: Architecture(activation="sign(x)"), "jumps at x = 0"),
        (lambda: Architecture(depth=2.5), "whole number"),
        (lambda: ntk(Architecture(500, weight_std=0.01)), "float64's range"),
        (lambda: as_kernel("1/(t-0.3)"), "no finite real value near t = 0.3"),
        (lambda: as_kernel("sqrt(t)"), "no finite real value"),
        (lambda: as_kernel("exp(x)"), "only the variable t"),
        (lambda: as_kernel("gaussian(1, 2)"), r"gaussian\(scale\)"),
    ],
)
def test_refusals(build, cause):
    with pytest.raises(InputError, match=cause):
        build()


def test_a_fast_oscillation_in_an_activation_is_not_lost():
    snake = Architecture(depth=1, activation="x + sin(8x)^2/8")
    assert ntk(snake).trace == pytest.approx(1.5, rel=1e-12)  # E (1 + sin 16z)²
